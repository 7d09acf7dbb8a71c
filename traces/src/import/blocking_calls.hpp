// The calls that a log's threads have entered and not left. From ROCm 7 on they are the only sign of most waits.
#pragma once

#include <aqlsim/core/trace.hpp>

#include <map>
#include <vector>

namespace aqlsim::trace {

/// Where a log names no threads, all share one stack of calls: an end closes the newest, so a hung one stays open.
class BlockingCalls {
public:
  enum class Kind : std::uint8_t { api, finish, event };

  struct Call {
    Kind kind{};
    Origin origin;
    /// The last that was used in it, or null.
    Signal signal;
  };

  void begin(Kind kind, const Origin& origin);
  /// Also ends the calls within it.
  void end(Kind kind, Actor actor);
  void end_all(Actor actor) { open_.erase(actor); }
  void note_use(Actor actor, Signal signal);

  [[nodiscard]] bool empty() const { return open_.empty(); }
  /// For each thread, the outermost call that names a signal, or else the outermost.
  [[nodiscard]] std::vector<Call> unfinished() const;

private:
  std::map<Actor, std::vector<Call>> open_;
  /// The wait for an event is announced after its packet.
  Actor last_user_;
  Signal last_used_;
};

} // namespace aqlsim::trace

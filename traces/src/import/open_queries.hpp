// The streams and events that a log's threads have found not ready, and may still be polling.
#pragma once

#include <aqlsim/core/trace.hpp>

#include <map>
#include <vector>

namespace aqlsim::trace {

class OpenQueries {
public:
  /// `arguments` tells one stream or event from another.
  void ask(Actor actor, std::string_view arguments);
  void answer(const Origin& origin, bool ready);
  /// For a thread that goes on to other work.
  void forget(Actor actor);
  void forget(ProcessId process);

  /// The last unready answer of each thread that has one open.
  [[nodiscard]] std::vector<Origin> unanswered() const;

private:
  struct Poller {
    std::size_t asked = 0;
    /// Hashes of the arguments, newest last.
    std::vector<std::size_t> unready;
    Origin last;
  };

  std::map<Actor, Poller> threads_;
};

} // namespace aqlsim::trace

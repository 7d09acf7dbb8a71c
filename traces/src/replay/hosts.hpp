// What the threads of a trace are doing, and so which of them are still waiting at its end.
#pragma once

#include "replay/schedule.hpp"

#include <aqlsim/traces/trace_file.hpp>

#include <map>
#include <set>

namespace aqlsim::trace {

struct ThreadWait {
  Origin origin;
  HostWaited waited;
};

class Hosts {
public:
  /// Both must outlive it.
  Hosts(Schedule& schedule, std::span<Observer* const> observers) : schedule_(&schedule), observers_(observers) {}

  void begin_wait(const Origin& origin, const HostWaited& waited);
  /// Every record ends the wait of its thread.
  void end_wait(const Record& record) {
    if (!waiting_.empty()) {
      end_any_wait(record);
    }
  }
  /// The thread has submitted or set something.
  void note_active(const Origin& origin) {
    if (origin.actor() != last_active_ && active_.size() < limits::trace_threads) {
      active_.insert(*(last_active_ = origin.actor()));
    }
  }
  /// The host has set the signal afresh, or seen it at `value`.
  void note_value(ProcessId process, Signal signal, std::optional<std::int64_t> value) {
    if (!given_up_.empty()) {
      settle_given_up({process, signal}, value);
    }
  }
  void note_ended(ProcessId process);
  void note_handlers(ProcessId process);

  /// The waits that may be hangs: not those of idle helper threads, but those that timed out for good.
  [[nodiscard]] std::vector<ThreadWait> open_waits() const;
  /// Whether a signal handler, or a thread that has submitted or set something, could still set a signal.
  [[nodiscard]] bool may_act(ProcessId process) const;

private:
  void end_any_wait(const Record& record);
  void settle_given_up(SignalKey key, std::optional<std::int64_t> value);

  Schedule* schedule_;
  std::span<Observer* const> observers_;
  std::map<Actor, ThreadWait> waiting_;
  std::map<SignalKey, ThreadWait> given_up_;
  std::set<Actor> active_;
  std::optional<Actor> last_active_;
  std::set<ProcessId> ended_;
  std::set<ProcessId> with_handlers_;
};

} // namespace aqlsim::trace

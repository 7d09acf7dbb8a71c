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
  /// Set if the signal has been used afresh since, and so no longer leads to this packet.
  PacketRef setter;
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
  void note_seen(ProcessId process, const SignalSeen& seen);
  /// Call it before the schedule hears that the host sets the signal afresh.
  void note_reuse(ProcessId process, Signal signal);
  /// HIP waits briefly, and then leaves the wait to a packet or a copy.
  void hand_over(ProcessId process, Signal dependency) { given_up_.erase({process, dependency}); }
  [[nodiscard]] bool anyone_gave_up() const { return !given_up_.empty(); }
  void note_ended(ProcessId process);
  void note_handler(const Origin& origin, const HandlerChanged& changed);

  /// The waits that may be hangs: not those of idle helper threads, but those that timed out for good.
  [[nodiscard]] std::vector<ThreadWait> open_waits() const;
  /// Whether a signal handler, or a thread that has submitted or set something, could still set a signal.
  [[nodiscard]] bool may_act(ProcessId process) const;

private:
  void end_any_wait(const Record& record);

  Schedule* schedule_;
  std::span<Observer* const> observers_;
  std::map<Actor, ThreadWait> waiting_;
  /// Waits that ended unsatisfied, and the last such wait in each queue whose signal was then used afresh.
  std::map<SignalKey, ThreadWait> given_up_;
  std::map<ReplayQueueIndex, ThreadWait> abandoned_;
  std::set<Actor> active_;
  std::optional<Actor> last_active_;
  std::set<ProcessId> ended_;
  std::multimap<SignalKey, Origin> handlers_;
};

} // namespace aqlsim::trace

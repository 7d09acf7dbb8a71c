#include "replay/hosts.hpp"

#include <aqlsim/core/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim::trace {
namespace {

void require_few(std::size_t count) {
  if (count > limits::trace_threads) {
    throw InputError(fmt::format("a trace may have {} processes, and as many unfinished waits", limits::trace_threads));
  }
}

bool ends_at(const HostWaited& waited, std::int64_t value) {
  return waited.condition.holds(static_cast<std::uint64_t>(value));
}

} // namespace

void Hosts::begin_wait(const Origin& origin, const HostWaited& waited) {
  waiting_[origin.actor()] = {origin, waited};
  require_few(waiting_.size());
  schedule_->watch(origin.process, waited.signal);
}

void Hosts::end_any_wait(const Record& record) {
  const Origin& origin = record.origin;
  const auto entry = waiting_.find(origin.actor());
  if (entry == waiting_.end()) {
    return;
  }
  const ThreadWait wait = entry->second;
  waiting_.erase(entry);
  const Signal signal = wait.waited.signal;
  const SignalState& state = *schedule_->find(origin.process, signal);
  for (Observer* observer : observers_) {
    observer->waited(wait.origin, origin.time, signal, state.completed);
  }
  // A log that names no threads may follow a wait with another thread's line, so only a recording can show this.
  const auto* seen = std::get_if<SignalSeen>(&record.body);
  const bool satisfied = seen != nullptr && seen->signal == signal && ends_at(wait.waited, seen->value);
  if (!satisfied && schedule_->recorded() && state.setter) {
    given_up_[{origin.process, signal}] = wait;
    require_few(given_up_.size());
  }
  schedule_->unwatch(origin.process, signal);
}

void Hosts::settle_given_up(SignalKey key, std::optional<std::int64_t> value) {
  if (const auto entry = given_up_.find(key);
      entry != given_up_.end() && (!value || ends_at(entry->second.waited, *value))) {
    given_up_.erase(entry);
  }
}

void Hosts::note_ended(ProcessId process) {
  ended_.insert(process);
  require_few(ended_.size());
}

void Hosts::note_handlers(ProcessId process) {
  with_handlers_.insert(process);
  require_few(with_handlers_.size());
}

std::vector<ThreadWait> Hosts::open_waits() const {
  const auto awaits_packet = [this](const ThreadWait& wait) {
    const SignalState* state = schedule_->find(wait.origin.process, wait.waited.signal);
    return state != nullptr && state->setter;
  };
  std::vector<ThreadWait> waits;
  for (const auto& [actor, wait] : waiting_) {
    // A log shows only the waits of threads that have work in a queue.
    const bool has_work = !schedule_->recorded() || (active_.contains(actor) && !ended_.contains(actor.first));
    if (has_work || awaits_packet(wait)) {
      waits.push_back(wait);
    }
  }
  for (const auto& [key, wait] : given_up_) {
    if (awaits_packet(wait)) {
      waits.push_back(wait);
    }
  }
  return waits;
}

bool Hosts::may_act(ProcessId process) const {
  const auto is_free = [this](const Actor& actor) {
    const auto wait = waiting_.find(actor);
    if (wait == waiting_.end()) {
      return true;
    }
    const SignalState& state = *schedule_->find(actor.first, wait->second.waited.signal);
    return !state.value || ends_at(wait->second.waited, *state.value);
  };
  return with_handlers_.contains(process) ||
         (!ended_.contains(process) &&
          std::ranges::any_of(active_, [&](const Actor& actor) { return actor.first == process && is_free(actor); }));
}

} // namespace aqlsim::trace

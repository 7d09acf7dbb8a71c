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

void Hosts::note_seen(ProcessId process, const SignalSeen& seen) {
  if (const auto entry = given_up_.find({process, seen.signal});
      entry != given_up_.end() && ends_at(entry->second.waited, seen.value)) {
    given_up_.erase(entry);
  }
}

void Hosts::note_reuse(ProcessId process, Signal signal) {
  auto entry = given_up_.extract({process, signal});
  const SignalState* state = entry ? schedule_->find(process, signal) : nullptr;
  if (state != nullptr && state->setter) {
    entry.mapped().setter = state->setter;
    if (ThreadWait& last = abandoned_[state->setter.queue]; last.setter.serial < state->setter.serial) {
      last = entry.mapped();
    }
  }
}

void Hosts::note_ended(ProcessId process) {
  ended_.insert(process);
  require_few(ended_.size());
}

void Hosts::note_handler(const Origin& origin, const HandlerChanged& changed) {
  const SignalKey key{origin.process, changed.signal};
  if (changed.registered) {
    handlers_.emplace(key, origin);
    require_few(handlers_.size());
  } else if (const auto handler = handlers_.find(key); handler != handlers_.end()) {
    handlers_.erase(handler);
    given_up_.erase(key);
  }
}

std::vector<ThreadWait> Hosts::open_waits() const {
  const auto awaits_packet = [this](const ThreadWait& wait) {
    const SignalState* state = schedule_->find(wait.origin.process, wait.waited.signal);
    return state != nullptr && state->setter;
  };
  std::vector<ThreadWait> waits;
  for (const auto& [actor, wait] : waiting_) {
    // A log shows only the waits of threads that have work in a queue.
    const bool has_work = !schedule_->recorded() ||
                          ((active_.contains(actor) || wait.waited.signal.null()) && !ended_.contains(actor.first));
    if (has_work || awaits_packet(wait)) {
      waits.push_back(wait);
    }
  }
  for (const auto& [key, wait] : given_up_) {
    if (awaits_packet(wait)) {
      waits.push_back(wait);
    }
  }
  for (const auto& [queue, wait] : abandoned_) {
    if (wait.setter.serial > schedule_->queues()[queue.value].confirmed) {
      waits.push_back(wait);
    }
  }
  // HIP also waits by asking for a handler on a queue's last packet, and sleeping until it has run.
  for (const auto& [key, origin] : handlers_) {
    const SignalState* state = schedule_->find(key.process, key.signal);
    if (state != nullptr && state->setter && !ended_.contains(key.process) &&
        state->setter.serial == schedule_->queues()[state->setter.queue.value].last) {
      waits.push_back({origin, {key.signal, less_than(std::max<std::int64_t>(state->host_value, 1))}});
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
  const auto handler = handlers_.lower_bound({process, Signal{}});
  return (handler != handlers_.end() && handler->first.process == process) ||
         (!ended_.contains(process) &&
          std::ranges::any_of(active_, [&](const Actor& actor) { return actor.first == process && is_free(actor); }));
}

} // namespace aqlsim::trace

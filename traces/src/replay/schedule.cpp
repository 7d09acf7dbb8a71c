#include "replay/schedule.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/core/layout.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace aqlsim::trace {
namespace {

PacketRef ref_of(const Origin& origin, const Submitted& submitted, Serial serial, ReplayQueueIndex queue) {
  return {serial, submitted.id, origin.line, queue, submitted.kernel, kind_of(submitted.packet)};
}

} // namespace

/// A trace shows no slots, and its kernels take no time here.
struct Schedule::Steps {
  Schedule* schedule;
  ReplayQueueIndex queue;

  static bool launch(const HeldPacket&) { return true; }
  bool is_met(HeldPacket& packet, DependencyIndex index, const Dependency& dependency) const {
    return schedule->is_met(schedule->queues_[queue.value].process, packet, index, dependency);
  }
  static bool run(const HeldPacket&) { return true; }
  static void release_slot(const HeldPacket&) {}
  void complete(HeldPacket& packet) const { schedule->complete_held(queue, packet); }
};

PacketRef ref_of(const HeldPacket& packet, ReplayQueueIndex queue) {
  return ref_of(packet.origin, packet.submitted, packet.serial, queue);
}

void Schedule::add_queue(ProcessId process, const QueueCreated& created) {
  index_of_queue_.emplace_back(static_cast<std::uint32_t>(queues_.size()));
  queues_.push_back({process, created.queue, created.slots.value != 0 ? created.slots : limits::slots});
}

void Schedule::submit(const Origin& origin, const Submitted& submitted) {
  if (submitted.read_index) {
    see_read_index(submitted.queue, *submitted.read_index, submitted.id);
  }
  submit(index_of_queue_.at(submitted.queue.value), origin, submitted);
}

void Schedule::see_read_index(QueueId id, PacketId read_index, PacketId next) {
  const ReplayQueueIndex index = index_of_queue_.at(id.value);
  ReplayQueue& queue = queues_[index.value];
  queue.read_index = read_index;
  // Some logs print no id for a barrier, so the one that it was given may be too low.
  const auto slot_is_free = [&](PacketCount after_first) {
    return !queue.held().empty() && queue.held().front().submitted.id + after_first < read_index &&
           next + after_first < read_index + PacketCount{queue.held().size()};
  };
  // A barrier may give up its slot while it still waits. Only the launch of the next packet shows that it is done.
  while (slot_is_free(PacketCount{1})) {
    catch_up(index, queue.held().front().serial);
  }
  if (slot_is_free(PacketCount{0})) {
    queue.launched = queue.held().front().serial;
  }
}

void Schedule::submit(const Origin& origin, const CopySubmitted& copy) {
  std::span<const Signal> left = copy.dependencies;
  if (free_copy_queues_.empty()) {
    free_copy_queues_.emplace_back(static_cast<std::uint32_t>(queues_.size()));
    queues_.push_back({.slots = limits::slots});
  }
  const ReplayQueueIndex index = free_copy_queues_.back();
  queues_[index.value].process = origin.process;
  queues_[index.value].ahead = {};
  do {
    BarrierAnd part;
    const std::size_t count = std::min(left.size(), part.dep_signal.size());
    std::ranges::copy(left.first(count), part.dep_signal.begin());
    left = left.subspan(count);
    part.completion_signal = left.empty() ? copy.completion : Signal{};
    submit(index, origin, Submitted{part});
  } while (!left.empty());
}

void Schedule::submit(ReplayQueueIndex index, const Origin& origin, const Submitted& submitted) {
  ReplayQueue& queue = queues_[index.value];
  const Serial serial{next_.value++};
  const PacketRef ref = ref_of(origin, submitted, serial, index);
  queue.last = serial;
  const bool plain = ref.kind == PacketKind::kernel_dispatch;
  if (runs_kernel(ref.kind)) {
    queue.ahead.kernel = ref;
  }
  if (const Dependencies awaited = plain ? Dependencies{} : dependencies_of(submitted.packet); awaited.count != 0) {
    queue.ahead.barrier = ref;
    queue.ahead.awaited = awaited.entries.front().signal;
  }
  if (const Signal completion = submitted.packet.completion_signal(); !completion.null()) {
    SignalState& state = state_of(queue.process, completion);
    state.setter = ref;
    state.ahead_of_setter = queue.ahead;
  }
  // Most packets are dispatches with nothing ahead of them. Their life cycle would end at once, so they are not kept.
  if (plain && queue.held().empty()) {
    complete(index, {origin, submitted, false, serial, {}});
  } else {
    if (queue.held().empty()) {
      woken_.push_back(index);
      if (!queue.id) {
        free_copy_queues_.erase(std::ranges::find(free_copy_queues_.rbegin(), free_copy_queues_.rend(), index).base() -
                                1);
      }
    }
    queue.packets.fetch({submitted, origin, serial, host_stores_});
    ++held_;
  }
  if (!woken_.empty()) {
    run_woken();
  }
  if (!queue.held().empty()) {
    bound_backlog(index);
  }
}

void Schedule::bound_backlog(ReplayQueueIndex index) {
  const ReplayQueue& queue = queues_[index.value];
  // A producer waits for a free slot, so a full ring's first packet had gone when this one came.
  const bool lapped = queue.held().size() > queue.slots.value;
  if (lapped || held_ > limits::held_packets) {
    const std::uint64_t before = overruled_;
    catch_up(index, queue.held().front().serial);
    overflowed_ = overflowed_ || (!lapped && overruled_ != before);
  }
}

void Schedule::change(ProcessId process, const SignalChanged& changed) {
  SignalState& state = state_of(process, changed.signal);
  state.destroyed = changed.change == SignalChange::destroyed;
  if (state.destroyed && state.waiters.empty() && !state.setter) {
    state.value.reset(); // the recorder also says so of a signal that it can no longer follow
  }
  if (state.destroyed || (changed.change == SignalChange::added && !state.value)) {
    return;
  }
  // HIP reuses a signal only after its last use has completed.
  if (!recorded_ && changed.change != SignalChange::added && is_held(state.setter)) {
    catch_up(state.setter.queue, state.setter.serial);
  }
  if (changed.change == SignalChange::created) {
    state.setter = {};
  }
  const auto base = static_cast<std::uint64_t>(changed.change == SignalChange::added ? *state.value : 0);
  state.host_value = static_cast<std::int64_t>(base + static_cast<std::uint64_t>(changed.value));
  state.external = false;
  state.completed = {};
  ++host_stores_;
  set_value(state, state.host_value);
  run_woken();
}

void Schedule::see(ProcessId process, const SignalSeen& seen) {
  SignalState& state = state_of(process, seen.signal);
  // A signal that stands at zero or below shows its setter's completion, unless it stood there before, or other
  // packets have brought it there.
  const bool explained =
      state.value && (seen.value >= state.host_value || (is_held(state.setter) && seen.value >= *state.value));
  if (state.setter && seen.value <= 0 && !explained) {
    Serial& confirmed = queues_[state.setter.queue.value].confirmed;
    confirmed = std::max(confirmed, state.setter.serial);
    catch_up(state.setter.queue, state.setter.serial);
  }
  // A value between the host's and ours is a real run that has not completed as much yet.
  if (state.value && seen.value >= *state.value && seen.value <= state.host_value) {
    return;
  }
  if (!state.waiters.empty()) {
    take_as_external(state);
  }
  state.external = false;
  state.host_value = std::max(state.host_value, seen.value);
  set_value(state, seen.value);
  run_woken();
}

const SignalState* Schedule::find(ProcessId process, Signal signal) const {
  const auto found = signals_.find({process, signal});
  return found == signals_.end() ? nullptr : &found->second;
}

bool Schedule::is_held(const PacketRef& ref) const {
  return ref && !queues_[ref.queue.value].held().empty() &&
         queues_[ref.queue.value].held().front().serial <= ref.serial;
}

SignalState& Schedule::state_of(ProcessId process, Signal signal) {
  if (const SignalKey key{process, signal}; last_signal_ == nullptr || last_signal_->first != key) {
    last_signal_ = &*signals_.try_emplace(key).first;
  }
  SignalState& state = last_signal_->second;
  state.used = next_;
  return state;
}

// A forgotten signal is external from then on. In a log that lets a packet pass just as its value of zero would have,
// since each use sets it afresh. A recorded program may build on the old value, so that is kept while there is room.
void Schedule::forget_settled_signals() {
  constexpr std::size_t most_recent = 16384;
  constexpr std::uint64_t recent_packets = 4096;
  constexpr std::size_t least_interval = 1024;
  const auto exists = [this](const SignalState& state) { return recorded_ && !state.destroyed && state.value; };
  const bool crowded =
      signals_.size() > limits::live_signals &&
      std::cmp_greater(std::ranges::count_if(signals_, [&](const auto& entry) { return exists(entry.second); }),
                       limits::live_signals);
  forgot_existing_signals_ = forgot_existing_signals_ || crowded;
  std::size_t recent = 0;
  last_signal_ = nullptr;
  std::erase_if(signals_, [&](const auto& entry) {
    const SignalState& state = entry.second;
    const auto waits = [this](const auto& waiter) { return is_held({.serial = waiter.second, .queue = waiter.first}); };
    const bool settled = (state.destroyed || state.value.value_or(0) <= 0) && (crowded || !exists(state)) &&
                         state.watchers == 0 && !is_held(state.setter) && std::ranges::none_of(state.waiters, waits);
    return settled && (state.used.value + recent_packets < next_.value || ++recent > most_recent);
  });
  if (signals_.size() - std::min(recent, most_recent) > limits::live_signals) {
    throw InputError(fmt::format("a trace may have {} signals in use at one time", limits::live_signals));
  }
  signals_before_sweep_ = signals_.size() + std::clamp(signals_.size(), least_interval, most_recent);
}

bool Schedule::is_met(ProcessId process, HeldPacket& packet, DependencyIndex index, const Dependency& dependency) {
  const auto& [signal, condition] = dependency;
  SignalState& state = state_of(process, signal);
  if (!state.value && recorded_) {
    take_as_external(state);
  }
  if (state.value && condition.holds(static_cast<std::uint64_t>(*state.value))) {
    packet.waited_for[index.value] = state.completed;
    return true;
  }
  // If we are late, the real packet may have passed before the host used the signal again.
  const bool missed = (!recorded_ || behind_until_ > packet.serial) && state.zero_until > packet.serial;
  return (!state.value && state.external) || (missed && condition.holds(0));
}

bool Schedule::may_pass(ProcessId process, HeldPacket& packet) {
  const Dependencies dependencies = dependencies_of(packet.packet());
  return packet.progress.latch.update(
      dependencies, [&](DependencyIndex index) { return is_met(process, packet, index, dependencies[index]); });
}

void Schedule::block(ReplayQueueIndex index) {
  const ReplayQueue& queue = queues_[index.value];
  const HeldPacket& packet = queue.held().front();
  const Dependencies dependencies = dependencies_of(packet.packet());
  for (DependencyIndex dependency; dependency.value < dependencies.count; ++dependency.value) {
    auto& waiters = state_of(queue.process, dependencies[dependency].signal).waiters;
    if (waiters.size() == waiters.capacity()) {
      std::erase_if(waiters,
                    [this](const auto& waiter) { return !is_held({.serial = waiter.second, .queue = waiter.first}); });
    }
    if (!packet.progress.latch.is_met(dependency) && (waiters.empty() || waiters.back().second != packet.serial)) {
      waiters.emplace_back(index, packet.serial);
    }
  }
}

void Schedule::complete(ReplayQueueIndex index, const Completion& completion) {
  for (Observer* observer : observers_) {
    observer->completed(completion);
  }
  if (const Signal signal = completion.submitted.packet.completion_signal(); !signal.null()) {
    SignalState& state = state_of(queues_[index.value].process, signal);
    state.completed = completion.serial;
    if (state.value) {
      set_value(state, static_cast<std::int64_t>(static_cast<std::uint64_t>(*state.value) +
                                                 static_cast<std::uint64_t>(completion_step)));
    }
  }
}

void Schedule::complete_held(ReplayQueueIndex index, HeldPacket& packet) {
  const ReplayQueue& queue = queues_[index.value];
  --held_;
  if (queue.held().empty() && !queue.id) {
    free_copy_queues_.push_back(index);
  }
  const std::span waited_for{packet.waited_for.begin(), std::ranges::remove(packet.waited_for, Serial{}).begin()};
  complete(index, {packet.origin, packet.submitted, !queue.id, packet.serial, waited_for});
}

void Schedule::set_value(SignalState& state, std::int64_t value) {
  if (!state.value) {
    state.known_since = host_stores_;
  }
  if (state.value == 0) {
    state.zero_until = next_;
  }
  state.value = value;
  wake_waiters(state);
}

void Schedule::wake_waiters(SignalState& state) {
  std::erase_if(state.waiters, [this](const auto& waiter) {
    ReplayQueue& queue = queues_[waiter.first.value];
    if (queue.held().empty() || queue.held().front().serial != waiter.second) {
      return true;
    }
    const bool passes = may_pass(queue.process, *queue.packets.begin());
    if (passes) {
      woken_.push_back(waiter.first);
    }
    return passes;
  });
}

void Schedule::run_woken() {
  while (!woken_.empty()) {
    const ReplayQueueIndex index = woken_.back();
    woken_.pop_back();
    ReplayQueue& queue = queues_[index.value];
    Steps steps{this, index};
    queue.packets.drain(steps);
    if (!queue.held().empty()) {
      block(index);
    }
  }
}

void Schedule::take_as_external(SignalState& state) {
  external_signals_ += state.external ? 0 : 1;
  state.external = true;
  missed_signal_ = missed_signal_ || (forgot_existing_signals_ && !state.value);
  overruled_ += state.value ? 1U : 0U;
  // In a recording, an unknown signal holds nothing up.
  behind_until_ = state.value || !recorded_ ? next_ : behind_until_;
}

void Schedule::catch_up(ReplayQueueIndex queue, Serial last) {
  std::vector<PacketRef> goals;
  for (PacketRef goal{.serial = last, .queue = queue}; is_held(goal) || !goals.empty();) {
    if (!is_held(goal)) {
      goal = goals.back();
      goals.pop_back();
      continue;
    }
    ReplayQueue& behind = queues_[goal.queue.value];
    HeldPacket& packet = *behind.packets.begin();
    DependencyLatch& latch = packet.progress.latch;
    const Dependencies dependencies = dependencies_of(packet.packet());
    std::optional<PacketRef> earlier;
    for (DependencyIndex index; index.value < dependencies.count && !earlier && !may_pass(behind.process, packet);
         ++index.value) {
      SignalState& state = state_of(behind.process, dependencies[index].signal);
      if (latch.is_met(index)) {
        continue;
      }
      if (!dependencies.any && is_held(state.setter) && state.setter.serial < packet.serial) {
        earlier = state.setter;
      } else {
        take_as_external(state);
        latch.set(index);
        wake_waiters(state);
      }
    }
    if (earlier) { // serials only fall, so this ends
      goals.push_back(std::exchange(goal, *earlier));
    } else {
      latch.waive();
      Steps steps{this, goal.queue};
      behind.packets.step(steps);
      woken_.push_back(goal.queue);
    }
  }
  run_woken();
}

template <class Test> bool Schedule::release_where(Test is_external) {
  bool released = false;
  for (ReplayQueueIndex index; index.value < queues_.size(); ++index.value) {
    // A release may move any queue on to a new wait, so every held packet is looked at.
    for (HeldPacket& packet : queues_[index.value].packets) {
      const Dependencies dependencies = dependencies_of(packet.packet());
      for (DependencyIndex dependency; dependency.value < dependencies.count; ++dependency.value) {
        SignalState& state = state_of(queues_[index.value].process, dependencies[dependency].signal);
        if (!packet.progress.latch.is_met(dependency) && is_external(queues_[index.value], packet, state)) {
          take_as_external(state);
          packet.progress.latch.set(dependency);
          released = true;
        }
      }
    }
    woken_.push_back(index);
  }
  run_woken();
  return released;
}

void Schedule::release_external() {
  release_where([](const ReplayQueue&, const HeldPacket&, const SignalState& state) { return !state.value; });
}

bool Schedule::release_reused() {
  // HIP takes signals in turn from a pool of at least 32 for each stream.
  constexpr std::uint64_t soonest_reuse = 16;
  return !recorded_ && release_where([](const ReplayQueue&, const HeldPacket& packet, const SignalState& state) {
    return state.known_since > packet.host_stores + soonest_reuse;
  });
}

bool Schedule::release_launched() {
  return release_where([](const ReplayQueue& queue, const HeldPacket& packet, const SignalState&) {
    return packet.serial == queue.launched;
  });
}

} // namespace aqlsim::trace

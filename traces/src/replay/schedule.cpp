#include "replay/schedule.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/core/layout.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace aqlsim::trace {
namespace {

Mark mark_of(const Origin& origin, const Submitted& submitted, Serial serial, LaneIndex lane) {
  return {serial, submitted.id, origin.line, lane, submitted.kernel, kind_of(submitted.packet)};
}

} // namespace

/// A trace shows no slots, and its kernels take no time here.
struct Schedule::Steps {
  Schedule* schedule;
  LaneIndex lane;

  static bool launch(const HeldPacket&) { return true; }
  bool is_met(HeldPacket& packet, DependencyIndex index, const Dependency& dependency) const {
    return schedule->is_met(schedule->lanes_[lane.value].process, packet, index, dependency);
  }
  static bool run(const HeldPacket&) { return true; }
  static void release_slot(const HeldPacket&) {}
  void complete(HeldPacket& packet) const { schedule->complete_held(lane, packet); }
};

Mark mark_of(const HeldPacket& packet, LaneIndex lane) {
  return mark_of(packet.origin, packet.submitted, packet.serial, lane);
}

void Schedule::add_queue(ProcessId process, const QueueCreated& created) {
  lane_of_queue_.emplace_back(static_cast<std::uint32_t>(lanes_.size()));
  lanes_.push_back({process, created.queue, created.slots.value != 0 ? created.slots : limits::slots});
}

void Schedule::submit(const Origin& origin, const Submitted& submitted) {
  if (submitted.read_index) {
    see_read_index(submitted.queue, *submitted.read_index, submitted.id);
  }
  submit(lane_of_queue_.at(submitted.queue.value), origin, submitted);
}

void Schedule::see_read_index(QueueId queue, PacketId read_index, PacketId next) {
  const LaneIndex index = lane_of_queue_.at(queue.value);
  Lane& lane = lanes_[index.value];
  lane.read_index = read_index;
  // Some logs print no id for a barrier, so the one that it was given may be too low.
  const auto slot_is_free = [&](PacketCount after_first) {
    return !lane.held().empty() && lane.held().front().submitted.id + after_first < read_index &&
           next + after_first < read_index + PacketCount{lane.held().size()};
  };
  // A barrier may give up its slot while it still waits. Only the launch of the next packet shows that it is done.
  while (slot_is_free(PacketCount{1})) {
    catch_up(index, lane.held().front().serial);
  }
  if (slot_is_free(PacketCount{0})) {
    lane.launched = lane.held().front().serial;
  }
}

void Schedule::submit(const Origin& origin, const CopySubmitted& copy) {
  std::span<const Signal> left = copy.dependencies;
  if (free_copy_lanes_.empty()) {
    free_copy_lanes_.emplace_back(static_cast<std::uint32_t>(lanes_.size()));
    lanes_.push_back({.slots = limits::slots});
  }
  const LaneIndex index = free_copy_lanes_.back();
  lanes_[index.value].process = origin.process;
  lanes_[index.value].ahead = {};
  do {
    BarrierAnd part;
    const std::size_t count = std::min(left.size(), part.dep_signal.size());
    std::ranges::copy(left.first(count), part.dep_signal.begin());
    left = left.subspan(count);
    part.completion_signal = left.empty() ? copy.completion : Signal{};
    submit(index, origin, Submitted{part});
  } while (!left.empty());
}

void Schedule::submit(LaneIndex index, const Origin& origin, const Submitted& submitted) {
  Lane& lane = lanes_[index.value];
  const Serial serial{next_.value++};
  const Mark mark = mark_of(origin, submitted, serial, index);
  lane.last = serial;
  const bool plain = holds_queue_until(submitted.packet) == PacketPhase::launched;
  if (runs_kernel(mark.kind)) {
    lane.ahead.kernel = mark;
  }
  if (const Dependencies awaited = plain ? Dependencies{} : dependencies_of(submitted.packet); awaited.count != 0) {
    lane.ahead.barrier = mark;
    lane.ahead.awaited = awaited.entries.front().signal;
  }
  if (const Signal completion = submitted.packet.completion_signal(); !completion.null()) {
    SignalState& state = state_of(lane.process, completion);
    state.setter = mark;
    state.ahead_of_setter = lane.ahead;
  }
  // Most packets have nothing to wait for, and need not be kept.
  if (plain && lane.held().empty()) {
    complete(index, {origin, submitted, false, serial, {}});
  } else {
    if (lane.held().empty()) {
      woken_.push_back(index);
      if (!lane.queue) {
        free_copy_lanes_.erase(std::ranges::find(free_copy_lanes_.rbegin(), free_copy_lanes_.rend(), index).base() - 1);
      }
    }
    lane.packets.fetch({submitted, origin, serial, host_stores_});
    ++held_;
  }
  if (!woken_.empty()) {
    run_woken();
  }
  if (!lane.held().empty()) {
    bound_backlog(index);
  }
}

void Schedule::bound_backlog(LaneIndex index) {
  const Lane& lane = lanes_[index.value];
  // A producer waits for a free slot, so a full ring's first packet had gone when this one came.
  const bool lapped = lane.held().size() > lane.slots.value;
  if (lapped || held_ > limits::held_packets) {
    const std::uint64_t before = overruled_;
    catch_up(index, lane.held().front().serial);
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
    catch_up(state.setter.lane, state.setter.serial);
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
    Serial& confirmed = lanes_[state.setter.lane.value].confirmed;
    confirmed = std::max(confirmed, state.setter.serial);
    catch_up(state.setter.lane, state.setter.serial);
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

bool Schedule::is_held(const Mark& mark) const {
  return mark && !lanes_[mark.lane.value].held().empty() &&
         lanes_[mark.lane.value].held().front().serial <= mark.serial;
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
    const auto waits = [this](const auto& waiter) { return is_held({.serial = waiter.second, .lane = waiter.first}); };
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

void Schedule::block(LaneIndex index) {
  const Lane& lane = lanes_[index.value];
  const HeldPacket& packet = lane.held().front();
  const Dependencies dependencies = dependencies_of(packet.packet());
  for (DependencyIndex dependency; dependency.value < dependencies.count; ++dependency.value) {
    auto& waiters = state_of(lane.process, dependencies[dependency].signal).waiters;
    if (waiters.size() == waiters.capacity()) {
      std::erase_if(waiters,
                    [this](const auto& waiter) { return !is_held({.serial = waiter.second, .lane = waiter.first}); });
    }
    if (!packet.progress.latch.is_met(dependency) && (waiters.empty() || waiters.back().second != packet.serial)) {
      waiters.emplace_back(index, packet.serial);
    }
  }
}

void Schedule::complete(LaneIndex index, const Completion& completion) {
  for (Observer* observer : observers_) {
    observer->completed(completion);
  }
  if (const Signal signal = completion.submitted.packet.completion_signal(); !signal.null()) {
    SignalState& state = state_of(lanes_[index.value].process, signal);
    state.completed = completion.serial;
    if (state.value) {
      set_value(state, static_cast<std::int64_t>(static_cast<std::uint64_t>(*state.value) +
                                                 static_cast<std::uint64_t>(completion_step)));
    }
  }
}

void Schedule::complete_held(LaneIndex index, HeldPacket& packet) {
  const Lane& lane = lanes_[index.value];
  --held_;
  if (lane.held().empty() && !lane.queue) {
    free_copy_lanes_.push_back(index);
  }
  const std::span waited_for{packet.waited_for.begin(), std::ranges::remove(packet.waited_for, Serial{}).begin()};
  complete(index, {packet.origin, packet.submitted, !lane.queue, packet.serial, waited_for});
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
    Lane& lane = lanes_[waiter.first.value];
    if (lane.held().empty() || lane.held().front().serial != waiter.second) {
      return true;
    }
    const bool passes = may_pass(lane.process, *lane.packets.begin());
    if (passes) {
      woken_.push_back(waiter.first);
    }
    return passes;
  });
}

void Schedule::run_woken() {
  while (!woken_.empty()) {
    const LaneIndex index = woken_.back();
    woken_.pop_back();
    Lane& lane = lanes_[index.value];
    Steps steps{this, index};
    lane.packets.drain(steps);
    if (!lane.held().empty()) {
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

void Schedule::catch_up(LaneIndex lane, Serial last) {
  std::vector<Mark> goals;
  for (Mark goal{.serial = last, .lane = lane}; is_held(goal) || !goals.empty();) {
    if (!is_held(goal)) {
      goal = goals.back();
      goals.pop_back();
      continue;
    }
    Lane& behind = lanes_[goal.lane.value];
    HeldPacket& packet = *behind.packets.begin();
    DependencyLatch& latch = packet.progress.latch;
    const Dependencies dependencies = dependencies_of(packet.packet());
    std::optional<Mark> earlier;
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
      Steps steps{this, goal.lane};
      behind.packets.step(steps);
      woken_.push_back(goal.lane);
    }
  }
  run_woken();
}

template <class Test> bool Schedule::release_where(Test is_external) {
  bool released = false;
  for (LaneIndex index; index.value < lanes_.size(); ++index.value) {
    // A release may move any lane on to a new wait, so every held packet is looked at.
    for (HeldPacket& packet : lanes_[index.value].packets) {
      const Dependencies dependencies = dependencies_of(packet.packet());
      for (DependencyIndex dependency; dependency.value < dependencies.count; ++dependency.value) {
        SignalState& state = state_of(lanes_[index.value].process, dependencies[dependency].signal);
        if (!packet.progress.latch.is_met(dependency) && is_external(lanes_[index.value], packet, state)) {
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
  release_where([](const Lane&, const HeldPacket&, const SignalState& state) { return !state.value; });
}

bool Schedule::release_reused() {
  // HIP takes signals in turn from a pool of at least 32 for each stream.
  constexpr std::uint64_t soonest_reuse = 16;
  return !recorded_ && release_where([](const Lane&, const HeldPacket& packet, const SignalState& state) {
    return state.known_since > packet.host_stores + soonest_reuse;
  });
}

bool Schedule::release_launched() {
  return release_where(
      [](const Lane& lane, const HeldPacket& packet, const SignalState&) { return packet.serial == lane.launched; });
}

} // namespace aqlsim::trace

// Runs that end with work undone.
#include "witness/story.hpp"

#include <fmt/core.h>

namespace aqlsim::sim {
namespace {

/// A published packet with nothing in its way.
bool is_stranded(Machine& machine, QueueId queue) {
  return machine.left_behind(queue) == machine.next_packet(queue) &&
         (machine.running_count(queue) == 0 || machine.can({Action::launch, queue.value}));
}

Finding explain_lost_wakeup(Story& story, QueueId queue) {
  const PacketId id = story.machine.next_packet(queue);
  const auto writes = [&](Space space, Action action) {
    return story.last([=](const Entry& entry) {
      return entry.step.action == action && entry.ops.front()->space == space &&
             entry.ops.front()->object == queue.value &&
             (action == Action::drain || is_locked(entry.ops.front()->kind));
    });
  };
  const std::optional<EntryIndex> header = story.publication(queue, id);
  const std::string packet = fmt::format(
      "packet {}{}", id.value, story.layout.queues.size() > 1 ? fmt::format(" of queue {}", queue.value) : "");
  story.tell_with_source(header);
  if (const std::optional<EntryIndex> locked = writes(Space::doorbell, Action::execute)) {
    story.tell(locked, ", which the device may ignore");
    return story.finding(FindingKind::lost_wakeup, packet + " is published, but its doorbell was a locked operation",
                         Rule::locked_doorbell);
  }
  story.tell_with_source(writes(Space::doorbell, Action::drain));
  if (id >= story.machine.rung_until(queue)) {
    return story.finding(FindingKind::lost_wakeup, packet + " is published, but no doorbell value reaches it",
                         Rule::progress_to_doorbell);
  }
  const std::optional<EntryIndex> sleep = story.last(
      [&](const Entry& entry) { return entry.step.action == Action::sleep && entry.step.agent == queue.value; });
  story.tell(sleep);
  const bool index_was_late = writes(Space::write_index, Action::drain) > sleep && header < sleep;
  if (index_was_late) {
    story.tell_with_source(writes(Space::write_index, Action::drain));
  }
  return story.finding(
      FindingKind::lost_wakeup,
      fmt::format("the doorbell came before the {} of {}, so the processor slept, and nothing wakes it",
                  index_was_late ? "write index" : "header", packet),
      Rule::sleep_on_invalid);
}

/// Returns the rule, if the thread waits for a value that it cannot see.
std::optional<Rule> tell_stuck_thread(Story& story, ThreadId thread) {
  const std::vector<const Op*> next = story.run.upcoming(thread);
  const auto waiting = std::ranges::find_if(next, [](const Op* op) { return !is_fence(op->kind); });
  if (waiting == next.end()) {
    return std::nullopt;
  }
  const Op& op = **waiting;
  Cause cause{thread_name(story.machine, thread), "waits at a workgroup barrier", to_string(op.event.site)};
  std::optional<Rule> rule;
  if (op.reads()) {
    const std::uint64_t value = story.machine.value_for(thread, op);
    // The same words whether it is a wait or the spin that a witness has turned into one.
    cause.action = fmt::format("waits for ever on {}, which it reads as {}", describe(story.layout, op.event.address),
                               static_cast<std::int64_t>(value));
    const auto stores_there = [&](const Entry& entry) {
      return entry.step.action == Action::execute && entry.ops.front()->cell == op.cell &&
             (is_store(entry.ops.front()->kind) || entry.lands());
    };
    story.tell(story.last(stores_there));
    if (value != story.machine.value_for(thread, op, 0)) {
      rule = Rule::stale_cache;
    } else if (std::ranges::any_of(story.machine.device().dirty, [&](const Dirty& dirty) {
                 return dirty.op->cell == op.cell && op.value_in(dirty.bits) != value;
               })) {
      rule = Rule::dirty_l2;
    }
  }
  story.add(cause);
  return rule;
}

/// Returns whether a barrier packet is what holds the queue.
bool tell_stuck_queue(Story& story, QueueId queue) {
  Machine& machine = story.machine;
  bool barrier = false;
  for (std::size_t position = 0; position < machine.running_count(queue); ++position) {
    const Launch& packet = machine.running_packet(queue, position);
    barrier = barrier || packet.dependencies.count != 0 || packet.dependencies.any;
    if (packet.dependencies.any && packet.dependencies.count == 0) {
      story.add({queue_name(machine, queue),
                 fmt::format("holds packet {}, a barrier-OR with no signal", packet.id.value), ""});
    }
    for (const auto& [signal, condition] : packet.dependencies.list()) {
      if (const std::uint64_t value = machine.model().peek(signal.value()); !condition.holds(value)) {
        story.add({queue_name(machine, queue),
                   fmt::format("holds packet {} until {} is {}; it is {}", packet.id.value,
                               describe(story.layout, signal.handle), describe_condition(condition),
                               static_cast<std::int64_t>(value)),
                   ""});
      }
    }
  }
  const PacketId next = machine.next_packet(queue);
  if (machine.running_count(queue) == 0 && (next < machine.rung_until(queue) || machine.left_behind(queue))) {
    story.add(
        {queue_name(machine, queue), fmt::format("stops at packet {}, which is never published", next.value), ""});
  }
  return barrier;
}

} // namespace

// A lost wake-up comes first, since whoever else waits is likely to wait for that.
Finding explain_stuck(Story& story) {
  for (QueueId queue; queue.value < story.layout.queues.size(); ++queue.value) {
    if (is_stranded(story.machine, queue)) {
      return explain_lost_wakeup(story, queue);
    }
  }
  Rule rule = Rule::interleaving;
  for (QueueId queue; queue.value < story.layout.queues.size(); ++queue.value) {
    rule = tell_stuck_queue(story, queue) ? Rule::barrier_blocks : rule;
  }
  for (ThreadId thread; thread.value < story.machine.all_threads().value; ++thread.value) {
    rule = tell_stuck_thread(story, thread).value_or(rule);
  }
  return story.finding(FindingKind::deadlock, "work is left, and nothing that must happen can get it done", rule);
}

} // namespace aqlsim::sim

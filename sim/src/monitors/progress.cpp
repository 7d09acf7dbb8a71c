// When nothing more has to happen, every thread has finished and every published packet has completed.
#include "explain/account.hpp"

#include <fmt/core.h>

namespace aqlsim::sim {
namespace {

/// The first packet that was published and never launched.
std::optional<PacketId> left_behind(const Machine& machine, const PacketProcessor& processor) {
  const bool starts_zeroed = !machine.memory.layout.queues[processor.queue.value].headers_initialised;
  std::optional<PacketId> first;
  processor.ring().for_each_touched([&](PacketId id, WordId slot) {
    const std::uint64_t header = machine.memory.words[slot];
    if (id >= processor.next() && aql_format::is_published(header) &&
        !(starts_zeroed && static_cast<std::uint32_t>(header) == 0)) {
      first = std::min(first.value_or(id), id);
    }
  });
  return first;
}

bool awaits_a_packet(const Machine& machine, const PacketProcessor& processor) {
  return processor.next() < processor.rung_until() || left_behind(machine, processor);
}

/// A published packet with nothing in its way.
bool is_stranded(const Machine& machine, PacketProcessor& processor) {
  return left_behind(machine, processor) == processor.next() && (processor.is_idle() || processor.can_launch());
}

Finding explain_lost_wakeup(Account& account) {
  const Fault& fault = account.fault;
  const auto last_write_to = [&](RegionKind kind) {
    return account.last([&](const Entry& entry) {
      return !entry.ops.empty() && entry.ops.front()->in(kind) && entry.ops.front()->queue() == fault.queue &&
             (entry.lands || entry.step.action == Action::write_back);
    });
  };
  const std::optional<EntryIndex> header = account.publication(fault.queue, fault.id);
  account.tell_with_issue(header);
  if (const std::optional<EntryIndex> locked = account.last([&](const Entry& entry) {
        return entry.is_instruction() && account.machine.is_host(entry.thread) && is_locked(entry.ops.front()->kind) &&
               entry.ops.front()->in(RegionKind::doorbell) && entry.ops.front()->queue() == fault.queue;
      })) {
    account.tell(locked, ", which the device may ignore");
    return account.finding(FindingKind::lost_wakeup,
                           account.packet() + " is published, but its doorbell was a locked operation",
                           Rule::locked_doorbell);
  }
  account.tell_with_issue(last_write_to(RegionKind::doorbell));
  if (fault.id >= account.machine.processor(fault.queue).rung_until()) {
    return account.finding(FindingKind::lost_wakeup,
                           account.packet() + " is published, but no doorbell value reaches it",
                           Rule::progress_to_doorbell);
  }
  const std::optional<EntryIndex> sleep = account.last(
      [&](const Entry& entry) { return entry.step.action == Action::sleep && entry.step.agent == fault.queue.value; });
  account.tell(sleep);
  const bool index_was_late = last_write_to(RegionKind::write_index) > sleep && header < sleep;
  if (index_was_late) {
    account.tell_with_issue(last_write_to(RegionKind::write_index));
  }
  return account.finding(
      FindingKind::lost_wakeup,
      fmt::format("the doorbell came before the {} of {}, so the processor slept, and nothing wakes it",
                  index_was_late ? "write index" : "header", account.packet()),
      Rule::sleep_on_invalid);
}
constexpr FaultKind stranded_packet{explain_lost_wakeup, FaultKind::Sequel::stuck};

/// The last write to what is waited for, and the one that it replaced.
void tell_last_writes(Account& account, Range awaited) {
  std::vector<EntryIndex> writes;
  for (const EntryIndex write : account.journal.writes_to(awaited)) {
    std::erase(writes, account.journal.issue_of(write));
    writes.push_back(account.journal.issue_of(write));
  }
  // Completions may have followed the store that armed a signal.
  const auto store = std::find_if(writes.rbegin(), writes.rend(),
                                  [&](EntryIndex write) { return !account.journal[write].ops.empty(); });
  account.tell(store != writes.rend() ? std::optional{*store} : std::nullopt);
  if (writes.size() > 1) {
    account.mention(writes.end()[-2]);
  }
  if (!writes.empty()) {
    account.tell(writes.back());
  }
}

/// Nobody has written what is waited for, so the cause is whatever sent the others elsewhere.
void tell_last_loads_of_others(Account& account, ThreadId waiting) {
  for (ThreadId other; other.value < account.machine.thread_count().value; ++other.value) {
    const std::optional<EntryIndex> load = account.last([other](const Entry& entry) {
      return !entry.ops.empty() && entry.thread == other && entry.reads() && entry.ops.front()->kind == EventKind::load;
    });
    if (other != waiting && load && account.machine.next_op(other) == nullptr) {
      account.mention(load);
      const std::optional<EntryIndex> source = account.journal[*load].source;
      account.mention(source ? account.journal.issue_of(*source) : account.journal[*load].missed);
    }
  }
}

const Op* awaited_by(const Journal& journal, ThreadId thread) {
  const std::vector<const Op*> next = journal.upcoming(thread);
  const auto waiting = std::ranges::find_if(next, [](const Op* op) { return !is_fence(op->kind); });
  return waiting != next.end() ? *waiting : nullptr;
}

/// Returns the rule, if the thread waits for a value that it cannot see.
std::optional<Rule> tell_stuck_thread(Account& account, ThreadId thread) {
  const Machine& machine = account.machine;
  const Op* op = awaited_by(account.journal, thread);
  if (op == nullptr) {
    return std::nullopt;
  }
  Cause cause{thread_name(machine, thread), "waits at a workgroup barrier", to_string(op->event.site)};
  std::optional<Rule> rule;
  if (op->reads()) {
    const std::uint64_t value = machine.value_for(thread, *op);
    // The same words whether it is a wait or the spin that a witness has turned into one.
    cause.action = fmt::format("waits for ever on {}, which it reads as {}", account.describe(op->event.address),
                               static_cast<std::int64_t>(value));
    tell_last_writes(account, op->range());
    if (account.journal.writes_to(op->range()).empty()) {
      tell_last_loads_of_others(account, thread);
    }
    if (value != machine.value_for(thread, *op, 0)) {
      rule = Rule::stale_cache;
    } else if (std::ranges::any_of(machine.caches.state().dirty, [&](const Dirty& dirty) {
                 return dirty.op->cell == op->cell && op->value_in(dirty.bits) != value;
               })) {
      rule = Rule::dirty_l2;
    }
  }
  account.add(cause);
  return rule;
}

/// Returns whether a barrier packet is what holds the queue.
bool tell_stuck_queue(Account& account, const PacketProcessor& processor) {
  const Machine& machine = account.machine;
  const auto add = [&](std::string action) {
    account.add({queue_name(machine, processor.queue), std::move(action), ""});
  };
  bool barrier = false;
  for (std::size_t position = 0; position < processor.running_count(); ++position) {
    const Launch& packet = processor.running_packet(position);
    barrier = barrier || packet.dependencies.count != 0 || packet.dependencies.any;
    if (packet.dependencies.any && packet.dependencies.count == 0) {
      add(fmt::format("holds packet {}, a barrier-OR with no signal", packet.id.value));
    }
    for (std::size_t index = 0; const auto& [signal, condition] : packet.dependencies.list()) {
      const std::uint64_t value = machine.memory.peek(signal.value());
      if (!processor.has_seen(position, index++) && !condition.holds(value)) {
        tell_last_writes(account, {signal.value(), signal.value() + Bytes{8}});
        add(fmt::format("holds packet {} until {} is {}; it is {}", packet.id.value, account.describe(signal.handle),
                        describe_condition(condition), static_cast<std::int64_t>(value)));
      }
    }
  }
  if (processor.is_idle() && awaits_a_packet(machine, processor)) {
    account.tell(account.reservation(processor.queue, processor.next()));
    add(fmt::format("stops at packet {}, which is never published", processor.next().value));
  }
  return barrier;
}

Finding explain_deadlock(Account& account) {
  Rule rule = Rule::interleaving;
  for (const PacketProcessor& processor : account.machine.processors) {
    rule = tell_stuck_queue(account, processor) ? Rule::barrier_blocks : rule;
  }
  for (const PacketProcessor& processor : account.machine.processors) {
    rule = processor.is_idle() && awaits_a_packet(account.machine, processor) ? Rule::ids_in_order : rule;
  }
  for (ThreadId thread; thread.value < account.machine.thread_count().value; ++thread.value) {
    rule = tell_stuck_thread(account, thread).value_or(rule);
  }
  return account.finding(FindingKind::deadlock, "work is left, and nothing that must happen can get it done", rule);
}
constexpr FaultKind work_left{explain_deadlock, FaultKind::Sequel::stuck};

// A lost wake-up comes first, since whoever else waits is likely to wait for that.
void judge_end(Machine& machine) {
  bool queue_has_work = false;
  for (PacketProcessor& processor : machine.processors) {
    if (!processor.is_idle() || awaits_a_packet(machine, processor)) {
      queue_has_work = true;
      if (is_stranded(machine, processor)) {
        machine.faults.raise({&stranded_packet, processor.queue, processor.next()});
        return;
      }
    }
  }
  // The first line at which a thread waits tells one deadlock from another.
  const Op* waiting = nullptr;
  for (ThreadId thread; thread.value < machine.thread_count().value; ++thread.value) {
    const Op* op = machine.next_op(thread);
    waiting = op != nullptr && (waiting == nullptr || op->event.site.line < waiting->event.site.line) ? op : waiting;
  }
  if (queue_has_work || waiting != nullptr) {
    machine.faults.raise({.kind = &work_left, .op = waiting});
  }
}

} // namespace

void monitor_progress(Machine& machine) {
  machine.observers.on_end.add([&machine] { judge_end(machine); });
}

} // namespace aqlsim::sim

// A doorbell names a packet below the write index, and the write index only grows.
#include "explain/account.hpp"

#include <fmt/core.h>

namespace aqlsim::sim {
namespace {

Finding explain_far_doorbell(Account& account) {
  const Fault& fault = account.fault;
  account.tell_with_issue(account.final_entry());
  return account.finding(
      FindingKind::doorbell_past_write_index,
      fmt::format("the doorbell is rung with {} while the write index is {}", fault.op->event.value, fault.id.value),
      Rule::doorbell_protocol);
}
constexpr FaultKind doorbell_too_far{explain_far_doorbell};

Finding explain_falling_index(Account& account) {
  const Fault& fault = account.fault;
  account.tell_with_issue(account.last([&](const Entry& entry) {
    return entry.lands && entry.ops.front()->cell == fault.op->cell && entry.ops.front() != fault.op;
  }));
  account.tell_with_issue(
      account.last([&](const Entry& entry) { return entry.lands && entry.ops.front() == fault.op; }));
  return account.finding(FindingKind::doorbell_past_write_index,
                         fmt::format("the write index moves back from {} to {}, behind packets that it had covered",
                                     fault.id.value, fault.details[0]),
                         Rule::doorbell_protocol);
}
constexpr FaultKind write_index_falls{explain_falling_index};

// Judged by what the thread itself sees. A doorbell that merely overtakes the write index is a lost wake-up.
void judge_doorbells(Machine& machine, ThreadId thread, const Writes& writes) {
  for (const Op* const& doorbell : writes.ops) {
    if (!doorbell->in(RegionKind::doorbell) || !is_store(doorbell->kind)) {
      continue;
    }
    const Ring& ring = machine.memory.ring(doorbell->queue());
    const std::uint64_t seen = machine.own_word(thread, ring.write_index_cell, {writes.ops.data(), &doorbell});
    if (doorbell->event.value + 1 > seen) {
      machine.faults.raise({&doorbell_too_far, doorbell->queue(), PacketId{seen}, thread, doorbell});
    }
  }
}

} // namespace

void monitor_doorbells(Machine& machine) {
  if (machine.applies(Rule::doorbell_protocol)) {
    machine.observers.on_issue.add([&machine](ThreadId thread, const Writes& writes) {
      if (writes.lie_in.meets({RegionKind::doorbell})) {
        judge_doorbells(machine, thread, writes);
      }
    });
  }
  machine.memory.on_write_to(RegionKind::write_index).add([&machine](const Op& op, std::uint64_t index) {
    if (const PacketId old = machine.memory.ring(op.queue()).write_index(); index < old.value) {
      machine.faults.raise({.kind = &write_index_falls, .queue = op.queue(), .id = old, .op = &op, .details = {index}});
    }
  });
}

} // namespace aqlsim::sim

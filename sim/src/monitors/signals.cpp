// A completion signal is armed before its packet is fetched, is the processor's until the packet completes, and counts
// down to zero. Adding to one is no fault, since that loses no completion.
#include "explain/late_stores.hpp"

#include <fmt/core.h>

namespace aqlsim::sim {
namespace {

Range value_of(Signal signal) { return {signal.value(), signal.value() + Bytes{8}}; }

bool replaces(const Op& write, Signal signal) {
  return (is_store(write.kind) || write.kind == EventKind::exchange) && !signal.null() &&
         value_of(signal).overlaps(write.range());
}

Finding explain_signal_store(Account& account) {
  const Fault& fault = account.fault;
  const LateStores late = *late_stores(account, fault.thread, fault.range);
  const std::optional<EntryIndex> header = account.publication(fault.queue, fault.id);
  const bool returned = account.machine.memory.ring(fault.queue).read_index() > fault.id;
  const bool overtaken =
      !returned && late.precedes(account.journal, header) && why_late(account, late, header) != Rule::interleaving;
  const std::string signal = account.describe(fault.range.begin);
  tell_late(account, late, overtaken);
  account.tell_with_issue(returned ? std::nullopt : header);
  account.tell(account.last_step(Action::fetch, fault.queue, fault.id));
  return account.finding(
      FindingKind::signal_overwritten,
      overtaken ? fmt::format("the processor took {} before a store to its completion signal ({}) had landed",
                              account.packet(), signal)
                : fmt::format(
                      "the completion signal of {} ({}) is stored to while the packet is in flight, so its completion "
                      "may be lost",
                      account.packet(), signal),
      overtaken ? why_late(account, late, header) : Rule::signal_ownership);
}
constexpr FaultKind store_to_signal_in_flight{explain_signal_store};

Finding explain_underflow(Account& account) {
  constexpr std::size_t most_writes = 4;
  const std::vector<EntryIndex> writes = account.journal.writes_to(account.fault.range);
  for (const EntryIndex write : std::span{writes}.last(std::min(writes.size(), most_writes))) {
    account.tell(account.journal.issue_of(write));
  }
  const std::int64_t left = static_cast<std::int64_t>(account.fault.details[0]) + completion_step;
  return account.finding(FindingKind::signal_underflow,
                         fmt::format("the completion of {} takes {} to {}: it was not armed for this packet",
                                     account.packet(), account.describe(account.fault.range.begin), left),
                         Rule::signal_ownership);
}
constexpr FaultKind completion_below_zero{explain_underflow};

Finding explain_wild_signal(Account& account) {
  const Fault& fault = account.fault;
  account.tell_with_issue(account.publication(fault.queue, fault.id));
  account.tell(account.final_entry());
  return account.finding(FindingKind::bad_address,
                         fmt::format("{} names {} as a signal, which is none of the scenario's", account.packet(),
                                     account.describe(fault.range.begin)),
                         Rule::valid_packet);
}
constexpr FaultKind unknown_signal{explain_wild_signal, FaultKind::Sequel::stops};

void judge_signal_handles(Machine& machine, const TakenPacket& taken) {
  const auto judge = [&](Signal signal) {
    if (!signal.null() && !is_signal(machine.memory.regions, signal)) {
      machine.faults.raise({.kind = &unknown_signal, .queue = taken.queue, .id = taken.id, .range = {signal.handle}});
    }
  };
  judge(taken.packet.completion_signal());
  if (kind_of(taken.packet) != PacketKind::kernel_dispatch) {
    for (const Dependencies all = dependencies_of(taken.packet); const Dependency& dependency : all.list()) {
      judge(dependency.signal);
    }
  }
}

void judge_signal_store(Machine& machine, const TakenPacket& taken, ThreadId thread, const Op& write) {
  if (const Signal signal = taken.packet.completion_signal(); replaces(write, signal)) {
    machine.faults.raise(
        {&store_to_signal_in_flight, taken.queue, taken.id, thread, &write, nullptr, value_of(signal)});
  }
}

void judge_signal_stores(Machine& machine, ThreadId thread, const Writes& writes) {
  for (const Op* write : writes.ops) {
    for (const PacketProcessor& processor : machine.processors) {
      if (write->in(RegionKind::signal)) {
        processor.for_each_in_flight(
            [&](const TakenPacket& taken) { judge_signal_store(machine, taken, thread, *write); });
      }
    }
  }
}

void judge_completion(Machine& machine, const TakenPacket& taken) {
  const Signal signal = taken.packet.completion_signal();
  if (signal.null()) {
    return;
  }
  if (const std::uint64_t value = machine.memory.peek(signal.value()); static_cast<std::int64_t>(value) <= 0) {
    machine.faults.raise({.kind = &completion_below_zero,
                          .queue = taken.queue,
                          .id = taken.id,
                          .range = value_of(signal),
                          .details = {value}});
  }
}

} // namespace

void monitor_signals(Machine& machine) {
  Observers& observers = machine.observers;
  observers.on_fetch.add([&machine](const TakenPacket& taken, WordId) { judge_signal_handles(machine, taken); });
  if (machine.memory.layout.signals.empty() || !machine.applies(Rule::signal_ownership)) {
    return;
  }
  observers.on_fetch.add([&machine](const TakenPacket& taken, WordId) {
    machine.for_each_pending({RegionKind::signal}, [&](const PendingWrite& write) {
      judge_signal_store(machine, taken, write.thread, write.op);
    });
  });
  observers.on_issue.add([&machine](ThreadId thread, const Writes& writes) {
    if (writes.lie_in.meets({RegionKind::signal})) {
      judge_signal_stores(machine, thread, writes);
    }
  });
  observers.on_completion.add([&machine](const TakenPacket& taken) { judge_completion(machine, taken); });
}

} // namespace aqlsim::sim

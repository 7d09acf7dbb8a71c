// An ordinary load must see every store to its bytes that has been issued. One that races with a store can miss it
// too, in the run where the store comes first. A load that is only tried again does no harm.
#include "explain/reads.hpp"
#include "memory/gpu_mapping.hpp"

#include <fmt/core.h>

namespace aqlsim::sim {
namespace {

Finding explain_stale_load(Account& account) {
  const Fault& fault = account.fault;
  const Entry& read = account.journal[account.final_entry()];
  const std::string load = fmt::format("the load of {} by {}", account.describe(fault.op->event.address),
                                       thread_name(account.machine, fault.thread));
  const Rule rule = tell_reads(account);
  std::string summary = load + " may miss a store, and return stale data";
  if (!read.missed) {
    summary = load + " is still in flight when its memory is reused";
  } else if (read.miss == Miss::on_its_way && read.source) {
    summary =
        fmt::format("nothing orders {} and a store that overwrites what it reads: the memory is reused too early, "
                    "or read too early",
                    load);
  }
  return account.finding(FindingKind::stale_read, summary, rule);
}
constexpr FaultKind load_misses_store{explain_stale_load, FaultKind::Sequel::goes_on_racing};
constexpr FaultKind load_of_old_copy{explain_stale_load, FaultKind::Sequel::goes_on_racing};
constexpr FaultKind load_overtaken{explain_stale_load, FaultKind::Sequel::goes_on_racing};

// The user's own words say more.
constexpr FaultKind stale_value_fails_require{
    [](Account& account) { return explain_failed_require(account, *account.machine.next_op(account.fault.thread)); },
    FaultKind::Sequel::stops};

constexpr std::size_t longest_look = 256;

/// Whether the thread, with no effect on the way, comes to the same load again.
bool tries_again(Machine& machine, ThreadId thread, const Op& load) {
  Position at = machine.position(thread);
  for (std::size_t events = 0; events < longest_look; ++events) {
    const Op* op = machine.programs.op_at(at);
    if (op == &load) {
      return true;
    }
    if (op == nullptr || has_effect(*op) || op->kind == EventKind::fail || op->trouble != Trouble::none) {
      break;
    }
    const std::uint64_t value = op->reads() ? machine.value_for(thread, *op, 0) : 0;
    if (!only_reads(*op, value)) {
      break;
    }
    at = machine.programs.past(at, value);
  }
  return false;
}

/// Whether the wavefront would write something else, or somewhere else, with the `other` value. It says yes if a loop
/// keeps it from finding out.
bool passes_value_on(Machine& machine, ThreadId thread, LoadResult load, std::uint64_t other) {
  std::array at{machine.programs.after(load.at, load.value), machine.programs.after(load.at, other)};
  for (std::size_t events = 0; events < longest_look; ++events) {
    const Op* op = machine.programs.op_at(at[0]);
    const Op* instead = machine.programs.op_at(at[1]);
    if (op == nullptr || instead == nullptr || op->kind == EventKind::fail) {
      return false;
    }
    if (op != instead) {
      return op->event.site == instead->event.site;
    }
    const std::uint64_t value = op->reads() && op->trouble == Trouble::none ? machine.value_for(thread, *op, 0) : 0;
    at = {machine.programs.past(at[0], value), machine.programs.past(at[1], value)};
  }
  return true;
}

/// On x86 an ordinary load is also an atomic one, so a host thread may race. It must see a kernel that has completed.
const Op* missed_store(const Machine& machine, ThreadId thread, const Op& load) {
  const Op* missed = nullptr;
  machine.for_each_pending(load.lies_in, [&](const PendingWrite& write) {
    if (missed != nullptr || write.thread == thread || !write.op.overlaps(load)) {
      return;
    }
    const bool misses =
        machine.is_host(thread)
            ? write.dirty != nullptr && !machine.is_running(machine.waves.table.launch(write.dirty->wave))
            : write.dirty == nullptr || !machine.caches.sees(machine.waves.wave_of(thread), *write.dirty);
    missed = misses ? &write.op : nullptr;
  });
  return missed;
}

void judge_read(Machine& machine, ThreadId thread, const Op& op, LoadResult result) {
  if (!op.in(RegionKind::buffer)) {
    return;
  }
  if (!machine.is_host(thread) && op.event.scope < Scope::agent && !is_cached_in_l1(op.region->coherence)) {
    machine.faults.assume(uncached_l1_assumption);
  }
  if (op.kind != EventKind::load || op.event.scope != Scope::single_thread) {
    return;
  }
  const Op* missed = missed_store(machine, thread, op);
  const FaultKind* kind = result.overtaken    ? &load_overtaken
                          : result.outdated   ? &load_of_old_copy
                          : missed != nullptr ? &load_misses_store
                                              : nullptr;
  if (kind == nullptr || tries_again(machine, thread, op)) {
    return;
  }
  const Op* next = machine.next_op(thread);
  const bool fails = next != nullptr && next->kind == EventKind::fail;
  // Where no cache holds the word, an ordinary load is as good as an atomic one for looking at a flag.
  // A script cannot show what becomes of a value.
  if (!fails && !machine.is_host(thread) && !is_cached_in_l1(op.region->coherence) && !result.overtaken &&
      !machine.bodies.scripted) {
    const std::uint64_t stored = op.value_in(missed->applied_to(result.value << op.shift()));
    if (!passes_value_on(machine, thread, result, stored != result.value ? stored : stored ^ 1U)) {
      machine.faults.assume(fmt::format("the ordinary load at {}, whose value is not passed on, is meant to race with "
                                        "stores to uncached memory",
                                        to_string(op.event.site)));
      return;
    }
  }
  machine.faults.raise({.kind = fails ? &stale_value_fails_require : kind,
                        .thread = thread,
                        .op = &op,
                        .other = kind == &load_misses_store ? missed : nullptr});
}

} // namespace

void monitor_stale_reads(Machine& machine) {
  if (machine.has_kernels) {
    machine.observers.on_load.add(
        [&machine](ThreadId thread, const Op& op, LoadResult result) { judge_read(machine, thread, op, result); });
  }
}

} // namespace aqlsim::sim

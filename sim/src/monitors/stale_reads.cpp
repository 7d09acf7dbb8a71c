// A load must see every store to its bytes that its scope does not let it race with. One that races with a store can
// miss it too, in the run where the store comes first.
#include "explain/reads.hpp"
#include "memory/gpu_mapping.hpp"

#include <fmt/core.h>

namespace aqlsim::sim {
namespace {

std::string load_name(const Account& account) {
  const Op& op = *account.fault.op;
  return fmt::format("the {} {} by {}", is_locked(op.kind) ? "atomic on" : "load of",
                     account.describe(op.event.address), thread_name(account.machine, account.fault.thread));
}

/// Whether the store was meant to follow the load: its kernel came later, or it waited for the reader's workgroup.
bool is_reuse(const Account& account, ThreadId writer, EntryIndex store) {
  const Machine& machine = account.machine;
  const ThreadId reader = account.fault.thread;
  if (machine.is_host(reader)) {
    return false;
  }
  const auto launch_of = [&machine](ThreadId wave) -> const Launch& {
    return machine.launches[machine.waves.table.launch(machine.waves.wave_of(wave))];
  };
  if (!machine.is_host(writer) && launch_of(writer).queue == launch_of(reader).queue &&
      launch_of(writer).id != launch_of(reader).id) {
    return launch_of(writer).id > launch_of(reader).id;
  }
  const auto reads_from = [&](const Entry& entry, ThreadId by, ThreadId from) {
    const Entry* source =
        entry.source && !entry.ops.empty() && entry.thread == by ? &account.journal[*entry.source] : nullptr;
    return source != nullptr && !source->ops.empty() &&
           (source->thread == from || are_in_one_workgroup(machine, source->thread, from));
  };
  const std::vector<Entry>& entries = account.journal.entries();
  return std::ranges::any_of(std::span{entries}.first(store),
                             [&](const Entry& entry) { return reads_from(entry, writer, reader); }) &&
         std::ranges::none_of(std::span{entries}.subspan(store),
                              [&](const Entry& entry) { return reads_from(entry, reader, writer); });
}

Finding explain_miss(Account& account) {
  const Entry& read = account.journal[account.final_entry()];
  const Rule rule = tell_reads(account);
  const ThreadId writer = read.missed ? account.journal[*read.missed].thread
                                      : ThreadId{static_cast<std::uint32_t>(account.fault.details[0])};
  std::string summary = load_name(account) + " may miss a store, and return stale data";
  if (read.miss != Miss::behind_old_value && is_reuse(account, writer, read.missed.value_or(account.final_entry()))) {
    summary = fmt::format("{} may come after a store that overwrites what it reads: the memory is reused too early",
                          load_name(account));
  } else if (rule == Rule::interleaving && read.source) {
    summary =
        fmt::format("nothing orders {} and a store that overwrites what it reads: the memory is reused too early, "
                    "or read too early",
                    load_name(account));
  }
  return account.finding(FindingKind::stale_read, summary, rule);
}
constexpr FaultKind load_misses_store{explain_miss, FaultKind::Sequel::goes_on_racing};
constexpr FaultKind load_of_old_copy{explain_miss, FaultKind::Sequel::goes_on_racing};

Finding explain_overtaken_load(Account& account) {
  return account.finding(FindingKind::stale_read, load_name(account) + " is still in flight when its memory is reused",
                         tell_reads(account));
}
constexpr FaultKind load_overtaken{explain_overtaken_load, FaultKind::Sequel::goes_on_racing};

// The user's own words say more.
constexpr FaultKind stale_value_fails_require{
    [](Account& account) { return explain_failed_require(account, *account.machine.next_op(account.fault.thread)); },
    FaultKind::Sequel::stops};

constexpr std::size_t longest_look = 256;

/// Whether the value keeps the thread in a loop that reads nothing else and has no effect.
bool only_tries_again(Machine& machine, ThreadId thread, const Op& load, std::uint64_t value) {
  std::vector<Position> rounds;
  Position at = machine.position(thread);
  for (std::size_t events = 0; events < longest_look; ++events, at = machine.programs.past(at, value)) {
    const Op* op = machine.programs.op_at(at);
    if (op == &load && only_reads(load, value)) {
      if (std::ranges::count(rounds, at) != 0) {
        return true;
      }
      rounds.push_back(at);
    } else if (op == nullptr || !is_fence(op->kind)) {
      break;
    }
  }
  return false;
}

/// Whether the thread forgets the value at once, and comes to the same load again with no effect on the way.
bool drops_it_and_repeats(Machine& machine, ThreadId thread, const Op& load, LoadResult result, std::uint64_t newer) {
  Position at = machine.position(thread);
  for (std::size_t events = 0; events < longest_look; ++events) {
    const Op* op = machine.programs.op_at(at);
    if (op == &load) {
      return !machine.bodies.scripted &&
             machine.programs.after(result.at, result.value) == machine.programs.after(result.at, newer);
    }
    if (op == nullptr || op->trouble != Trouble::none || (!is_fence(op->kind) && op->kind != EventKind::load)) {
      break;
    }
    at = machine.programs.past(at, op->reads() ? machine.value_for(thread, *op, 0) : 0);
  }
  return false;
}

/// As in the usual loop that updates a word: the compare-exchange fails if the value was stale.
bool is_checked_by(const Op* next, const Op& load, std::uint64_t value) {
  return next != nullptr && next->kind == EventKind::compare_exchange && next->cell == load.cell &&
         next->mask == load.mask && static_cast<std::uint64_t>(next->event.condition.operand) == value;
}

/// Whether the thread would write something else, or somewhere else, with the `other` value. It says yes if a loop
/// keeps it from finding out, and for a script, which cannot show what becomes of a value.
bool passes_value_on(Machine& machine, ThreadId thread, LoadResult load, std::uint64_t other) {
  std::array at{machine.programs.after(load.at, load.value), machine.programs.after(load.at, other)};
  for (std::size_t events = 0; events < longest_look && !machine.bodies.scripted; ++events) {
    const Op* op = machine.programs.op_at(at[0]);
    const Op* instead = machine.programs.op_at(at[1]);
    if (op == nullptr || instead == nullptr || op->kind == EventKind::fail) {
      return false;
    }
    if (op != instead) {
      return op->kind == instead->kind && op->event.site == instead->event.site;
    }
    const std::uint64_t value = op->reads() && op->trouble == Trouble::none ? machine.value_for(thread, *op, 0) : 0;
    at = {machine.programs.past(at[0], value), machine.programs.past(at[1], value)};
  }
  return true;
}

/// The first write to the access's bytes that another thread has issued and that it does not see, or that the thread
/// is about to do without ever being pending. `counts(ThreadId)` says whose.
template <class Counts>
std::optional<PendingWrite> missed_write(const Machine& machine, ThreadId thread, const Op& access, Counts counts) {
  std::optional<PendingWrite> missed;
  machine.for_each_pending(access.lies_in, [&](const PendingWrite& write) {
    if (!missed && write.thread != thread && write.op.overlaps(access) && counts(write.thread) &&
        (write.dirty == nullptr || machine.is_host(thread) ||
         !machine.caches.sees(machine.waves.wave_of(thread), *write.dirty))) {
      missed.emplace(write);
    }
  });
  for (ThreadId other; !missed && other.value < machine.thread_count().value; ++other.value) {
    const Op* next = machine.next_op(other);
    if (other != thread && next != nullptr && is_locked(next->kind) && next->overlaps(access) && counts(other) &&
        !only_reads(*next, machine.value_for(other, *next, 0))) {
      missed.emplace(PendingWrite{other, *next});
    }
  }
  return missed;
}

/// An x86 load is as good as an atomic one, and so is any load of memory that no cache holds. It may look at a flag
/// that is being written. But the host must see a kernel that has completed.
bool may_look_at_a_flag(const Machine& machine, ThreadId thread, const Op& load,
                        const std::optional<PendingWrite>& missed) {
  if (!machine.is_host(thread)) {
    return !is_cached_in_l1(load.region->coherence);
  }
  return !missed || machine.is_running(machine.waves.table.launch(machine.waves.wave_of(missed->thread)));
}

void judge_read(Machine& machine, ThreadId thread, const Op& op, LoadResult result) {
  const bool host = machine.is_host(thread);
  if (!op.in(RegionKind::buffer)) {
    return;
  }
  const bool is_cached = is_cached_in_l1(op.region->coherence);
  if (!host && op.event.scope < Scope::agent && !is_cached) {
    machine.faults.assume(uncached_l1_assumption);
  }
  if (op.kind == EventKind::wait) {
    return;
  }
  const bool is_ordinary = op.kind == EventKind::load && op.event.scope == Scope::single_thread;
  const std::optional<PendingWrite> missed = missed_write(machine, thread, op, [&](ThreadId writer) {
    if (host) {
      return is_ordinary && !machine.is_host(writer);
    }
    return are_in_one_workgroup(machine, thread, writer) ? is_ordinary && !result.fenced
                                                         : is_ordinary || (is_cached && op.event.scope < Scope::agent);
  });
  const bool overtaken = is_ordinary && result.overtaken;
  if ((!overtaken && !result.outdated && !missed) || only_tries_again(machine, thread, op, result.value)) {
    return;
  }
  const Op* next = machine.next_op(thread);
  std::uint64_t newer =
      missed ? op.value_in(missed->op.applied_to(result.value << op.shift())) : machine.value_for(thread, op, 0);
  newer ^= newer == result.value ? 1U : 0U;
  if (op.kind == EventKind::load &&
      (is_checked_by(next, op, result.value) || drops_it_and_repeats(machine, thread, op, result, newer))) {
    return;
  }
  const bool fails = next != nullptr && next->kind == EventKind::fail && next->trouble == Trouble::none;
  // A wide scope on the load, or on the store that the host looks at, says that the two are meant to race.
  const bool is_declared = (host && missed ? missed->op : op).event.scope >= (host ? Scope::system : Scope::agent);
  if (!fails && !overtaken &&
      (is_declared ||
       (may_look_at_a_flag(machine, thread, op, missed) && !passes_value_on(machine, thread, result, newer)))) {
    machine.faults.assume(
        fmt::format("it does no harm if the load at {} returns an older value", to_string(op.event.site)));
    return;
  }
  const FaultKind* kind = overtaken ? &load_overtaken : result.outdated ? &load_of_old_copy : &load_misses_store;
  machine.faults.raise({.kind = fails ? &stale_value_fails_require : kind,
                        .thread = thread,
                        .op = &op,
                        .other = kind == &load_misses_store ? &missed->op : nullptr,
                        .details = {missed ? missed->thread.value : thread.value}});
}

/// No load returns stale data here, and the search tries both orders.
void note_racing_store(Machine& machine, ThreadId thread, const Writes& writes) {
  const Op* store = machine.is_host(thread) ? nullptr : writes.ops.front();
  if (store == nullptr || !store->in(RegionKind::buffer) || store->kind != EventKind::store ||
      store->event.scope != Scope::single_thread) {
    return;
  }
  if (const auto other = missed_write(machine, thread, *store, [](ThreadId) { return true; });
      other && other->op.bits != store->bits) {
    const auto [first, second] =
        std::minmax<std::string>({to_string(store->event.site), to_string(other->op.event.site)});
    machine.faults.assume(fmt::format("the stores at {} and {}, which race, may land in either order", first, second));
  }
}

} // namespace

void monitor_stale_reads(Machine& machine) {
  if (machine.has_kernels) {
    machine.observers.on_load.add(
        [&machine](ThreadId thread, const Op& op, LoadResult result) { judge_read(machine, thread, op, result); });
    machine.observers.on_issue.add(
        [&machine](ThreadId thread, const Writes& writes) { note_racing_store(machine, thread, writes); });
  }
}

} // namespace aqlsim::sim

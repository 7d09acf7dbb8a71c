#include "monitors/kernarg_faults.hpp"

#include "explain/late_stores.hpp"

#include <fmt/core.h>

namespace aqlsim::sim {
namespace {

std::string kernargs_name(const Account& account) {
  return fmt::format("the kernel arguments of {} ({})", account.packet(), account.describe(account.fault.range.begin));
}

/// The instruction that last stored to the same bytes before this one.
std::optional<EntryIndex> store_replaced_by(const Account& account, EntryIndex store) {
  const Journal& journal = account.journal;
  return account.last([&](const Entry& entry) {
    return &entry < &journal[store] && entry.is_instruction() && entry.ops.front()->writes() &&
           std::ranges::any_of(
               entry.ops,
               [&](const Op* op) {
                 return account.fault.range.overlaps(op->range()) &&
                        std::ranges::any_of(journal[store].ops, [op](const Op* later) { return later->overlaps(*op); });
               });
  });
}

bool takes_from(const Entry& entry, Range range) {
  Packet packet;
  packet.words = entry.words;
  const Address start = kernarg_address_of(packet);
  return entry.step.action == Action::fetch && range.overlaps({start, start + Bytes{1}});
}

/// Tells the store, and says whether it is a reuse, a late first write, or may be either.
std::string tell_store_after_header(Account& account, EntryIndex store) {
  const Fault& fault = account.fault;
  const std::optional<EntryIndex> replaced = store_replaced_by(account, store);
  if (!replaced) {
    return " are written only after it is published";
  }
  account.tell(replaced);
  const std::optional<EntryIndex> earlier_dispatch = account.last([&](const Entry& entry) {
    return takes_from(entry, fault.range) && (entry.id != fault.id || entry.step.agent != fault.queue.value);
  });
  return earlier_dispatch > replaced
             ? " are stored to after it is published: they are written too late, or reused too early"
             : " are reused too early";
}

/// The store is pending at the fetch, or comes after it.
Finding explain_kernarg_store(Account& account) {
  const Fault& fault = account.fault;
  const bool slot_returned = account.machine.memory.ring(fault.queue).read_index() > fault.id;
  const std::optional<EntryIndex> header = slot_returned ? std::nullopt : account.publication(fault.queue, fault.id);
  LateStores late = *late_stores(account, fault.thread, fault.range);
  account.tell(account.last_step(Action::fetch, fault.queue, fault.id));
  account.tell_with_issue(header);
  const bool is_previous_kernel =
      !account.machine.is_host(fault.thread) && fault.id >= account.machine.processor(fault.queue).next();
  if (late.precedes(account.journal, header) || is_previous_kernel ||
      account.journal[account.final_entry()].step.action == Action::launch) {
    tell_late(account, late, true);
    return account.finding(FindingKind::stale_kernarg,
                           fmt::format("the processor took {} before a store to its kernel arguments ({}) had landed",
                                       account.packet(), account.describe(fault.range.begin)),
                           account.machine.is_host(fault.thread) ? why_late(account, late, header) : Rule::dirty_l2);
  }
  const std::string what = tell_store_after_header(account, *late.first);
  tell_late(account, late, false);
  if (slot_returned) {
    account.tell(account.last_step(Action::advance_read_index, fault.queue, fault.id),
                 ", which says nothing of its kernel");
  }
  return account.finding(FindingKind::stale_kernarg,
                         kernargs_name(account) + (slot_returned ? " are reused too early" : what) +
                             ", before it has completed",
                         slot_returned ? Rule::early_slot_release : Rule::kernarg_ownership);
}

std::optional<EntryIndex> header_store(const Account& account) {
  const WordId slot = account.machine.memory.ring(account.fault.queue).slot(account.fault.id);
  return account.last([slot](const Entry& entry) {
    return entry.is_instruction() && entry.ops.front()->writes() && (entry.bytes_of(slot) & 1U) != 0;
  });
}

Finding explain_replaced_after_publishing(Account& account) {
  const std::string what = tell_store_after_header(account, account.final_entry());
  account.tell(header_store(account));
  account.tell(account.final_entry());
  return account.finding(FindingKind::stale_kernarg,
                         kernargs_name(account) + what + ", before the processor has taken it",
                         Rule::kernarg_ownership);
}

Finding explain_published_too_soon(Account& account) {
  const Fault& fault = account.fault;
  const LateStores late = *late_stores(account, fault.thread, fault.range);
  const std::optional<EntryIndex> handed_over = account.last(
      [&](const Entry& entry) { return entry.lands && entry.thread == fault.thread && entry.issue > late.first; });
  tell_late(account, late, true);
  account.tell_with_issue(handed_over);
  account.tell(account.final_entry());
  if (handed_over) {
    return account.finding(
        FindingKind::stale_kernarg,
        fmt::format("{} is published before another thread's store to its kernel arguments ({}) had landed",
                    account.packet(), account.describe(fault.range.begin)),
        fault.op->data_path ? Rule::host_data_path : Rule::weak_stores);
  }
  account.tell(account.last([&](const Entry& entry) {
    return entry.is_instruction() && entry.thread != fault.thread && entry.ops.front()->writes() &&
           std::ranges::any_of(entry.ops, [&](const Op* op) { return op->overlaps(*fault.op); });
  }));
  return account.finding(FindingKind::stale_kernarg,
                         kernargs_name(account) +
                             " are reused too early by another thread, before the processor has taken it",
                         Rule::kernarg_ownership);
}

/// `details[0]` is a word that was written twice.
Finding explain_replaced_before_publishing(Account& account) {
  constexpr std::size_t most_stores = 6;
  const Fault& fault = account.fault;
  const Address word{fault.details[0]};
  const std::vector<EntryIndex> writes = account.journal.writes_to({word, word + Bytes{8}});
  for (const EntryIndex write : std::span{writes}.last(std::min(writes.size(), most_stores))) {
    account.tell(account.journal.issue_of(write));
  }
  account.tell(account.last([&](const Entry& entry) {
    return takes_from(entry, {Address{fault.details[1]}, fault.range.end}) &&
           (entry.id != fault.id || entry.step.agent != fault.queue.value);
  }));
  account.tell(account.last_step(Action::fetch, fault.queue, fault.id));
  return account.finding(FindingKind::stale_kernarg,
                         fmt::format("{} are reused too early: {} was written twice with no dispatch between, and two "
                                     "dispatches get one value",
                                     kernargs_name(account), account.describe(word)),
                         Rule::kernarg_ownership);
}

Finding explain_unwritten_argument(Account& account) {
  account.tell(account.last_step(Action::launch, account.fault.queue, account.fault.id));
  account.tell(account.final_entry());
  return account.finding(FindingKind::stale_kernarg,
                         fmt::format("{} reads a kernel argument ({}) that has not been written", account.packet(),
                                     account.describe(account.fault.op->event.address)),
                         Rule::kernarg_ownership);
}

Finding explain_unwritten(Account& account) {
  const Fault& fault = account.fault;
  const Region* buffer = account.machine.memory.regions.find(fault.range.begin);
  account.tell(account.last([&](const Entry& entry) {
    return entry.is_instruction() && entry.ops.front()->writes() && entry.ops.front()->region == buffer;
  }),
               ", which is elsewhere");
  account.tell_with_issue(account.publication(fault.queue, fault.id));
  account.tell(account.last_step(Action::launch, fault.queue, fault.id));
  for (ThreadId thread; thread.value < account.machine.thread_count().value; ++thread.value) {
    if (const std::optional<LateStores> late = late_stores(account, thread, fault.range)) {
      tell_late(account, *late, false);
    }
  }
  return account.finding(FindingKind::stale_kernarg,
                         kernargs_name(account) + " have not been written when it is launched",
                         Rule::kernarg_ownership);
}

/// `details[0]` is where a dispatch found nothing new.
Finding explain_never_taken(Account& account) {
  const Address shared{account.fault.details[0]};
  const auto last_store_to = [&account](Range range) {
    return account.last([range](const Entry& entry) {
      return entry.is_instruction() && entry.ops.front()->writes() &&
             std::ranges::any_of(entry.ops, [range](const Op* op) { return range.overlaps(op->range()); });
    });
  };
  account.tell(last_store_to(account.fault.range), ", which no dispatch ever takes");
  account.tell(last_store_to({shared, shared + Bytes{8}}));
  account.tell(account.last([shared](const Entry& entry) { return takes_from(entry, {shared, shared + Bytes{8}}); }));
  return account.finding(
      FindingKind::stale_kernarg,
      fmt::format("no dispatch gets the kernel arguments at {}, while one finds none of its own at {}",
                  account.describe(account.fault.range.begin), account.describe(shared)),
      Rule::kernarg_ownership);
}

Finding explain_kernargs_outside(Account& account) {
  account.tell_with_issue(account.publication(account.fault.queue, account.fault.id));
  account.tell(account.final_entry());
  return account.finding(FindingKind::bad_address, kernargs_name(account) + " do not fit in their buffer",
                         Rule::valid_packet);
}

} // namespace

const FaultKind store_to_owned_kernargs{explain_kernarg_store};
const FaultKind replaced_after_publishing{explain_replaced_after_publishing};
const FaultKind published_over_pending_store{explain_published_too_soon};
const FaultKind replaced_before_publishing{explain_replaced_before_publishing};
const FaultKind unwritten_kernargs{explain_unwritten};
const FaultKind unwritten_argument{explain_unwritten_argument};
const FaultKind never_taken{explain_never_taken};
const FaultKind kernargs_outside{explain_kernargs_outside, FaultKind::Sequel::stops};

} // namespace aqlsim::sim

#include "explain/late_stores.hpp"

namespace aqlsim::sim {

std::optional<LateStores> late_stores(const Account& account, ThreadId thread, Range bytes) {
  LateStores late{thread};
  account.machine.for_each_pending(
      {RegionKind::ring, RegionKind::buffer, RegionKind::signal}, [&](const PendingWrite& write) {
        if (write.thread == thread && bytes.overlaps(write.op.range())) {
          late.first = late.first ? late.first : account.journal.issue_of(thread, write.op);
          late.ops.push_back(&write.op);
        }
      });
  for (const Op* op : account.journal.upcoming(thread)) {
    if (op->kind == EventKind::wait) {
      break;
    }
    if (op->writes() && bytes.overlaps(op->range())) {
      late.ops.push_back(op);
    }
  }
  // A locked operation is never pending.
  if (const Op* op = account.fault.op;
      op != nullptr && account.fault.thread == thread && is_locked(op->kind) && std::ranges::count(late.ops, op) == 0) {
    late.first = account.journal.issue_of(thread, *op);
    late.ops.insert(late.ops.begin(), op);
  }
  return late.ops.empty() ? std::nullopt : std::optional{late};
}

void tell_late(Account& account, const LateStores& late, bool is_held_up, const std::string& remark) {
  const RegionMap& regions = account.machine.memory.regions;
  Cause cause{thread_name(account.machine, late.thread), describe_instruction(regions, late.ops),
              to_string(late.ops.front()->event.site)};
  if (!late.first) {
    cause.action = "only then " + cause.action;
    account.add(cause);
    return;
  }
  if (const Entry& issue = account.journal[*late.first]; is_held_up && issue.ops.front() != late.ops.front()) {
    cause.action = describe_instruction(regions, issue.ops) + ", and only part of that lands";
  } else if (is_held_up) {
    cause.action += !account.machine.is_host(late.thread) ? ", still in flight"
                    : late.ops.front()->data_path         ? ", still on the way to the GPU"
                                                          : ", still in its buffer";
  }
  cause.action += remark;
  account.tell_as(*late.first, cause);
}

Rule why_late(const Account& account, const LateStores& late, std::optional<EntryIndex> header) {
  Machine& machine = account.machine;
  if (!late.precedes(account.journal, header)) {
    return account.fault.id > machine.processor(account.fault.queue).next() ? Rule::prefetch
           : machine.processor_model == Processor::hsa                      ? Rule::early_fetch
                                                                            : Rule::bounded_fetch;
  }
  if (!machine.is_host(late.thread)) {
    return Rule::unordered_wave_stores;
  }
  if (*late.first == account.journal.issue_of(*header)) {
    return Rule::wide_store_pieces;
  }
  const Op& op = *late.ops.front();
  const Entry& landing = account.journal[*header];
  if (op.data_path && op.data_path != landing.ops.front()->data_path) {
    return Rule::host_data_path;
  }
  return landing.thread == late.thread || op.order == StoreOrder::weak ? Rule::weak_stores : Rule::interleaving;
}

} // namespace aqlsim::sim

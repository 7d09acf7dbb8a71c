// Events that a thread cannot go past: a failed `require`, and an access outside the scenario.
#include "explain/reads.hpp"

namespace aqlsim::sim {
namespace {

constexpr FaultKind failed_require{[](Account& account) { return explain_failed_require(account, *account.fault.op); },
                                   FaultKind::Sequel::stops};

Finding explain_bad_address(Account& account) {
  account.tell(account.final_entry());
  return account.finding(FindingKind::bad_address, "an access lies outside the scenario's queues, buffers and signals",
                         std::nullopt);
}
constexpr FaultKind access_outside{explain_bad_address, FaultKind::Sequel::stops};

} // namespace

void monitor_failures(Machine& machine) {
  machine.observers.on_failure.add([&machine](ThreadId thread, const Op& op) {
    machine.faults.raise(
        {.kind = op.kind == EventKind::fail ? &failed_require : &access_outside, .thread = thread, .op = &op});
  });
}

} // namespace aqlsim::sim

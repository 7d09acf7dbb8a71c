// An id that has been reserved gets a packet. One that does not stops every packet that is submitted later.
#include "explain/account.hpp"

#include <fmt/core.h>

namespace aqlsim::sim {
namespace {

Finding explain_unpublished_id(Account& account) {
  const Fault& fault = account.fault;
  account.tell(account.reservation(fault.queue, fault.id), ", which reserves it");
  account.add(
      {queue_name(account.machine, fault.queue), fmt::format("will never get past packet {}", fault.id.value), ""});
  return account.finding(
      FindingKind::unpublished_id,
      fmt::format("the id of {} is reserved, and no packet is ever published for it", account.packet()),
      Rule::ids_in_order);
}
constexpr FaultKind id_never_published{explain_unpublished_id, FaultKind::Sequel::stops};

void judge_ids(Machine& machine) {
  for (const PacketProcessor& processor : machine.processors) {
    const Ring& ring = processor.ring();
    const PacketId reserved_until = std::max(ring.write_index(), PacketId{machine.memory.peek(ring.place.reserved)});
    if (reserved_until > processor.next()) {
      machine.faults.raise({&id_never_published, processor.queue, processor.next()});
    }
  }
}

} // namespace

void monitor_ids(Machine& machine) {
  if (machine.applies(Rule::ids_in_order)) {
    machine.observers.on_end.add([&machine] { judge_ids(machine); });
  }
}

} // namespace aqlsim::sim

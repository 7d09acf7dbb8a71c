// A slot is written whole, published, owned by the processor from its fetch, and returned by the reset of its header.
#include "explain/late_stores.hpp"

#include <fmt/core.h>

namespace aqlsim::sim {
namespace {

/// A fault's details.
enum SlotDetail : std::uint8_t { unwritten_bytes, spoiled_bytes };

ByteMask pending_bytes(const Machine& machine, WordId slot, const Op** first = nullptr) {
  ByteMask bytes = 0;
  const auto add = [&](WordId to, ByteMask stored, const Op& op) {
    if (to == slot && first != nullptr && bytes == 0) {
      *first = &op;
    }
    bytes |= to == slot ? stored : 0;
  };
  if (machine.has_kernels) {
    machine.for_each_pending({RegionKind::ring},
                             [&](const PendingWrite& write) { add(write.op.slot, write.op.slot_bytes, write.op); });
    return bytes;
  }
  // The same, from the buffers' summaries: this runs for every fetch of every state.
  for (ThreadId thread; thread.value < machine.threads.count().value; ++thread.value) {
    for (const Writes::ToSlot& stores : machine.host_memory.buffer(thread).writes.slots) {
      add(stores.slot, stores.bytes, *stores.first);
    }
  }
  return bytes;
}

/// Tells how the packet was published and taken, and draws it.
Packet tell_fetch(Account& account) {
  const Fault& fault = account.fault;
  Ring& ring = account.machine.memory.ring(fault.queue);
  const Packet packet = ring.packet_in(ring.slot(fault.id));
  const ByteMask stored = fault.op != nullptr && fault.op->writes() ? fault.op->slot_bytes : 0;
  account.picture = PacketPicture{fault.queue, fault.id, packet.words,
                                  fault.details[unwritten_bytes] | fault.details[spoiled_bytes] | stored |
                                      pending_bytes(account.machine, ring.slot(fault.id))};
  account.tell_with_issue(account.publication(fault.queue, fault.id));
  account.tell(account.last_step(Action::fetch, fault.queue, fault.id));
  return packet;
}

std::optional<Finding> explain_zero_header(Account& account, const Packet& packet) {
  if (packet.header().type() != PacketType::vendor || (packet.first_dword() >> 16U & 0xFFU) != 0) {
    return std::nullopt;
  }
  const bool stored = account.publication(account.fault.queue, account.fault.id).has_value();
  return account.finding(FindingKind::premature_publish,
                         fmt::format("the processor took {} while its header was zero, which is a vendor packet{}",
                                     account.packet(), stored ? "" : "; the ring's headers were never set to INVALID"),
                         Rule::valid_packet);
}

Finding explain_split(Account& account) {
  const Fault& fault = account.fault;
  const WordId slot = account.machine.memory.ring(fault.queue).slot(fault.id);
  const std::optional<EntryIndex> tail = account.last_step(Action::fetch_tail, fault.queue, fault.id);
  const std::array<std::uint64_t, 8>& old = account.journal[*tail].words;
  std::copy(old.begin() + 4, old.end(), account.picture->words.begin() + 4);
  account.tell(account.last([&](const Entry& entry) {
    return &entry < &account.journal[*tail] && entry.lands && entry.ops.front()->in(RegionKind::write_index);
  }));
  account.tell(tail, ", still those of the last lap");
  account.tell_with_issue(account.last(
      [&](const Entry& entry) { return entry.lands && (entry.bytes_of(slot) & fault.details[spoiled_bytes]) != 0; }));
  return account.finding(
      FindingKind::torn_packet,
      fmt::format("the processor read the second half of {} before it was written, and the first half after",
                  account.packet()),
      Rule::split_fetch);
}

/// Whether the stores are a later packet's, rather than the rest of this one.
bool belongs_to_next_lap(const Account& account, const LateStores& late, const Packet& packet) {
  const Fault& fault = account.fault;
  const std::optional<EntryIndex> reservation = account.last([&](const Entry& entry) {
    return entry.lands && entry.thread == late.thread && is_locked(entry.ops.front()->kind) &&
           entry.ops.front()->lies_in.meets({RegionKind::write_index, RegionKind::reserved}) &&
           entry.ops.front()->queue() == fault.queue;
  });
  ByteMask left_alone = meaningful_bytes(kind_of(packet)) & ~aql_format::header_bytes;
  for (const Op* op : late.ops) {
    left_alone &= ~op->slot_bytes;
  }
  const std::uint64_t next_lap = fault.id.value + account.machine.memory.ring(fault.queue).place.slots.value;
  const Entry* reserved = reservation ? &account.journal[*reservation] : nullptr;
  return left_alone == 0 ||
         (reserved != nullptr && locked_result(reserved->ops.front()->event, reserved->value) > next_lap);
}

/// The store came before the fetch and had not landed, or came after it.
Finding explain_late_store(Account& account) {
  const Fault& fault = account.fault;
  const Packet packet = tell_fetch(account);
  const std::optional<EntryIndex> header = account.publication(fault.queue, fault.id);
  const Address slot = account.machine.memory.ring(fault.queue).place.slot(fault.id);
  std::optional<LateStores> late;
  for (ThreadId other; other.value < account.machine.thread_count().value && !(late && late->first); ++other.value) {
    const auto found = late_stores(account, other, {slot, slot + packet_size});
    late = found && (found->first || !late) ? found : late;
  }
  const bool overtaken =
      late && late->precedes(account.journal, header) && account.journal[*header].thread == late->thread;
  const ByteMask spoiled = fault.details[spoiled_bytes];
  if (late && account.picture->stale != spoiled) {
    tell_late(account, *late, fault.op == nullptr && overtaken);
  }
  if (std::optional<Finding> zero = explain_zero_header(account, packet)) {
    return *zero;
  }
  if (spoiled != 0 && (account.picture->stale == spoiled || !overtaken)) {
    return explain_split(account);
  }
  if (late && fault.details[unwritten_bytes] == 0 && !overtaken && belongs_to_next_lap(account, *late, packet)) {
    account.picture.reset();
    return account.finding(
        FindingKind::slot_overwritten,
        fmt::format("the slot of {} is refilled before the processor has given it back", account.packet()),
        Rule::slot_ownership);
  }
  return account.finding(FindingKind::torn_packet,
                         fmt::format("the processor accepted the header of {} while {} of its bytes were {}",
                                     account.packet(), std::popcount(account.picture->stale),
                                     late ? "yet to land" : "left from the last lap"),
                         late ? why_late(account, *late, header) : Rule::valid_packet);
}
constexpr FaultKind incomplete_packet{explain_late_store};
constexpr FaultKind store_to_owned_slot{explain_late_store};

Finding explain_defect(Account& account) {
  const Packet packet = tell_fetch(account);
  if (std::optional<Finding> zero = explain_zero_header(account, packet)) {
    return *zero;
  }
  return account.finding(FindingKind::invalid_packet, fmt::format("{}: {}", account.packet(), name(*defect_of(packet))),
                         Rule::valid_packet);
}
constexpr FaultKind defective_packet{explain_defect, FaultKind::Sequel::stops};

Finding explain_read_back(Account& account) {
  tell_fetch(account);
  account.picture.reset();
  account.tell(account.final_entry());
  return account.finding(
      FindingKind::slot_used_after_publish,
      fmt::format("{} is read back from its slot, which may be refilled at any moment", account.packet()),
      Rule::slot_ownership);
}
constexpr FaultKind read_of_owned_slot{explain_read_back};

// No store is ever pending for a slot that the processor owns: either its issue or the fetch has raised a fault by
// then. So a landing needs no check.
class SlotMonitor {
public:
  explicit SlotMonitor(Machine& machine)
      : machine_(&machine), written_(machine.memory.words), spoiled_(machine.memory.words) {
    machine.memory.on_write_to(RegionKind::ring).add<&SlotMonitor::note_write>(this);
    machine.observers.on_fetch.add<&SlotMonitor::judge_fetch>(this);
    machine.observers.on_header_reset.add<&SlotMonitor::forget>(this);
    if (machine.applies(Rule::slot_ownership)) {
      machine.observers.on_issue.add<&SlotMonitor::judge_stores>(this);
      machine.observers.on_load.add<&SlotMonitor::judge_load>(this);
    }
  }

private:
  [[nodiscard]] SlotPhase phase(const Op& op) const { return machine_->processor(op.queue()).phase(op.slot); }

  void note_write(const Op& op, std::uint64_t) {
    written_.set(op.slot, written_[op.slot] | op.slot_bytes);
    if (machine_->processor_model == Processor::amd_split && phase(op) == SlotPhase::tail_read) {
      spoiled_.set(op.slot, spoiled_[op.slot] | (op.slot_bytes & aql_format::tail_bytes));
    }
  }

  void forget(WordId slot) {
    written_.set(slot, 0);
    spoiled_.set(slot, 0);
  }

  void judge_fetch(const TakenPacket& taken, WordId slot) {
    Fault fault{.queue = taken.queue, .id = taken.id};
    fault.details = {meaningful_bytes(kind_of(taken.packet)) & ~written_[slot], spoiled_[slot]};
    if ((pending_bytes(*machine_, slot, &fault.other) | fault.details[unwritten_bytes] |
         fault.details[spoiled_bytes]) != 0) {
      fault.kind = &incomplete_packet;
      machine_->faults.raise(fault);
    } else if (defect_of(taken.packet) && machine_->applies(Rule::valid_packet)) {
      fault.kind = &defective_packet;
      machine_->faults.raise(fault);
    }
  }

  void judge_stores(ThreadId thread, const Writes& writes) {
    for (const Writes::ToSlot& stores : writes.slots) {
      judge_access(store_to_owned_slot, thread, *stores.first);
    }
  }

  void judge_load(ThreadId thread, const Op& op, LoadResult result) {
    // The header may be polled, to see whether the slot is free.
    if (op.in(RegionKind::ring) && (op.slot_bytes & aql_format::header_bytes) == 0 && !stores_after(op, result.value)) {
      judge_access(read_of_owned_slot, thread, op);
    }
  }

  void judge_access(const FaultKind& kind, ThreadId thread, const Op& op) {
    if (phase(op) == SlotPhase::fetched) {
      machine_->faults.raise(
          {&kind, op.queue(), machine_->memory.ring(op.queue()).id_at(op.event.address), thread, &op});
    }
  }

  Machine* machine_;
  /// The bytes stored since the header was reset.
  CellNotes written_;
  /// The bytes stored after the first part of a split fetch had read them.
  CellNotes spoiled_;
};

} // namespace

void monitor_slots(Machine& machine) { machine.attach<SlotMonitor>(); }

} // namespace aqlsim::sim

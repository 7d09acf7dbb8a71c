// What host threads do.
#include "machine/machine.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim::sim {

void Machine::move_to(ThreadId thread, Position at) {
  set(threads_[thread.value].position, std::bit_cast<std::uint64_t>(at));
}

void Machine::set_buffer(ThreadId thread, BufferState state) {
  const WordId id = threads_[thread.value].position + 1;
  set(id, word(id) >> 32U << 32U | state.value);
}

bool Machine::stops_at(ThreadId thread, const Op& op) {
  const bool host = thread.value < threads_.size();
  const bool host_event = op.kind > EventKind::store && op.kind < EventKind::observe && !is_locked(op.kind);
  const char* why = op.trouble == Trouble::unmodelled ? op.why : nullptr;
  if (host ? op.kind >= EventKind::acquire : host_event) {
    why = host ? "a wavefront's operation in a host thread" : "an x86 operation in a wavefront";
  } else if (!host && is_access(op.kind) && op.trouble == Trouble::none && op.space != Space::buffer &&
             op.space != Space::signal) {
    why = "a wavefront's access to a queue";
  }
  if (why != nullptr) {
    throw Undecided(fmt::format("not modelled: {}, at {}", why, to_string(op.event.site)));
  }
  if (op.kind != EventKind::fail && op.trouble == Trouble::none) {
    return false;
  }
  log(Action::execute, thread.value);
  raise({.kind = op.kind == EventKind::fail ? Fault::Kind::assertion : Fault::Kind::bad_address,
         .thread = thread,
         .op = &op});
  return true;
}

// A store is issued as early as possible and lands as late as possible, which covers every other timing. What no
// other agent can notice or prevent needs no move of its own.
void Machine::run_ahead(ThreadId thread) {
  while (reductions_.lazy_drains && !fault_) {
    const Position at = position(thread);
    const Op* op = programs_.op_at(at);
    if (op == nullptr) {
      return;
    }
    if (StoreBuffers::enters_buffer(*op)) {
      issue(thread, buffers_.issue_all(buffer_state(thread), at.rest));
      continue;
    }
    if (op->trouble == Trouble::none) {
      // The read index only grows.
      const bool lasting = op->kind == EventKind::wait && op->space == Space::read_index &&
                           op->event.condition.comparison == Comparison::at_least &&
                           op->event.condition.mask == ~std::uint64_t{0} && op->event.width == 8;
      if (op->reads() && !(lasting && op->event.condition.holds(word(op->cell)))) {
        return;
      }
      if (op->kind == EventKind::mfence && buffer_state(thread) != BufferState{}) {
        return;
      }
    }
    execute(thread);
  }
}

bool Machine::drains_buffer(const Op& op) const {
  if (is_locked(op.kind)) {
    return applies(Rule::locked_drains);
  }
  if (op.kind == EventKind::mfence) {
    return applies(Rule::mfence_drains);
  }
  return op.reads() && (op.order == StoreOrder::uncached || !applies(Rule::store_buffering));
}

std::optional<ReadBack> Machine::read_back_of(const Op& op) const {
  if (op.data_path && op.reads() && applies(Rule::read_back)) {
    return ReadBack{*op.data_path, Stage::posted};
  }
  if (op.space == Space::hdp_flush && op.reads()) {
    return ReadBack{GpuId{op.object}, Stage::flushing};
  }
  return std::nullopt;
}

std::uint64_t Machine::forwarded(ThreadId thread, const Op& op) const {
  std::uint64_t value = word(op.cell);
  const StoreBuffer& own = buffer(thread);
  if ((own.cell_bits & op.cell_bit()) != 0 && op.space != Space::doorbell && op.space != Space::hdp_flush &&
      applies(Rule::store_forwarding)) {
    for (const Pending& store : own.stores) {
      value = store.op->cell == op.cell ? store.op->over(value) : value;
    }
  }
  return value;
}

bool Machine::can_execute(ThreadId thread) {
  const Op* op = next_op(thread);
  if (op == nullptr || op->trouble != Trouble::none) {
    return op != nullptr;
  }
  if (op->kind == EventKind::wait && !op->event.condition.holds(op->value_in(forwarded(thread, *op)))) {
    return false;
  }
  if (reductions_.lazy_drains) {
    return true;
  }
  BufferState own = buffer_state(thread);
  if (drains_buffer(*op)) {
    if (!buffers_.drained(own).stores.empty()) {
      return false;
    }
    own = buffers_.drained(own).after;
  }
  const std::optional<ReadBack> read = read_back_of(*op);
  for (ThreadId other; read && other.value < threads_.size(); ++other.value) {
    if (!buffers_.read_back(other == thread ? own : buffer_state(other), *read).stores.empty()) {
      return false;
    }
  }
  return true;
}

void Machine::execute(ThreadId thread) {
  const Position at = position(thread);
  const Op& op = *programs_.op_at(at);
  if ((op.trouble != Trouble::none || op.kind >= EventKind::fail) && stops_at(thread, op)) {
    return;
  }
  if (StoreBuffers::enters_buffer(op)) {
    issue(thread, buffers_.issue(buffer_state(thread), at.rest, 1));
    return;
  }
  if (drains_buffer(op) && buffer_state(thread) != BufferState{}) {
    land(thread, buffers_.drained(buffer_state(thread)));
  }
  if (op.reads()) {
    access(thread, op);
    return;
  }
  log(Action::execute, thread.value);
  if (op.kind == EventKind::observe && observing_) {
    scratch_ = observed(thread);
    scratch_.push_back(op.event.value);
    set(threads_[thread.value].position + 1,
        std::uint64_t{lists_.intern(scratch_)} << 32U | buffer_state(thread).value);
  }
  move_to(thread, programs_.after(at));
}

void Machine::access(ThreadId thread, const Op& op) {
  if (const std::optional<ReadBack> read = read_back_of(op)) {
    for (ThreadId other; other.value < threads_.size(); ++other.value) {
      land(other, buffers_.read_back(buffer_state(other), *read));
    }
  }
  const Position at = position(thread);
  const std::uint64_t value = op.value_in(forwarded(thread, op));
  if (op.kind == EventKind::wait && !op.event.condition.holds(value)) {
    return;
  }
  log(Action::execute, thread.value);
  const bool writes = is_locked(op.kind) && (op.kind != EventKind::compare_exchange ||
                                             value == static_cast<std::uint64_t>(op.event.condition.operand));
  if (writes) {
    check_slot(thread, op);
    check_kernargs(thread, op.range(), std::array{Pending{&op}});
    if (op.space != Space::doorbell || !applies(Rule::locked_doorbell)) {
      write_memory(thread, op, locked_result(op.event, value) << op.shift() & op.mask);
    }
  } else if (op.space == Space::ring && (op.slot_bytes & 0xFU) == 0 && phase(op.slot) == SlotPhase::fetched &&
             applies(Rule::slot_ownership)) {
    // The header may be polled, to see whether the slot is free.
    const QueueId queue{op.object};
    raise({Fault::Kind::read_of_owned_slot, queue, id_in_slot(queue, place_of(op.event.address).offset.value / 64),
           thread, &op});
  }
  move_to(thread, op.kind == EventKind::wait ? programs_.after(at) : programs_.after(at, value));
}

// No store is ever pending for a slot or for kernargs that the processor is using: either this or the processor's
// own check has stopped the run by then. So landing needs no check.
void Machine::issue(ThreadId thread, const Issue& issued) {
  for (std::uint32_t count = log_ != nullptr ? issued.instructions : 0; count > 0; --count) {
    log(Action::execute, thread.value);
  }
  set_buffer(thread, issued.after);
  move_to(thread, {issued.rest, position(thread).branch});
  const StoreBuffer& now = buffers_[issued.after];
  for (const StoreBuffer::SlotStores& slot : now.slots) {
    check_slot(thread, *slot.first);
  }
  check_kernargs(thread, now.in_buffers, now.stores);
  for (const Issue::Ring& ring : issued.rings) {
    check_ring(thread, *ring.doorbell, ring.write_index);
  }
}

void Machine::check_slot(ThreadId thread, const Op& op) {
  if (op.space == Space::ring && phase(op.slot) == SlotPhase::fetched && applies(Rule::slot_ownership)) {
    const QueueId queue{op.object};
    raise({Fault::Kind::store_to_owned_slot, queue, id_in_slot(queue, place_of(op.event.address).offset.value / 64),
           thread, &op});
  }
}

// Kernargs are the processor's from the fetch to completion.
void Machine::check_kernargs(ThreadId thread, Range stored, std::span<const Pending> stores) {
  const auto check = [&](QueueId queue, PacketId id, Range kernargs) {
    if (kernargs.overlaps(stored)) {
      const auto store =
          std::ranges::find_if(stores, [&](const Pending& one) { return kernargs.overlaps(one.op->range()); });
      if (store != stores.end()) {
        raise({Fault::Kind::kernarg_overwritten, queue, id, thread, store->op});
      }
    }
  };
  for (QueueId queue; stored.begin < stored.end && queue.value < queues_.size(); ++queue.value) {
    for (std::size_t position = 0; position < running_count(queue); ++position) {
      check(queue, running_packet(queue, position).id, running_packet(queue, position).kernargs);
    }
    for (PacketId id = next_packet(queue); id.value < word(queues_[queue.value].kernargs_until); ++id.value) {
      check(queue, id, phase(model_.slot(queue, id)) == SlotPhase::fetched ? kernargs_of(queue, id) : Range{});
    }
  }
}

// Judged by what the thread itself sees. A doorbell that merely overtakes the write index is a lost wake-up.
void Machine::check_ring(ThreadId thread, const Op& doorbell, const Op* own_write_index) {
  const QueueId queue{doorbell.object};
  const std::uint64_t in_memory = write_index(queue).value;
  const std::uint64_t seen = own_write_index != nullptr ? own_write_index->over(in_memory) : in_memory;
  if (doorbell.event.value + 1 > seen && applies(Rule::doorbell_protocol)) {
    raise({Fault::Kind::doorbell_too_far, queue, PacketId{seen}, thread, &doorbell});
  }
}

void Machine::land(ThreadId thread, const Landing& landing) {
  if (log_ != nullptr) {
    for (const std::uint32_t position : landing.steps) {
      log(Action::drain, thread.value, position);
    }
  }
  for (const Op* op : landing.stores) {
    write_memory(thread, *op, op->bits);
  }
  set_buffer(thread, landing.after);
}

void Machine::write_memory(ThreadId thread, const Op& op, std::uint64_t bits) {
  const std::uint64_t value = (word(op.cell) & ~op.mask) | bits;
  const std::uint64_t queue_bit = std::uint64_t{1} << op.object % 64;
  if (op.space == Space::ring) {
    set(op.slot + slot_word::written, word(op.slot + slot_word::written) | op.slot_bytes);
    if (phase(op.slot) == SlotPhase::tail_read) {
      set(op.slot + slot_word::spoiled, word(op.slot + slot_word::spoiled) | (op.slot_bytes & tail_bytes));
    }
    if (op.sets_type()) {
      landed_headers_.push_back(&op);
    }
  } else if (op.space == Space::doorbell) {
    // Only the highest value counts, so the last one is not kept.
    const QueueState& queue = queues_[op.object];
    set(queue.rung_until, std::max(word(queue.rung_until), value + 1));
    set(queue.awake, 1);
    unsettled_queues_ |= queue_bit;
    return;
  } else if (op.space == Space::write_index) {
    if (value < word(op.cell)) {
      raise({Fault::Kind::write_index_backwards, QueueId{op.object}, PacketId{word(op.cell)}, thread, &op});
    }
    unsettled_queues_ |= queue_bit;
  } else if (op.space == Space::hdp_flush) {
    for (ThreadId other; other.value < threads_.size() && applies(Rule::hdp_flush); ++other.value) {
      set_buffer(other, buffers_.flushing(buffer_state(other), GpuId{op.object}));
    }
    return;
  } else if (has_kernels_) {
    Caches changed = caches();
    changed.write_memory(op, bits);
    keep(changed);
  }
  set(op.cell, value);
}

} // namespace aqlsim::sim

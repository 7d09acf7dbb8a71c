// What packet processors do.
#include "machine/machine.hpp"

#include <algorithm>

namespace aqlsim::sim {
namespace {

constexpr unsigned satisfied_bits = 8;

LaunchId launch_in(std::uint64_t entry) { return LaunchId{static_cast<std::uint32_t>(entry >> satisfied_bits)}; }

bool is_model_signal(const Layout& layout, Signal signal) {
  const Place place = place_of(signal.handle);
  return place.space == Space::signal && place.index < layout.signals.size() && place.offset.value == 0;
}

bool names_only_model_signals(const Layout& layout, const Packet& packet) {
  const auto known = [&layout](const Dependency& entry) { return is_model_signal(layout, entry.signal); };
  return (packet.completion_signal().null() || is_model_signal(layout, packet.completion_signal())) &&
         (kind_of(packet) == PacketKind::kernel_dispatch || std::ranges::all_of(dependencies_of(packet).list(), known));
}

Range kernargs_in(const Layout& layout, const Packet& packet) {
  const Address address = packet.as<KernelDispatch>().kernarg_address;
  const Place place = place_of(address);
  if (!runs_kernel(kind_of(packet)) || place.space != Space::buffer || place.index >= layout.buffers.size()) {
    return {};
  }
  const BufferSpec& buffer = layout.buffers[place.index];
  const std::uint64_t block = buffer.kernarg_block.value;
  const Bytes end = block == 0 ? buffer.size : Bytes{(place.offset.value / block + 1) * block};
  return {address, model_address({Space::buffer, place.index, std::min(end, buffer.size)})};
}

} // namespace

PacketId Machine::id_in_slot(QueueId queue, std::uint64_t slot) const {
  return read_index(queue) + PacketCount{(slot - read_index(queue).value) & (queues_[queue.value].slots.value - 1)};
}

Packet Machine::packet_in(WordId slot) const {
  Packet packet;
  std::copy_n(model_.words.from(slot), packet.words.size(), packet.words.begin());
  return packet;
}

ByteMask Machine::pending_bytes(WordId slot) const {
  ByteMask bytes = 0;
  for (ThreadId thread; thread.value < threads_.size(); ++thread.value) {
    for (const StoreBuffer::SlotStores& stores : buffer(thread).slots) {
      bytes |= stores.slot == slot ? stores.bytes : 0;
    }
  }
  return bytes;
}

const Launch& Machine::running_packet(QueueId queue, std::size_t position) const {
  return launch(launch_in(running(queue)[position]));
}

std::optional<PacketId> Machine::left_behind(QueueId queue) const {
  std::optional<PacketId> first;
  for (std::uint64_t index = 0; const WordId slot : model_.touched_slots(queue)) {
    const PacketId id = id_in_slot(queue, index++);
    if (slot.value != 0 && (word(slot + slot_word::written) & 1U) != 0 && published(slot) && id >= next_packet(queue)) {
      first = std::min(first.value_or(id), id);
    }
  }
  return first;
}

// Fetching, sleeping and launching are each worst at the first moment at which they can happen, and nothing can take
// that chance away again. So the reduced search does them at once.
void Machine::settle() {
  for (const Op* header : landed_headers_) {
    const QueueId queue{header->object};
    unsettled_queues_ |= std::uint64_t{1} << queue.value;
    if (reductions_.eager_processor) {
      look_at(queue, id_in_slot(queue, place_of(header->event.address).offset.value / packet_size.value));
    }
  }
  landed_headers_.clear();
  for (; unsettled_queues_ != 0; unsettled_queues_ &= unsettled_queues_ - 1) {
    if (reductions_.eager_processor) {
      settle(QueueId{static_cast<std::uint32_t>(std::countr_zero(unsettled_queues_))});
    }
  }
}

void Machine::settle(QueueId queue) {
  const QueueState& state = queues_[queue.value];
  if (processor_ != Processor::hsa) {
    PacketId id = std::max(PacketId{word(state.examined)}, next_packet(queue));
    for (const PacketId covered = std::max(write_index(queue), rung_until(queue));
         id < covered && may_read(queue, id) && !fault_; ++id.value) {
      look_at(queue, id);
    }
    set(state.examined, id.value);
  }
  while (!fault_) {
    look_at(queue, next_packet(queue));
    if (can_sleep(queue)) {
      log(Action::sleep, queue.value);
      set(state.awake, 0);
    }
    // A packet's acquire acts on caches that other kernels share, so then its moment is a real choice.
    if (fault_ || has_kernels_ || !owes_progress(queue) || !can_launch(queue)) {
      return;
    }
    launch_next(queue);
  }
}

bool Machine::may_read(QueueId queue, PacketId id) const {
  const PacketId next = next_packet(queue);
  if (id < next || id.value - read_index(queue).value >= queues_[queue.value].slots.value ||
      (id != next && !applies(Rule::prefetch))) {
    return false;
  }
  if (processor_ == Processor::hsa) {
    return applies(Rule::early_fetch) || id < rung_until(queue);
  }
  return id < std::max(write_index(queue), rung_until(queue)) || !applies(Rule::bounded_fetch);
}

void Machine::look_at(QueueId queue, PacketId id) {
  if (!may_read(queue, id)) {
    return;
  }
  const WordId slot = model_.slot(queue, id);
  if (phase(slot) != SlotPhase::fetched && published(slot)) {
    fetch(queue, id);
  } else if (processor_ == Processor::amd_split) {
    const Step tail{Action::fetch_tail, queue.value, static_cast<std::uint32_t>(id.value - read_index(queue).value)};
    if (can_step_queue(tail)) {
      step_queue(tail);
    }
  }
}

// No copy is kept: from here to the reset of the header, any store to the slot is a fault.
void Machine::fetch(QueueId queue, PacketId id) {
  log(Action::fetch, queue.value, id.value - read_index(queue).value);
  const WordId slot = model_.slot(queue, id);
  const Packet packet = packet_in(slot);
  const ByteMask unwritten = meaningful_bytes(kind_of(packet)) & ~word(slot + slot_word::written);
  if ((unwritten | pending_bytes(slot) | word(slot + slot_word::spoiled)) != 0) {
    raise({Fault::Kind::incomplete_packet, queue, id});
  } else if (defect_of(packet) && applies(Rule::valid_packet)) {
    raise({Fault::Kind::defective_packet, queue, id});
  } else if (!names_only_model_signals(model_.layout, packet)) {
    raise({Fault::Kind::wild_address, queue, id});
  } else {
    claim_kernargs(queue, id, packet);
  }
  set(slot + slot_word::phase, static_cast<std::uint64_t>(SlotPhase::fetched));
}

void Machine::claim_kernargs(QueueId queue, PacketId id, const Packet& packet) {
  const Layout& layout = model_.layout;
  const Range kernargs = kernargs_in(layout, packet);
  if (kernargs.begin.value == 0) {
    return;
  }
  if (kernargs.begin >= kernargs.end) {
    raise({Fault::Kind::wild_address, queue, id});
  }
  for (ThreadId thread; thread.value < threads_.size(); ++thread.value) {
    for (const Pending& store : buffer(thread).stores) {
      if (kernargs.overlaps(store.op->range())) {
        raise({Fault::Kind::kernarg_pending, queue, id, thread, store.op});
      }
    }
  }
  set(queues_[queue.value].kernargs_until, std::max(word(queues_[queue.value].kernargs_until), id.value + 1));
  // The processor drops the first-level cache's kernargs itself.
  if (!fault_ && packet.header().acquire() != FenceScope::system &&
      place_of(packet.as<KernelDispatch>().kernel_object).space != Space::kernel &&
      is_cached_in_l2(layout, layout.buffers[place_of(kernargs.begin).index], layout.queues[queue.value].gpu)) {
    throw Undecided("not modelled: kernargs that the L2 cache may hold, with no system acquire; give the kernel a body "
                    "that loads them");
  }
}

Range Machine::kernargs_of(QueueId queue, PacketId id) {
  for (std::size_t position = 0; id < next_packet(queue) && position < running_count(queue); ++position) {
    if (running_packet(queue, position).id == id) {
      return running_packet(queue, position).kernargs;
    }
  }
  return kernargs_in(model_.layout, packet_in(model_.slot(queue, id)));
}

bool Machine::can_sleep(QueueId queue) {
  if (word(queues_[queue.value].awake) == 0 || !applies(Rule::sleep_on_invalid)) {
    return false;
  }
  const PacketId next = next_packet(queue);
  const bool slot_is_free = next.value - read_index(queue).value < queues_[queue.value].slots.value;
  return write_index(queue) <= next || (slot_is_free && !published(model_.slot(queue, next)));
}

bool Machine::owes_progress(QueueId queue) const {
  return word(queues_[queue.value].awake) != 0 &&
         (next_packet(queue) < rung_until(queue) || !applies(Rule::progress_to_doorbell));
}

bool Machine::next_is_fetched(QueueId queue) {
  const PacketId next = next_packet(queue);
  return next.value - read_index(queue).value < queues_[queue.value].slots.value &&
         phase(model_.slot(queue, next)) == SlotPhase::fetched;
}

bool Machine::can_launch(QueueId queue) {
  if (!next_is_fetched(queue)) {
    return false;
  }
  if (word(queues_[queue.value].running) == 0) {
    return true;
  }
  const Launch& last = running_packet(queue, running_count(queue) - 1);
  const bool held = is_barrier(kind_of(last.packet)) || !dependencies_met(queue, running_count(queue) - 1);
  const bool barrier_bit = packet_in(model_.slot(queue, next_packet(queue))).header().barrier();
  return !(held && applies(Rule::barrier_blocks)) && !(barrier_bit && applies(Rule::barrier_bit));
}

void Machine::launch_next(QueueId queue) {
  log(Action::launch, queue.value);
  const QueueState& state = queues_[queue.value];
  const PacketId id = next_packet(queue);
  const Packet packet = packet_in(model_.slot(queue, id));
  const Range kernargs = kernargs_in(model_.layout, packet);
  set(state.next, id.value + 1);
  const bool quiet =
      !has_kernels_ && packet.completion_signal().null() && kind_of(packet) == PacketKind::kernel_dispatch;
  if (quiet && kernargs.begin >= kernargs.end && reductions_.eager_processor) {
    log(Action::complete, queue.value, running_count(queue));
    return;
  }
  const LaunchId launched = record_launch({queue, id, packet, dependencies_of(packet), kernargs, quiet});
  scratch_ = running(queue);
  scratch_.push_back(std::uint64_t{launched.value} << satisfied_bits);
  set(state.running, lists_.intern(scratch_));
  if (has_kernels_ && !fault_) {
    start_kernel(launched);
  }
}

LaunchId Machine::record_launch(const Launch& launch) {
  scratch_.assign(launch.packet.words.begin(), launch.packet.words.end());
  scratch_.insert(scratch_.end(), {launch.queue.value, launch.id.value});
  const LaunchId id{launch_ids_.intern(scratch_)};
  if (id.value > launches_.size()) {
    launches_.push_back(launch);
  }
  return id;
}

// Each dependency is seen at a moment of its own, and stays satisfied. The index is the running packet's position
// times 8, plus the dependency's.
bool Machine::can_satisfy(QueueId queue, std::size_t dependency) const {
  const std::size_t position = dependency / satisfied_bits;
  if (position >= running_count(queue) || (running(queue)[position] >> dependency % satisfied_bits & 1U) != 0) {
    return false;
  }
  const std::span<const Dependency> list = running_packet(queue, position).dependencies.list();
  return dependency % satisfied_bits < list.size() && !can_complete(queue, position) &&
         list[dependency % satisfied_bits].condition.holds(
             model_.peek(list[dependency % satisfied_bits].signal.value()));
}

bool Machine::dependencies_met(QueueId queue, std::size_t position) const {
  const Dependencies& dependencies = running_packet(queue, position).dependencies;
  return std::popcount(static_cast<std::uint8_t>(running(queue)[position])) >=
         (dependencies.any ? 1 : dependencies.count);
}

bool Machine::can_complete(QueueId queue, std::size_t position) const {
  return dependencies_met(queue, position) && (!has_kernels_ || waves_finished(launch_in(running(queue)[position])));
}

void Machine::complete(QueueId queue, std::size_t position) {
  const LaunchId launched = launch_in(running(queue)[position]);
  if (has_kernels_) {
    finish_kernel(launched);
  }
  if (const Signal signal = launch(launched).packet.completion_signal(); !signal.null()) {
    const WordId cell = model_.cell_at(signal.value());
    set(cell, word(cell) + static_cast<std::uint64_t>(completion_step));
  }
  scratch_ = running(queue);
  scratch_.erase(scratch_.begin() + static_cast<std::ptrdiff_t>(position));
  set(queues_[queue.value].running, scratch_.empty() ? 0 : lists_.intern(scratch_));
}

bool Machine::oldest_is_running(QueueId queue) const {
  return std::ranges::any_of(running(queue),
                             [&](std::uint64_t entry) { return launch(launch_in(entry)).id == read_index(queue); });
}

void Machine::reset_header(QueueId queue) {
  log(Action::reset_header, queue.value);
  const WordId slot = model_.slot(queue, read_index(queue));
  set(slot, word(slot) >> 32U << 32U | reset_dword);
  set(slot + slot_word::written, 0);
  set(slot + slot_word::phase, static_cast<std::uint64_t>(SlotPhase::unread));
}

void Machine::advance_read_index(QueueId queue) {
  const QueueState& state = queues_[queue.value];
  if (word(state.reset) == 0) {
    reset_header(queue);
  }
  log(Action::advance_read_index, queue.value);
  const PacketId next_lap = read_index(queue) + PacketCount{state.slots.value};
  set(state.reset, 0);
  set(state.read_index, word(state.read_index) + 1);
  if (reductions_.eager_processor) {
    look_at(queue, next_lap);
  }
}

bool Machine::can_step_queue(Step step) {
  const QueueId queue{step.agent};
  const PacketId id = read_index(queue) + PacketCount{step.index};
  const bool is_reset = word(queues_[queue.value].reset) != 0;
  switch (step.action) {
  case Action::fetch_tail:
    return processor_ == Processor::amd_split && applies(Rule::split_fetch) && may_read(queue, id) &&
           phase(model_.slot(queue, id)) == SlotPhase::unread;
  case Action::fetch:
    return may_read(queue, id) && phase(model_.slot(queue, id)) != SlotPhase::fetched &&
           published(model_.slot(queue, id));
  case Action::sleep: return can_sleep(queue);
  case Action::launch: return can_launch(queue);
  case Action::reset_header:
    return !is_reset && read_index(queue) < next_packet(queue) &&
           (applies(Rule::early_slot_release) || !oldest_is_running(queue));
  case Action::advance_read_index: return is_reset;
  case Action::satisfy: return can_satisfy(queue, step.index);
  case Action::complete: return step.index < running_count(queue) && can_complete(queue, step.index);
  default: return false;
  }
}

void Machine::step_queue(Step step) {
  const QueueId queue{step.agent};
  const QueueState& state = queues_[queue.value];
  const PacketId id = read_index(queue) + PacketCount{step.index};
  unsettled_queues_ |= std::uint64_t{1} << queue.value;
  switch (step.action) {
  case Action::fetch: fetch(queue, id); return;
  case Action::launch: launch_next(queue); return;
  case Action::reset_header:
    reset_header(queue);
    set(state.reset, 1);
    return;
  case Action::advance_read_index: do { advance_read_index(queue);
    } while (step.index == all_left && !fault_ && read_index(queue) < next_packet(queue) && !oldest_is_running(queue));
    for (ThreadId thread; thread.value < threads_.size(); ++thread.value) {
      run_ahead(thread);
    }
    return;
  default: break;
  }
  log(step.action, step.agent, step.index);
  if (step.action == Action::fetch_tail) {
    set(model_.slot(queue, id) + slot_word::phase, static_cast<std::uint64_t>(SlotPhase::tail_read));
  } else if (step.action == Action::sleep) {
    set(state.awake, 0);
  } else if (step.action == Action::satisfy) {
    scratch_ = running(queue);
    scratch_[step.index / satisfied_bits] |= 1U << step.index % satisfied_bits;
    set(state.running, lists_.intern(scratch_));
  } else {
    complete(queue, step.index);
  }
}

} // namespace aqlsim::sim

#include "search/eager_processors.hpp"

#include "search/demand.hpp"

namespace aqlsim::sim {

EagerProcessors::EagerProcessors(Machine& machine) : machine_(&machine) {
  for (const PacketProcessor& processor : machine.processors) {
    examined_.push_back(machine.memory.words.add(processor.ring().first_id().value));
  }
  machine.memory.on_header_write.add([this](const Op& header) { landed_headers_.push_back(&header); });
  for (const RegionKind kind : {RegionKind::doorbell, RegionKind::write_index}) {
    machine.memory.on_write_to(kind).add([this](const Op& op, std::uint64_t) { unsettle(op.queue()); });
  }
}

void EagerProcessors::settle() {
  for (const Op* header : landed_headers_) {
    PacketProcessor& processor = machine_->processor(header->queue());
    unsettle(processor.queue);
    look_at(processor, processor.ring().id_at(header->event.address));
  }
  landed_headers_.clear();
  for (; unsettled_ != 0; unsettled_ &= unsettled_ - 1) {
    settle(machine_->processors[static_cast<std::size_t>(std::countr_zero(unsettled_))]);
  }
}

void EagerProcessors::settle(PacketProcessor& processor) {
  const Faults& faults = machine_->faults;
  if (processor.model != Processor::hsa) {
    Words& words = machine_->memory.words;
    const WordId examined = examined_[processor.queue.value];
    PacketId id = std::max(PacketId{words[examined]}, processor.next());
    for (const PacketId covered = processor.covered_until(); id < covered && processor.may_read(id) && !faults.halted();
         ++id.value) {
      look_at(processor, id);
    }
    words.set(examined, id.value);
  }
  while (!faults.halted()) {
    look_at(processor, processor.next());
    if (processor.can_sleep()) {
      processor.sleep();
    }
    // A packet's acquire acts on caches that other kernels share, so then its moment is a real choice.
    if (faults.halted() || machine_->has_kernels || !processor.owes_progress() || !processor.can_launch()) {
      return;
    }
    launch(processor);
  }
}

void EagerProcessors::look_at(PacketProcessor& processor, PacketId id) {
  if (processor.can_fetch(id)) {
    processor.fetch(id);
  } else if (processor.can_fetch_tail(id)) {
    processor.fetch_tail(id);
  }
}

// A quiet packet that owns nothing may as well be over.
void EagerProcessors::launch(PacketProcessor& processor) {
  const Packet packet = processor.next_packet();
  const Address kernargs = kernarg_address_of(packet);
  if (completes_quietly(*machine_, packet) &&
      (kernargs.value == 0 || machine_->memory.regions.find(kernargs, RegionKind::buffer) == nullptr)) {
    processor.launch_and_complete();
  } else {
    processor.launch();
  }
}

} // namespace aqlsim::sim

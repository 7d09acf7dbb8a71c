#include "search/demand.hpp"

#include <algorithm>

namespace aqlsim::sim {

void Demand::add_access(ThreadId thread, const Op& op) {
  accesses_.emplace_back(thread, &op);
  locked_write_ = locked_write_ || (is_locked(op.kind) && op.lies_in.meets({RegionKind::buffer, RegionKind::signal}));
  if (op.in(RegionKind::read_index)) {
    read_indices_ |= std::uint64_t{1} << op.object;
  } else if (op.in(RegionKind::ring)) {
    rings_ |= std::uint64_t{1} << op.object;
    contended_cells_ |= std::uint64_t{1} << op.slot.value % 64;
  }
}

void Demand::gather() {
  const Machine& machine = *machine_;
  accesses_.clear();
  contended_cells_ = read_indices_ = rings_ = 0;
  locked_write_ = false;
  std::uint64_t used_cells = 0;
  for (ThreadId thread, end{machine.thread_count().value}; thread < end; ++thread.value) {
    std::uint64_t cells = machine.is_host(thread) ? machine.host_memory.buffer(thread).cell_bits : 0;
    if (const Op* op = machine.next_op(thread); op != nullptr && op->reads() && op->trouble == Trouble::none) {
      add_access(thread, *op);
      cells |= op->cell_bit();
    }
    contended_cells_ |= used_cells & cells;
    used_cells |= cells;
  }
  if (!machine.has_kernels) {
    return;
  }
  for (const Dirty& dirty : machine.caches.state().dirty) {
    contended_cells_ |= dirty.op->cell_bit();
  }
  for (WaveId wave; wave.value < machine.waves.table.size(); ++wave.value) {
    for (const Issued& entry : machine.waves.table.window(wave)) {
      if (entry.is_in_flight()) {
        add_access(machine.waves.thread_of(wave), *entry.op);
        contended_cells_ |= entry.op->cell_bit();
      }
    }
  }
}

bool Demand::covers(const Op& write, ThreadId by) const {
  const Machine& machine = *machine_;
  for (const auto& [thread, op] : accesses_) {
    // A thread may read a slot too late even if the header is its own.
    if ((thread != by && op->cell == write.cell) || (write.sets_type() && op->slot == write.slot)) {
      return true;
    }
  }
  for (ThreadId other; other.value < machine.threads.count().value; ++other.value) {
    const StoreBuffer& theirs = machine.host_memory.buffer(other);
    if (other != by && (theirs.cell_bits & write.cell_bit()) != 0 &&
        std::ranges::any_of(theirs.stores, [&](const Pending& pending) { return pending.op->cell == write.cell; })) {
      return true;
    }
  }
  // A cache keeps whole words, and so can tell in which order two parts of one arrived.
  return machine.has_kernels && std::ranges::any_of(machine.caches.state().dirty, [&](const Dirty& dirty) {
           return dirty.op->cell == write.cell &&
                  (machine.waves.thread_of(dirty.wave) != by || dirty.op->mask != write.mask);
         });
}

} // namespace aqlsim::sim

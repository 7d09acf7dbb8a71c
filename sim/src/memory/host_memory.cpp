#include "memory/host_memory.hpp"

#include <algorithm>

namespace aqlsim::sim {
namespace {

bool has_write_combining_memory(const RegionMap& map) {
  return std::ranges::any_of(map.regions(), [](const Region& region) {
    return region.type == MemoryType::write_combining && region.kind != RegionKind::doorbell;
  });
}

} // namespace

HostMemory::HostMemory(AddressSpace& memory, ThreadWords& threads, Caches& caches, const EarlyCells& early_cells)
    : buffers(memory.rules), memory_(&memory), threads_(&threads), caches_(&caches),
      has_kernels_(!memory.layout.kernels.empty()),
      has_early_loads_(memory.rules(Rule::early_wc_load) && has_write_combining_memory(memory.regions)),
      early_cells_(early_cells), early_(memory, threads, has_early_loads_ ? early_cells : EarlyCells{}) {
  if (early_.keeps_any()) {
    memory.on_change.add<&HostMemory::keep_early_values>(this);
  }
}

void HostMemory::enqueue(ThreadId thread, const Issue& issued) {
  set_state(thread, issued.after);
  if (issued.has_lfence) {
    fence_loads(thread);
  } else if (early_.keeps_any()) {
    for (const Op* store : issued.writes.ops) {
      if (early_.keeps(store->cell)) {
        early_.note_store(thread, *store);
      }
    }
  }
}

bool HostMemory::can_land(ThreadId thread, std::size_t position) {
  if (position >= buffer(thread).stores.size()) {
    return false;
  }
  const std::vector<std::uint32_t>& steps = landing(thread, position).steps;
  return steps.size() == 1 && steps.front() == position;
}

void HostMemory::land(ThreadId thread, const Landing& landing) {
  on_landing(thread, landing);
  for (const Op* op : landing.stores) {
    write(*op, op->bits);
  }
  set_state(thread, landing.after);
}

void HostMemory::write(const Op& op, std::uint64_t bits) {
  if (has_kernels_ && op.in(RegionKind::buffer)) {
    caches_->write_memory(op, bits);
    caches_->keep();
  } else if (op.in(RegionKind::hdp_flush)) {
    flush_data_path(GpuId{op.object});
  } else {
    memory_->write(op, bits);
  }
}

void HostMemory::flush_data_path(GpuId gpu) {
  for (ThreadId thread; thread.value < threads_->count().value && memory_->rules(Rule::hdp_flush); ++thread.value) {
    set_state(thread, buffers.flushing(state(thread), gpu));
  }
}

void HostMemory::write_locked(const Op& op, std::uint64_t bits) {
  if (!op.in(RegionKind::doorbell) || !memory_->rules(Rule::locked_doorbell)) {
    write(op, bits);
  }
}

bool HostMemory::drains_buffer(const Op& op) const {
  if (is_locked(op.kind)) {
    return memory_->rules(Rule::locked_drains);
  }
  if (op.kind == EventKind::mfence) {
    return memory_->rules(Rule::mfence_drains);
  }
  return op.reads() && (op.order == StoreOrder::uncached || !memory_->rules(Rule::store_buffering));
}

// A read-back that passes earlier loads follows only the writes that had left a CPU before those loads. Nothing is
// known about another thread's, and the reader's own count if none was still buffered at one of those loads.
std::optional<ReadBack> HostMemory::read_back_of(ThreadId reader, const Op& op, ThreadId writer) const {
  if (op.in(RegionKind::hdp_flush) && op.reads()) {
    return ReadBack{GpuId{op.object}, Stage::flushing};
  }
  if (!op.data_path || !op.reads() || !memory_->rules(Rule::read_back)) {
    return std::nullopt;
  }
  const bool may_pass = op.type == MemoryType::write_combining && !is_locked(op.kind);
  if (may_pass && unfenced(reader) > (reader == writer ? Unfenced::load : Unfenced::nothing)) {
    return std::nullopt;
  }
  return ReadBack{*op.data_path, Stage::posted};
}

bool HostMemory::is_ready_for(ThreadId thread, const Op& op) {
  BufferState own = state(thread);
  if (drains_buffer(op)) {
    if (!buffers.drained(own).stores.empty()) {
      return false;
    }
    own = buffers.drained(own).after;
  }
  for (ThreadId other; other.value < threads_->count().value; ++other.value) {
    const std::optional<ReadBack> read = read_back_of(thread, op, other);
    if (read && !buffers.read_back(other == thread ? own : state(other), *read).stores.empty()) {
      return false;
    }
  }
  return true;
}

void HostMemory::prepare_for(ThreadId thread, const Op& op) {
  if (!is_drained(thread) && drains_buffer(op)) {
    land(thread, buffers.drained(state(thread)));
  }
  if (!op.data_path && !op.in(RegionKind::hdp_flush)) {
    return;
  }
  for (ThreadId other; other.value < threads_->count().value; ++other.value) {
    if (const std::optional<ReadBack> read = read_back_of(thread, op, other)) {
      land(other, buffers.read_back(state(other), *read));
    }
  }
}

std::uint64_t HostMemory::forward(const StoreBuffer& own, WordId cell, std::uint64_t word) const {
  if ((own.cell_bits >> cell.value % 64 & 1U) != 0 && memory_->rules(Rule::store_forwarding)) {
    for (const Pending& store : own.stores) {
      const bool is_register = store.op->lies_in.meets({RegionKind::doorbell, RegionKind::hdp_flush});
      word = store.op->cell == cell && !is_register ? store.op->over(word) : word;
    }
  }
  return word;
}

std::uint64_t HostMemory::word(ThreadId thread, WordId cell) const {
  return forward(buffer(thread), cell, memory_->words[cell]);
}

std::size_t HostMemory::age_of(ThreadId thread, const Op& op, std::uint64_t value) const {
  const std::vector<std::uint64_t> values = early_.values(thread, op, op.value_in(word(thread, op.cell)));
  return static_cast<std::size_t>(std::ranges::find(values, value) - values.begin());
}

void HostMemory::note_load(ThreadId thread, const Op& op, std::uint64_t value, bool held_device_stores) {
  if (!has_early_loads_) {
    return;
  }
  if (is_locked(op.kind)) {
    fence_loads(thread);
    return;
  }
  if (op.type == MemoryType::write_combining && unfenced(thread) != Unfenced::nothing) {
    early_cells_.insert(op.cell_address());
  }
  if (may_be_early(op)) {
    early_.note_load(thread, op, value, word(thread, op.cell));
  }
  const Unfenced now = held_device_stores ? Unfenced::load_before_device_stores_left : Unfenced::load;
  threads_->set(thread, ThreadField::unfenced_loads, static_cast<std::uint64_t>(std::max(now, unfenced(thread))));
}

void HostMemory::fence_loads(ThreadId thread) {
  if (has_early_loads_) {
    threads_->set(thread, ThreadField::unfenced_loads, static_cast<std::uint64_t>(Unfenced::nothing));
    early_.forget(thread);
  }
}

void HostMemory::keep_early_values(WordId cell, std::uint64_t next) {
  for (ThreadId thread; early_.keeps(cell) && thread.value < threads_->count().value; ++thread.value) {
    const bool running = threads_->get(thread, ThreadField::position) != 0;
    if (const std::uint64_t old = word(thread, cell); running && forward(buffer(thread), cell, next) != old) {
      early_.add(thread, cell, old);
    }
  }
}

void HostMemory::forget_old_buffers() {
  constexpr Bytes fits_in_cache{std::uint64_t{256} << 10U};
  if (buffers.footprint().value <= 4 * buffers_kept_.value + fits_in_cache.value) {
    return;
  }
  StoreBuffers kept{memory_->rules};
  for (ThreadId thread; thread.value < threads_->count().value; ++thread.value) {
    set_state(thread, kept.intern(buffer(thread).stores, buffer(thread).fenced));
  }
  buffers = std::move(kept);
  buffers_kept_ = buffers.footprint();
}

} // namespace aqlsim::sim

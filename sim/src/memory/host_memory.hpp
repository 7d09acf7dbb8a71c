// Memory as x86 threads see it: through their store buffers, and through the host data path of a GPU.
#pragma once

#include "memory/caches.hpp"
#include "memory/early_values.hpp"
#include "memory/store_buffer.hpp"

namespace aqlsim::sim {

class HostMemory {
public:
  HostMemory(AddressSpace& memory, ThreadWords& threads, Caches& caches, const EarlyCells& early_cells);

  [[nodiscard]] BufferState state(ThreadId thread) const {
    return BufferState{static_cast<std::uint32_t>(threads_->get(thread, ThreadField::store_buffer))};
  }
  [[nodiscard]] const StoreBuffer& buffer(ThreadId thread) const { return buffers[state(thread)]; }
  [[nodiscard]] bool is_drained(ThreadId thread) const { return state(thread) == BufferState{}; }

  void enqueue(ThreadId thread, const Issue& issued);
  /// The store at that position, after all that must land before it.
  const Landing& landing(ThreadId thread, std::size_t position) { return buffers.landing(state(thread), position); }
  /// Whether nothing must land before it.
  bool can_land(ThreadId thread, std::size_t position);
  void land(ThreadId thread, const Landing& landing);

  /// Whether the stores that the operation waits for have landed.
  bool is_ready_for(ThreadId thread, const Op& op);
  /// Lands them.
  void prepare_for(ThreadId thread, const Op& op);

  /// The cell, under the thread's own pending stores.
  [[nodiscard]] std::uint64_t word(ThreadId thread, WordId cell) const;
  /// How many values the load may return.
  [[nodiscard]] std::size_t choices(ThreadId thread, const Op& op) const {
    return may_be_early(op) ? early_.values(thread, op, op.value_in(word(thread, op.cell))).size() : 1;
  }
  /// Age 0 is the current one.
  [[nodiscard]] std::uint64_t value(ThreadId thread, const Op& op, std::size_t age = 0) const {
    const std::uint64_t current = op.value_in(word(thread, op.cell));
    return age == 0 ? current : early_.values(thread, op, current).at(age);
  }
  [[nodiscard]] std::size_t age_of(ThreadId thread, const Op& op, std::uint64_t value) const;
  /// `held_device_stores` is what the thread's buffer said before `prepare_for`.
  void note_load(ThreadId thread, const Op& op, std::uint64_t value, bool held_device_stores);
  /// The thread's later loads pass none of its earlier ones.
  void fence_loads(ThreadId thread);
  void write_locked(const Op& op, std::uint64_t bits);

  /// The cells that need early values, as far as the runs so far have shown.
  [[nodiscard]] const EarlyCells& early_cells() const { return early_cells_; }
  /// The search keeps every store buffer that it has seen, since it comes back to them. A driver that never goes
  /// back calls this after each step.
  void forget_old_buffers();
  [[nodiscard]] Bytes footprint() const { return Bytes{buffers.footprint().value + early_.footprint().value}; }

  StoreBuffers buffers;
  /// Before the stores land.
  Hook<ThreadId, const Landing&> on_landing;

private:
  /// What has happened since the thread's last load fence.
  enum class Unfenced : std::uint8_t { nothing, load, load_before_device_stores_left };

  [[nodiscard]] Unfenced unfenced(ThreadId thread) const {
    return static_cast<Unfenced>(threads_->get(thread, ThreadField::unfenced_loads));
  }
  [[nodiscard]] bool may_be_early(const Op& op) const {
    return early_.keeps_any() && !is_locked(op.kind) && early_.keeps(op.cell);
  }
  void set_state(ThreadId thread, BufferState to) { threads_->set(thread, ThreadField::store_buffer, to.value); }
  [[nodiscard]] std::uint64_t forward(const StoreBuffer& own, WordId cell, std::uint64_t word) const;
  [[nodiscard]] bool drains_buffer(const Op& op) const;
  [[nodiscard]] std::optional<ReadBack> read_back_of(ThreadId reader, const Op& op, ThreadId writer) const;
  void write(const Op& op, std::uint64_t bits);
  void flush_data_path(GpuId gpu);
  void keep_early_values(WordId cell, std::uint64_t next);

  AddressSpace* memory_;
  ThreadWords* threads_;
  Caches* caches_;
  /// Without kernels no GPU cache can matter.
  bool has_kernels_;
  bool has_early_loads_;
  EarlyCells early_cells_;
  EarlyValues early_;
  Bytes buffers_kept_;
};

} // namespace aqlsim::sim

// Who is about to look at what. A write that nobody is about to look at needs no move of its own, and happens when
// something needs it: any run can be rearranged so, without changing what anyone reads.
#pragma once

#include "agents/machine.hpp"

namespace aqlsim::sim {

class Demand {
public:
  explicit Demand(const Machine& machine) : machine_(&machine) {}

  /// For the machine's present state.
  void gather();

  /// Whether another thread is about to read the write's cell, or has a write to it pending.
  [[nodiscard]] bool covers(const Op& write, ThreadId by) const;
  /// A quick test that may say yes wrongly.
  [[nodiscard]] bool may_cover(std::uint64_t cell_bits) const { return (cell_bits & contended_cells_) != 0; }

  [[nodiscard]] bool reads_ring(QueueId queue) const { return (rings_ >> queue.value & 1U) != 0; }
  [[nodiscard]] bool reads_read_index(QueueId queue) const { return (read_indices_ >> queue.value & 1U) != 0; }
  /// Someone's next operation may change kernargs or a signal without ever being pending.
  [[nodiscard]] bool has_locked_write() const { return locked_write_; }

private:
  void add_access(ThreadId thread, const Op& op);

  const Machine* machine_;
  std::vector<std::pair<ThreadId, const Op*>> accesses_;
  std::uint64_t contended_cells_ = 0;
  /// A bit for each queue.
  std::uint64_t read_indices_ = 0;
  std::uint64_t rings_ = 0;
  bool locked_write_ = false;
};

/// Whether only the start of a later packet can show that this one has completed.
inline bool completes_quietly(const Machine& machine, const Packet& packet) {
  return !machine.has_kernels && packet.completion_signal().null() && kind_of(packet) == PacketKind::kernel_dispatch;
}

} // namespace aqlsim::sim

// One of ROCr's queues, from run to run.
#pragma once

#include "harness/memory_map.hpp"
#include "rocr/dry_run.hpp"
#include "rocr/probe_kernel.hpp"

namespace aqlsim::rocr {

struct GpuQueue {
  QueueId id;
  Queue queue;
  RingUse use;
  Probe probe;
  /// By packet id, modulo their number.
  std::span<LaunchReport> reports;
  /// What each slot holds before a run. Any mix of it and the scenario's packets is harmless.
  Packet stale;
  /// Completed by the probe that ends each run.
  Signal flushed;
  /// Of the current run.
  PacketId first;

  [[nodiscard]] PacketId read_index() const { return PacketId{NativePort::load(queue.read_index)}; }
  [[nodiscard]] PacketId write_index() const { return PacketId{NativePort::load(queue.write_index)}; }
  [[nodiscard]] bool drained() const { return read_index() >= write_index(); }
  [[nodiscard]] LaunchReport& report_of(PacketId packet) const { return reports[packet.value & (reports.size() - 1)]; }

  /// For a drained queue. The read index does not prove that kernels have finished; a later packet's completion does.
  void submit_flush() const;
  [[nodiscard]] bool flush_complete() const { return drained() && NativePort::load(flushed.value()) == 0; }

  // The rest is for after the flush.
  [[nodiscard]] PacketId flush_id() const { return PacketId{read_index().value - 1}; }
  [[nodiscard]] bool flush_reported_itself() const;
  /// Compares what each kernel of the run reported with what was written.
  [[nodiscard]] std::optional<Finding> judge(const MemoryMap& memory) const;
  void make_stale(PacketId from, PacketId end) const;
  void begin_next_run();
};

} // namespace aqlsim::rocr

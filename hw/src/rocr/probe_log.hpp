// The probe kernel on one GPU, and the reports that it leaves for each queue.
#pragma once

#include "rocr/probe_kernel.hpp"
#include "rocr/runtime.hpp"

namespace aqlsim::rocr {

class ProbeLog {
public:
  /// What the emulated GPU runs. It may be called before `load`, for ROCr's own kernels.
  void stand_in(const EmulatedLaunch& launch) const;

  Probe load(const Runtime& runtime, const GpuAgent& gpu);
  /// Room for the reports of at least `packets` successive packets of the queue. Call it after `load`.
  std::span<LaunchReport> add_queue(const Runtime& runtime, const GpuAgent& gpu, const hsa_queue_t* queue,
                                    PacketCount packets);

private:
  std::atomic<std::uint64_t> kernel_object_;
  QueueLog* table_ = nullptr;
  std::size_t queues_ = 0;
};

/// How many workgroups report themselves.
unsigned reported_workgroups(const KernelDispatch& dispatch);

/// A harmless dispatch with a tag that no probe has, in both halves.
KernelDispatch stale_probe(const Probe& probe);

} // namespace aqlsim::rocr

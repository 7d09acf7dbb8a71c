// A scenario's queues, memory and signals on one GPU.
#pragma once

#include "rocr/gpu_queue.hpp"
#include "rocr/probe_log.hpp"

namespace aqlsim::rocr {

/// What is settled before the GPU is touched.
struct Plan {
  /// The scenario's, with rings of a size that the GPU takes.
  Layout layout;
  RingHome rings = RingHome::host;
  DryRun dry_run;
  GpuId gpu;
};

class GpuResources {
public:
  /// Starts ROCr. Its queue errors and memory faults end `run`.
  GpuResources(const Plan& plan, const std::optional<EmulatorOptions>& emulator, DeviceRun& run);

  /// Gives buffers and signals their first values, and makes them and the stale slots visible to the GPU.
  void reset() const;

  [[nodiscard]] const Bindings& bindings() const { return bindings_; }
  [[nodiscard]] std::span<GpuQueue> queues() { return queues_; }

private:
  void add_queue(const QueueSpec& spec, const RingUse& use);
  void add_buffers();
  [[nodiscard]] Signal new_signal() const;
  void report_memory_faults();

  const Plan& plan_;
  DeviceRun& run_;
  ProbeLog log_;
  Runtime runtime_;
  const GpuAgent& gpu_;
  Bindings bindings_;
  std::vector<GpuQueue> queues_;
};

bool uses_device_memory(const Layout& layout);

} // namespace aqlsim::rocr

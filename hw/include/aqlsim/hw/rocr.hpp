// The backend on real ROCr queues. libhsa-runtime64 is loaded at run time, and only ever in a child process.
#pragma once

#include <aqlsim/hw/emulator.hpp>
#include <aqlsim/hw/supervisor.hpp>

#include <memory>

namespace aqlsim {

/// A GPU as ROCr offers it.
struct RocrGpu {
  /// Such as "gfx90a".
  std::string architecture;
  std::string product;
  SlotCount smallest_ring;
  /// The CPU can write to its memory: the whole of it is behind a large BAR.
  bool visible_memory = false;
  bool device_rings = false;
  bool hdp_flush = false;
  bool barrier_value = false;
  /// The probe kernel was built for it.
  bool probe = false;
};

struct RocrInfo {
  /// Its name ends in ROCr's version, which is not ROCm's own number.
  std::string library;
  bool emulated = false;
  /// At least one.
  std::vector<RocrGpu> gpus;
};

/// Throws Unavailable, with one helpful line, if there is no ROCr or no GPU.
RocrInfo query_rocr(const std::optional<EmulatorOptions>& emulator = {});

struct RocrOptions {
  /// Set it to run on the emulated driver.
  std::optional<EmulatorOptions> emulator;
  /// A position in RocrInfo::gpus. By default, the first GPU that the probe kernel was built for.
  std::optional<GpuId> gpu;
  /// Rings that stand still for a tenth of the patience are rung again, to tell a lost wake-up from a deadlock.
  Supervision supervision;
};

/// Throws Unavailable as `query_rocr` does, or if the GPU has no probe kernel.
std::unique_ptr<Backend> make_rocr_backend(const RocrOptions& options = {});

} // namespace aqlsim

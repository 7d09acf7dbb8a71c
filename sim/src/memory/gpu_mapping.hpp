// What each GPU's caches do with each kind of memory. The sources are LLVM's AMDGPUUsage ("Memory Model GFX90A" and
// "GFX942") and Linux's gmc_v9_0_get_coherence_flags.
#pragma once

#include <aqlsim/core/layout.hpp>

namespace aqlsim::sim {

/// Later GPUs have an L2 for each of their dies, and a kernel's workgroups may be on any of them.
constexpr bool has_one_l2(GpuSpec gpu) { return gpu.architecture == Architecture::gfx90a; }

/// On gfx90a, agent and system scope give the same instruction.
constexpr bool can_bypass_l2(GpuSpec gpu) { return gpu.architecture != Architecture::gfx90a; }

constexpr bool is_cached_in_l2(GpuSpec gpu, Coherence coherence, std::optional<GpuId> home) {
  if (coherence != Coherence::fine_grained) {
    return coherence == Coherence::coarse_grained;
  }
  // gfx90a's L2 writes its own fine-grained memory through and is probed, and does not cache anyone else's.
  if (gpu.architecture == Architecture::gfx90a) {
    return false;
  }
  return home || gpu.architecture == Architecture::gfx950 || gpu.link == HostLink::apu;
}

/// LLVM promises only that uncached memory bypasses the L2, so a verdict that rests on this names it.
constexpr bool is_cached_in_l1(Coherence coherence) { return coherence != Coherence::uncached; }
inline constexpr const char* uncached_l1_assumption = "uncached memory bypasses a GPU's L1 cache as well as its L2";

} // namespace aqlsim::sim

// One run of a scenario in ordinary memory, to see what it would hand a GPU.
#pragma once

#include <aqlsim/core/backend.hpp>

#include <bitset>
#include <set>

namespace aqlsim::rocr {

struct RingUse {
  PacketCount packets;
  /// Barrier-OR counts as barrier-AND, whose body it shares.
  std::set<PacketKind> kinds;
  /// Every dispatch has the grid of its id's probe.
  bool tagged_grids = true;
  /// The words that hold the probe's tag in the kernargs of every dispatch that brings its own.
  std::bitset<ProbeKernargs{}.size()> tagged_kernargs{~0ULL};
};

struct DryRun {
  std::vector<RingUse> rings;
  /// What is wrong with the first packet that a GPU could not safely take.
  std::optional<std::string> hazard;
  bool threads_finished = false;
};

/// `layout` is the scenario's, or one with other rings. Throws what a thread throws.
DryRun perform_dry_run(const Scenario& scenario, Layout layout, const RunOptions& options);

} // namespace aqlsim::rocr

// The random and PCT drivers.
#pragma once

#include "search/budget.hpp"
#include "search/depth_first.hpp"

namespace aqlsim::sim {

struct Sample {
  /// Of the failing run with the lowest number, so the number of jobs makes no difference.
  std::optional<Path> path;
  /// Why it stopped early.
  std::string reason;
  RunCount runs;
  PacketCount packets;
};

/// Every job must keep the same early values, so one run decides which.
EarlyCells early_cells_of_a_run(const ThreadBodies& bodies, const SearchOptions& machine);

/// Throws x86::Restart if the threads turn out to share more than `bodies` knew.
Sample sample(ThreadBodies& bodies, const SearchOptions& machine, const CheckOptions& options, Budget& budget);
/// The same with one job, which walks the search's own graph of the code, so that neither learns anything twice.
Sample sample_beside_search(ThreadBodies& bodies, const SearchOptions& machine, const CheckOptions& options,
                            Budget& budget);

} // namespace aqlsim::sim

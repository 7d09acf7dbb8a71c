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

Sample sample(const Cast& cast, const MachineOptions& machine, const CheckOptions& options, Budget& budget);

} // namespace aqlsim::sim

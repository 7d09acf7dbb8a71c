// The exhaustive driver.
#pragma once

#include "machine/machine.hpp"

namespace aqlsim::sim {

/// Moves from the start to a fault.
using Path = std::vector<Step>;

struct DepthFirst {
  /// At each state in which a run ends well.
  std::function<void()> on_end;
  /// Now and then, with the memory in use. It may throw, and returns whether to go on.
  std::function<bool(Bytes)> on_tick;
  /// If set, only paths of up to this many moves are tried.
  std::optional<std::size_t> depth;
  StateCount states;
  /// The most moves on one path so far.
  std::size_t deepest = 1;

  /// The first fault, in an order that depends only on the scenario.
  std::optional<Path> search(Machine& machine);
};

} // namespace aqlsim::sim

// The exhaustive driver.
#pragma once

#include "search/reduced_machine.hpp"

namespace aqlsim::sim {

/// Moves from the start.
using Path = std::vector<Step>;

struct DepthFirst {
  /// At each state in which a run ends well.
  std::function<void()> on_end;
  /// When a fault has halted a run. It returns whether the search stops there; without it, the search does.
  std::function<bool(const Fault&)> on_fault;
  /// Now and then, with the memory in use. It may throw, and returns whether to go on.
  std::function<bool(Bytes)> on_tick;
  /// If set, only paths of up to this many moves are tried.
  std::optional<std::size_t> depth;
  StateCount states;
  /// The most moves on one path so far.
  std::size_t deepest = 1;

  /// The path to the fault at which it stops, in an order that depends only on the scenario.
  std::optional<Path> search(ReducedMachine& machine);
  /// During a search: the moves so far, with the one that is being made.
  [[nodiscard]] Path path() const;

private:
  struct Frame {
    Words::Mark mark;
    std::size_t first_move;
    std::size_t next_move;
  };

  bool enter(ReducedMachine& machine);

  std::vector<Frame> frames_;
  std::vector<Move> moves_;
};

} // namespace aqlsim::sim

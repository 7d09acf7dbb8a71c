// The machine as the searching drivers see it: with its monitors, and with moves in place of steps.
#pragma once

#include "monitors/monitors.hpp"
#include "search/eager_processors.hpp"
#include "search/moves.hpp"
#include "search/symmetry.hpp"

namespace aqlsim::sim {

struct SearchOptions {
  MachineOptions machine;
  Reductions reductions;
  /// Off for a driver that follows one run at a time.
  bool probes = true;
  /// As for `run_ahead`.
  bool issues_atomics = true;
};

class ReducedMachine : public MonitoredMachine {
public:
  ReducedMachine(const ThreadBodies& of, const SearchOptions& options);

  /// Goes to the start, which may already be a fault. This and what follows may throw Undecided.
  void restart();
  bool list_moves(std::vector<Move>& moves) { return lister_.list(moves); }
  void make(Step move);

  void track() { memory.words.track(); }
  [[nodiscard]] Words::Mark mark() const { return memory.words.mark(); }
  void undo(const Words::Mark& to) {
    memory.words.undo(to);
    faults.clear();
  }
  [[nodiscard]] Fingerprint fingerprint() { return fingerprinter_(); }

  /// From now on, appends the single steps of each move, up to the one that halts the run.
  void log_to(const std::shared_ptr<std::vector<Step>>& log);

private:
  void advance_read_index(PacketProcessor& processor, bool to_the_end);
  void run_ahead_from(ThreadId first, ThreadCount end);

  Reductions reductions_;
  bool issues_atomics_;
  MoveLister lister_;
  Fingerprinter fingerprinter_;
  std::optional<EagerProcessors> eager_;
};

} // namespace aqlsim::sim

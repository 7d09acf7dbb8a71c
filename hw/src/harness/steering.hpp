// Chooses the timing of each run. A witness says where to look, and what has worked so far is tried again.
#pragma once

#include "harness/native_threads.hpp"

#include <aqlsim/core/backend.hpp>

#include <random>

namespace aqlsim {

/// How the software packet processor behaves in one run. The model allows all of it.
struct ProcessorPolicy {
  /// If false, it polls the ring.
  bool waits_for_doorbell = false;
  /// Delay the first fetch, or the release of slots, until the threads can go no further. Either fills the queue.
  bool starts_late = false;
  bool holds_slots = false;
  /// Prefetches the slot this far ahead before anything else.
  PacketCount look_ahead;
  /// From the threads' start to its own.
  Cycles delay;
  /// Between the halves of a split fetch.
  Cycles gap;
};

/// Who holds a cache line when a run starts.
enum class LineHome : std::uint8_t { caller, nobody, shared, thread };

struct LinePlacement {
  RegionOffset line;
  LineHome home = LineHome::caller;
  ThreadId thread;
};

/// The delays and placements of one run.
struct Perturbation {
  ProcessorPolicy policy;
  /// For each thread.
  std::vector<std::vector<Stall>> stalls;
  std::vector<LinePlacement> lines;
  /// Which of several places in memory the objects take, since a line's address decides how far it travels.
  std::uint32_t site = 0;
  /// Starts buffers in the middle of a line, because a write-combining buffer that is not full lingers.
  bool straddles = false;
};

class Steering {
public:
  /// `reach` is the longest that the device takes to notice a store. Keeps a reference to the layout.
  Steering(const Scenario& scenario, const RunOptions& options, Cycles reach);

  /// Between runs. Returns whether the perturbation changed, in which case call `pace`.
  bool advance(const NativeThreads& threads);
  [[nodiscard]] const Perturbation& perturbation() const { return perturbation_; }
  void pace(NativeThreads& threads, const Bindings& bindings) const;
  /// Before each run, once memory is reset.
  void place_lines(const Bindings& bindings) const;
  /// After each run that ended in a finding.
  void reward(FindingKind found);

private:
  struct Score {
    std::uint64_t hits = 0;
    std::uint64_t runs = 0;
  };

  Perturbation random_perturbation(const NativeThreads& threads);
  ProcessorPolicy random_policy();
  std::vector<Stall> random_stalls(ThreadId thread, Tick length);
  Perturbation vary(Perturbation base, const Perturbation& other);
  std::uint64_t below(std::uint64_t bound) { return random_() % bound; }
  bool one_in(std::uint64_t chances) { return below(chances) == 0; }
  Cycles some_time();

  const Layout* layout_;
  ThreadCount threads_;
  Cycles reach_;
  bool blind_;
  std::mt19937_64 random_;

  /// From the witness, if there is one.
  std::optional<FindingKind> sought_;
  std::vector<std::vector<Tick>> windows_;
  std::vector<LinePlacement> lines_;
  bool may_straddle_ = false;

  Perturbation perturbation_;
  Score round_;
  /// The first round is one plain run, which measures the threads' lengths.
  std::uint64_t round_length_ = 1;
  Perturbation best_;
  Score best_score_;
  bool trying_best_ = false;
};

} // namespace aqlsim

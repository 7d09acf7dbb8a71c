// Something that can run a scenario: the simulator, a CPU, a GPU, or a backend of the user's.
#pragma once

#include <aqlsim/core/scenario.hpp>
#include <aqlsim/core/witness.hpp>

#include <atomic>
#include <chrono>

namespace aqlsim {

struct RunOptions {
  Processor processor = Processor::hsa;
  /// How often a backend that samples repeats the scenario.
  RunCount runs{100'000};
  Seed seed{1};
  /// A run to steer towards, if the model found one.
  const Witness* steer_towards = nullptr;
  /// If set, a run that ends in any other finding does not count as observed.
  std::optional<FindingKind> only_finding;
  /// Only repeats the scenario, without stalls or cache-line placement: the baseline that steering is measured against.
  bool blind = false;
  std::chrono::milliseconds deadline{60'000};
  /// Lets a scenario hand a real GPU a malformed packet.
  bool allow_malformed = false;
  /// The model found the scenario clean, so none of its packets mixes with the one that the slot held before.
  bool known_clean = false;
  /// Set it, from any thread or a signal handler, to get a partial result soon.
  const std::atomic<bool>* cancel = nullptr;
};

struct RunResult {
  /// Only a finished search is clean: hardware that showed nothing is inconclusive.
  Verdict verdict = Verdict::inconclusive;
  /// The first one seen.
  std::optional<Finding> finding;
  std::optional<Witness> witness;
  /// Why it is inconclusive.
  std::string reason;
  /// How many of the runs ended in a finding.
  RunCount observed;
  RunCount runs;
  /// Packets that the processor took, in all runs.
  PacketCount packets;
  std::chrono::nanoseconds elapsed{};
  /// No real device took part, so nothing was confirmed on hardware.
  bool emulated = false;
  /// What a clean verdict takes for granted.
  std::vector<std::string> assumptions;
};

class Backend {
public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  /// What it runs on, for reports.
  [[nodiscard]] virtual std::string hardware() const { return name(); }

  /// Why this backend cannot run the scenario as asked, if it cannot.
  [[nodiscard]] virtual std::optional<std::string> refusal(const Scenario& scenario, const RunOptions& options) = 0;

  /// Creates the scenario's queues, signals and memory, and runs its threads on them.
  /// Throws Unavailable, with the refusal, if there is one.
  virtual RunResult run(const Scenario& scenario, const RunOptions& options) = 0;
};

} // namespace aqlsim

// Searches a scenario for ordering bugs. Nothing here ends the process, and a body changes none of its memory.
#pragma once

#include <aqlsim/core/backend.hpp>

#include <atomic>
#include <chrono>
#include <functional>

namespace aqlsim {

using StateCount = Strong<struct StateCountTag, std::uint64_t>;

/// Each of these keeps the verdict; they can be turned off in order to test just that.
struct Reductions {
  /// A store lands only when something could tell, and a thread's local steps run as one.
  bool lazy_drains = true;
  /// The processor fetches and sleeps at the earliest moment, which is the worst one.
  bool eager_processor = true;
  /// Threads of one group are interchangeable.
  bool symmetry = true;
  /// States that differ only in bytes that a thread never uses are one, and a loop that counts skips the rounds in
  /// which nothing new can happen.
  bool merge_values = true;
};
inline constexpr Reductions no_reductions{false, false, false, false};

enum class Strategy : std::uint8_t {
  exhaustive,
  random,
  /// Probabilistic concurrency testing: random priorities, with a few changes in each run.
  pct,
};
constexpr auto names_of(Strategy) { return name_list("exhaustive", "random", "pct"); }

/// Part `index` of `count`, from 0, of the runs of a random search.
struct Shard {
  std::uint32_t index = 0;
  std::uint32_t count = 1;
};

struct Progress {
  Processor processor{};
  StateCount states;
  RunCount runs;
  std::chrono::nanoseconds elapsed{};
};

struct CheckOptions {
  std::vector<Processor> processors{all_processors.begin(), all_processors.end()};
  Strategy strategy = Strategy::exhaustive;
  /// Of a random or PCT search, over all shards.
  RunCount runs{10'000};
  Seed seed{1};
  Shard shard;
  /// Threads of the search itself. The verdict does not depend on it.
  ThreadCount jobs{1};
  /// For each processor. A spent budget gives "inconclusive".
  std::chrono::milliseconds time_budget{60'000};
  Bytes memory_budget{std::uint64_t{900} << 20U};
  /// An exhaustive search goes on after a finding, and lists every distinct one.
  bool all_findings = false;
  Reductions reductions;
  /// Set it, from any thread or a signal handler, to get a partial result soon.
  const std::atomic<bool>* cancel = nullptr;
  /// Called a few times a second, by one thread at a time.
  std::function<void(const Progress&)> on_progress;
};

namespace limits {
inline constexpr ThreadCount jobs{256};
/// That one search lists.
inline constexpr std::size_t findings = 64;
/// In one run.
inline constexpr ThreadCount wavefronts{64};
inline constexpr std::uint32_t events_per_thread = 1U << 18U;
/// Of a loop that must be followed round by round, since its state does not repeat and no rounds can be skipped.
inline constexpr std::uint32_t spin_rounds = 20'000;
/// Of memory outside the scenario that threads share, in words of 8 bytes.
inline constexpr std::size_t shared_words = 4096;
} // namespace limits

/// One of the findings that `CheckOptions::all_findings` adds to the first.
struct FurtherFinding {
  Finding finding;
  Witness witness;
  /// It came only in runs that went on past another finding, so it may be a consequence of that one.
  bool follows_another = false;
};

struct ProcessorResult {
  Processor processor{};
  Verdict verdict = Verdict::inconclusive;
  std::optional<Finding> finding;
  std::optional<Witness> witness;
  std::vector<FurtherFinding> further_findings;
  /// Why it is inconclusive, or why the list of findings may be incomplete.
  std::string reason;
  StateCount states;
  RunCount runs;
  /// The most packets that the processors took in one run. Zero means that a clean verdict says little.
  PacketCount packets;
  /// An upper bound on the chance that a hash collision hid a state.
  double collision_bound = 0;
  /// Loops that would give up only after 2^48 rounds or more, which a clean verdict takes to wait for ever.
  std::vector<std::string> endless_loops;
  /// What a clean verdict takes for granted about the platform or the program's intent, in whole clauses.
  std::vector<std::string> assumptions;
  std::chrono::nanoseconds elapsed{};
};

struct CheckResult {
  std::vector<ProcessorResult> results;

  /// The worst row decides.
  [[nodiscard]] Verdict verdict() const;
  [[nodiscard]] bool clean() const { return verdict() == Verdict::clean; }
  /// The first row with a finding, or null.
  [[nodiscard]] const ProcessorResult* first_violation() const;
  /// A line for each processor, then the findings of the first that has any, and those that only later ones have.
  [[nodiscard]] std::string report() const;
};

/// Throws InputError if the scenario or the options are malformed or past a limit.
CheckResult check(const Scenario& scenario, const CheckOptions& options = {});

/// Runs a witness again. It is a violation if the same finding comes; otherwise it is inconclusive, and the
/// reason says at which step the run diverged. Throws InputError if the witness is malformed.
ProcessorResult replay(const Witness& witness);

/// The same, with the scenario's present code in place of the witness's scripts.
ProcessorResult replay(const Witness& witness, const Scenario& scenario);

/// The exhaustive search as a Backend.
class SimBackend final : public Backend {
public:
  [[nodiscard]] std::string name() const override { return "sim"; }
  [[nodiscard]] std::optional<std::string> refusal(const Scenario&, const RunOptions&) override { return {}; }
  RunResult run(const Scenario& scenario, const RunOptions& options) override;
};

} // namespace aqlsim

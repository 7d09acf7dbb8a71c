// Which fences a scenario lacks, and which it can spare. Every statement comes from checking a changed scenario.
#pragma once

#include <aqlsim/core/region_map.hpp>
#include <aqlsim/sim/check.hpp>
#include <aqlsim/sim/profile.hpp>

#include <span>

namespace aqlsim {

/// A line of a thread or kernel, however often it runs. Lines that do several things are several instructions.
struct Instruction {
  Site site;
  EventKind kind{};
  Scope scope{};
  /// What an access touches.
  std::optional<RegionKind> region;
  /// Which ring or buffer. Set only where the site has no line to tell accesses apart.
  std::optional<std::uint32_t> object;
  /// It stores a valid header to a ring.
  bool publishes = false;

  friend bool operator==(const Instruction&, const Instruction&) = default;
};

enum class ChangeKind : std::uint8_t { add, remove, replace, packet_acquire, packet_release };
constexpr auto names_of(ChangeKind) {
  return name_list("add", "remove", "replace", "packet-acquire", "packet-release");
}

struct FenceChange {
  ChangeKind kind{};
  /// What is changed, or what the added fence goes in front of. Empty for the end of a kernel.
  std::optional<Instruction> at;
  /// The access before it; empty for the start. It matters to an added fence, and to a fence without a line.
  std::optional<Instruction> after;
  /// What is added, or what `at` becomes. An added load is a read-back of the thread's last store to device memory.
  EventKind event{};
  /// Of that event, or of the packets that `at` publishes.
  Scope scope{};

  friend bool operator==(const FenceChange&, const FenceChange&) = default;
};

/// "add sfence between the store to the ring at a.cpp:7 and the header store at a.cpp:9"
std::string to_string(const FenceChange& change);

/// The difference between timed runs without and with a change; negative if the change costs time.
struct Saving {
  /// Until all work is done.
  Nanoseconds run{};
  /// Of all host threads, waiting left out.
  Nanoseconds host{};
};

/// Changes with which the scenario was checked again, and was clean on every processor of `proof`.
struct ProvedChanges {
  std::vector<FenceChange> changes;
  CheckResult proof;
  /// Empty if either timed run ended early.
  std::optional<Saving> saved;
  /// False if something cheaper could be neither proved nor refuted.
  bool cheapest = true;
};

/// One fence of a clean scenario, with all the others left as they are.
struct FenceUse {
  FenceChange removal;
  /// Of the scenario without it: clean means that it can go.
  ProcessorResult without;
  /// If it cannot go: the cheapest form that is enough, if that is not its own.
  std::optional<FenceChange> weaker;
  /// By removing or weakening it.
  std::optional<Saving> saved;
  /// Of the check that was clean without it, or with its weaker form.
  std::vector<std::string> assumptions;
};

struct Advice {
  /// Of the scenario as it is.
  CheckResult checked;

  // After a violation.
  /// For the processors on which fences can help.
  std::optional<ProvedChanges> repair;
  /// The violations that stay with every fence added and every scope widened.
  std::vector<ProcessorResult> beyond_fences;

  // For a clean scenario.
  std::vector<FenceUse> fences;
  /// The removals and weaker forms that together are worth most. Empty if none is possible.
  std::optional<ProvedChanges> economy;

  /// Why the advice is not complete; empty if it is.
  std::string unfinished;
  /// How many changed scenarios were checked.
  RunCount checks;
  TextPool texts;

  /// The advice alone, without `checked`.
  [[nodiscard]] std::string report() const;
};

namespace limits {
/// Pairs of an instruction and the access before it.
inline constexpr std::size_t advice_places = 1024;
} // namespace limits

/// "Cheapest" is by the profile's price of each instruction, times how often it runs. The time budget holds for each
/// search of the first check, and then once more for all the advice. Throws InputError as `check` does, and if the
/// search is not exhaustive.
Advice advise(const Scenario& scenario, const CheckOptions& options = {}, const Profile& profile = default_profile());

/// The result runs only in the simulator. The changes' text must outlive the call, not the result.
Scenario with_changes(const Scenario& scenario, std::span<const FenceChange> changes);

/// Drops every fence of threads and kernels, in order to have them worked out afresh.
Scenario without_fences(const Scenario& scenario);

} // namespace aqlsim

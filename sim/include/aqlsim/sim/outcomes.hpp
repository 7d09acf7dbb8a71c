// Every way in which a scenario can end: for litmus tests, and for asserting that a weak outcome is reachable.
#pragma once

#include <aqlsim/sim/check.hpp>

#include <set>

namespace aqlsim {

struct Outcome {
  /// What each host thread passed to `observe`, in order. Within a group, threads are sorted by their values.
  std::vector<std::vector<std::uint64_t>> observed;
  /// The words of all buffers, in the layout's order; a buffer takes a whole number of words.
  std::vector<std::uint64_t> memory;

  friend auto operator<=>(const Outcome&, const Outcome&) = default;
};

struct Outcomes {
  /// The set is complete only if this is clean.
  ProcessorResult search;
  std::set<Outcome> set;
};

/// An exhaustive search under the first of `options.processors`. Loads that race give outcomes here, not findings.
Outcomes outcomes_of(const Scenario& scenario, const CheckOptions& options = {});

} // namespace aqlsim

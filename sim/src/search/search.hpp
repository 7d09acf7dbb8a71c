// One processor's search, from the scenario to a verdict.
#pragma once

#include "machine/machine.hpp"
#include "search/budget.hpp"

#include <aqlsim/sim/outcomes.hpp>

namespace aqlsim::sim {

struct Search {
  const Scenario& scenario;
  const CheckOptions& options;
  Processor processor;
  Rules rules;
  /// If set, an exhaustive search collects them here.
  Outcomes* outcomes = nullptr;

  [[nodiscard]] ProcessorResult run(std::mutex& progress_lock) const;
};

} // namespace aqlsim::sim

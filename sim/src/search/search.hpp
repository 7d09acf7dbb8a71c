// One processor's search, from the scenario to a verdict.
#pragma once

#include "memory/rules.hpp"

#include <aqlsim/sim/outcomes.hpp>

#include <mutex>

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

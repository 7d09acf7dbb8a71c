// One processor's search, from the scenario to a verdict.
#pragma once

#include "memory/rules.hpp"

#include <aqlsim/sim/outcomes.hpp>

#include <mutex>

namespace aqlsim::sim {

class ThreadBodies;

struct Search {
  const Scenario& scenario;
  const CheckOptions& options;
  Processor processor;
  Rules rules;
  /// If set, an exhaustive search collects them here.
  Outcomes* outcomes = nullptr;

  [[nodiscard]] ProcessorResult run(std::mutex& progress_lock) const;
  /// The same, on bodies of the scenario that keep what it learns about them.
  ProcessorResult run(ThreadBodies& bodies, std::mutex& progress_lock) const;
};

} // namespace aqlsim::sim

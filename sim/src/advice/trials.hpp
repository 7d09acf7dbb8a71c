// Checks changed forms of one scenario, each once, within one budget.
#pragma once

#include "advice/coverage.hpp"

#include <deque>
#include <stdexcept>

namespace aqlsim::fencing {

using Changes = std::vector<FenceChange>;

/// Ends the advice where it stands. The message says why.
class AdviceStopped : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

class Trials {
public:
  /// Checks the scenario as it is; the budget starts after that. The arguments must outlive this.
  Trials(const Scenario& scenario, const CheckOptions& options, TextPool texts);

  [[nodiscard]] const CheckResult& unchanged() const { return unchanged_; }
  [[nodiscard]] const Coverage& coverage() const { return coverage_; }
  [[nodiscard]] RunCount count() const { return count_; }

  /// These throw AdviceStopped.
  ProcessorResult run(const Changes& changes, Processor processor);
  /// Looks for a violation, and is inconclusive if it takes much longer than `patience`.
  ProcessorResult probe(const Changes& changes, Processor processor, std::chrono::milliseconds patience);
  /// As far as the first row that is not clean.
  CheckResult run(const Changes& changes, std::span<const Processor> processors);

  /// What is left of the budget. Throws AdviceStopped if that is nothing.
  std::chrono::milliseconds require_time() const;

private:
  ProcessorResult search(const Changes& changes, Processor processor, Strategy strategy,
                         std::chrono::milliseconds patience);

  const Scenario* scenario_;
  const CheckOptions* options_;
  Coverage coverage_;
  CheckResult unchanged_;
  std::chrono::steady_clock::time_point start_;
  std::deque<std::pair<Changes, ProcessorResult>> known_;
  RunCount count_;
};

} // namespace aqlsim::fencing

#include "advice/trials.hpp"

#include "advice/rewrite.hpp"

#include <fmt/core.h>

namespace aqlsim::fencing {

Trials::Trials(const Scenario& scenario, const CheckOptions& options, TextPool texts)
    : scenario_(&scenario), options_(&options), coverage_(std::move(texts)) {
  Scenario covered = rewritten(scenario, {}, &coverage_);
  covered.workload = scenario.workload;
  unchanged_ = check(covered, options);
  for (const ProcessorResult& row : unchanged_.results) {
    known_.emplace_back(Changes{}, row);
  }
  start_ = std::chrono::steady_clock::now();
}

std::chrono::milliseconds Trials::require_time() const {
  if (options_->cancel != nullptr && *options_->cancel) {
    throw AdviceStopped("interrupted");
  }
  if (coverage_.overflowed()) {
    throw AdviceStopped(fmt::format("the code is past the limit of {} places for a fence", limits::advice_places));
  }
  const auto spent = std::chrono::floor<std::chrono::milliseconds>(std::chrono::steady_clock::now() - start_);
  if (spent >= options_->time_budget) {
    throw AdviceStopped(fmt::format("the time budget of {:g} s is spent",
                                    std::chrono::duration<double>{options_->time_budget}.count()));
  }
  return options_->time_budget - spent;
}

ProcessorResult Trials::search(const Changes& changes, Processor processor, Strategy strategy,
                               std::chrono::milliseconds patience) {
  CheckOptions options = *options_;
  options.strategy = strategy;
  options.all_findings = false; // one finding refutes a change
  options.processors = {processor};
  options.time_budget = std::min(require_time(), patience);
  for (const auto& [tried, row] : known_) {
    if (row.processor == processor && tried == changes) {
      return row;
    }
  }
  ++count_.value;
  ProcessorResult row = std::move(check(rewritten(*scenario_, changes, &coverage_), options).results.front());
  if (row.verdict == Verdict::inconclusive) {
    require_time();
  } else {
    // It is the witness of a scenario that the caller never sees.
    row.witness.reset();
    known_.emplace_back(changes, row);
  }
  return row;
}

ProcessorResult Trials::run(const Changes& changes, Processor processor) {
  return search(changes, processor, Strategy::exhaustive, options_->time_budget);
}

// Many added fences make many states, among which a sample finds a violation sooner than a search in order.
ProcessorResult Trials::probe(const Changes& changes, Processor processor, std::chrono::milliseconds patience) {
  ProcessorResult row = search(changes, processor, Strategy::exhaustive, patience);
  if (row.verdict == Verdict::inconclusive && row.elapsed >= patience) {
    row = search(changes, processor, Strategy::pct, patience);
  }
  return row;
}

CheckResult Trials::run(const Changes& changes, std::span<const Processor> processors) {
  CheckResult result;
  for (const Processor processor : processors) {
    if (result.results.emplace_back(run(changes, processor)).verdict != Verdict::clean) {
      break;
    }
  }
  return result;
}

} // namespace aqlsim::fencing

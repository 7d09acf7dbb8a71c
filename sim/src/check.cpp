#include "search/jobs.hpp"
#include "search/search.hpp"

#include <aqlsim/core/assumptions.hpp>
#include <aqlsim/core/error.hpp>
#include <aqlsim/sim/results.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace aqlsim {
namespace {

void require_valid_options(const CheckOptions& options) {
  if (options.processors.empty()) {
    throw InputError("a check needs at least one processor");
  }
  if (options.jobs.value < 1 || options.jobs > limits::jobs) {
    throw InputError(fmt::format("jobs must be from 1 to {}, not {}", limits::jobs.value, options.jobs.value));
  }
  if (options.shard.index >= options.shard.count) {
    throw InputError(
        fmt::format("there is no shard {} among {}, counting from 0", options.shard.index, options.shard.count));
  }
  if (options.shard.count > 1 && options.strategy == Strategy::exhaustive) {
    throw InputError("only a random or PCT search can be split into shards");
  }
}

std::string line_for(const ProcessorResult& result) {
  const auto counted = [](std::uint64_t count, std::string_view what) {
    return fmt::format("{} {}{}", count, what, count == 1 ? "" : "s");
  };
  std::string detail = printable(result.reason);
  if (result.finding) {
    std::vector<std::string_view> kinds;
    std::ranges::transform(finding_kinds(result), std::back_inserter(kinds), name<FindingKind>);
    detail = fmt::format("{}", fmt::join(kinds, ", "));
    detail += result.reason.empty() ? "" : "; there may be more: " + printable(result.reason);
  } else if (result.verdict == Verdict::clean) {
    detail = fmt::format("{}, {}; chance of a hash collision below {:.0e}", counted(result.packets.value, "packet"),
                         counted(result.states.value, "state"), 2 * result.collision_bound);
  } else if (result.states.value != 0) {
    detail += fmt::format(" (after {})", counted(result.states.value, "state"));
  }
  return fmt::format("{:<10} {:<12} {}\n", name(result.processor), name(result.verdict), detail);
}

/// What stays the same when several processors find one bug.
std::string essence_of(const Finding& finding) {
  std::set<std::string_view> places;
  for (const Cause& cause : finding.causes) {
    places.insert(cause.where);
  }
  return fmt::format("{} {}", finding.summary, fmt::join(places, " "));
}

} // namespace

Verdict CheckResult::verdict() const {
  return results.empty() ? Verdict::inconclusive : std::ranges::max(results, {}, &ProcessorResult::verdict).verdict;
}

const ProcessorResult* CheckResult::first_violation() const {
  const auto found = std::ranges::find_if(results, [](const ProcessorResult& row) { return row.finding.has_value(); });
  return found != results.end() ? &*found : nullptr;
}

std::string CheckResult::report() const {
  std::string text;
  for (const ProcessorResult& result : results) {
    text += line_for(result);
  }
  text += assumption_lines(assumptions_of(results));
  const bool lists_all =
      std::ranges::any_of(results, [](const ProcessorResult& row) { return !row.further_findings.empty(); });
  std::set<std::string> told;
  for (const ProcessorResult& result : results) {
    for (const ListedFinding& listed : findings_of(result)) {
      if ((lists_all || told.empty()) && told.insert(essence_of(*listed.finding)).second) {
        text += '\n' + aqlsim::report(*listed.finding);
        text +=
            listed.follows_another ? "  This came only after another finding, and may be a consequence of it.\n" : "";
      }
    }
  }
  return text;
}

CheckResult check(const Scenario& scenario, const CheckOptions& options) {
  require_valid(scenario);
  require_valid_options(options);
  CheckResult checked{std::vector<ProcessorResult>(options.processors.size())};
  std::mutex progress_lock;
  std::atomic<std::size_t> next = 0;
  // A sample spreads its own runs over the jobs.
  const auto searches =
      static_cast<std::uint32_t>(options.strategy == Strategy::exhaustive ? checked.results.size() : 1);
  sim::run_jobs(std::min(options.jobs, ThreadCount{searches}), [&] {
    for (std::size_t index = 0; (index = next++) < checked.results.size();) {
      checked.results[index] = sim::Search{scenario, options, options.processors[index]}.run(progress_lock);
    }
  });
  return checked;
}

Outcomes outcomes_of(const Scenario& scenario, const CheckOptions& options) {
  require_valid(scenario);
  require_valid_options(options);
  CheckOptions exhaustive = options;
  exhaustive.strategy = Strategy::exhaustive;
  std::mutex progress_lock;
  Outcomes outcomes;
  outcomes.search = sim::Search{scenario, exhaustive, options.processors.front(), {}, &outcomes}.run(progress_lock);
  return outcomes;
}

RunResult SimBackend::run(const Scenario& scenario, const RunOptions& options) {
  const CheckOptions search{
      .processors = {options.processor}, .time_budget = options.deadline, .cancel = options.cancel};
  ProcessorResult result = std::move(check(scenario, search).results.front());
  return {.verdict = result.verdict,
          .finding = std::move(result.finding),
          .witness = std::move(result.witness),
          .reason = std::move(result.reason),
          .observed = RunCount{result.verdict == Verdict::violation ? 1U : 0U},
          .runs = RunCount{1},
          .packets = result.packets,
          .elapsed = result.elapsed,
          .emulated = true,
          .assumptions = assumptions_of(result)};
}

} // namespace aqlsim

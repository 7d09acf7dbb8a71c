#include "search_options.hpp"

#include <fmt/core.h>

namespace aqlsim {

void parse_value(const std::string& text, Shard& target) {
  const std::size_t slash = text.find('/');
  if (slash == std::string::npos) {
    throw InputError(fmt::format("expected a part and a number of parts, such as 3/8, not '{}'", text));
  }
  cli::parse_value(text.substr(0, slash), target.index);
  cli::parse_value(text.substr(slash + 1), target.count);
  if (target.count == 0 || target.index > target.count) {
    throw InputError(fmt::format("there is no part {} of {}", target.index, target.count));
  }
  target.index %= target.count;
}

} // namespace aqlsim

namespace aqlsim::cli {
namespace {

constexpr const char* search_heading = "The search";

std::string progress_line(const Progress& progress, Strategy strategy) {
  const bool exhaustive = strategy == Strategy::exhaustive;
  return fmt::format("{}: {} {} in {:.1f} s; Ctrl-C stops with a partial report", name(progress.processor),
                     exhaustive ? progress.states.value : progress.runs.value, exhaustive ? "states" : "runs",
                     std::chrono::duration<double>{progress.elapsed}.count());
}

} // namespace

void SearchOptions::declare_budgets(const Command& command) {
  command
      .option("--time-budget", options_.time_budget,
              fmt::format("For each search (default {})", options_.time_budget / std::chrono::seconds{1}))
      .group(search_heading);
  command
      .option("--memory-budget", options_.memory_budget,
              fmt::format("For each search (default {}M)", options_.memory_budget.value >> 20U))
      .group(search_heading);
}

void SearchOptions::declare(const Command& command) {
  for (const Option& option : {
           command.option("--random", runs_, "Sample this many runs instead of searching all").placeholder("RUNS"),
           command.option("--strategy", strategy_, "The default is exhaustive, or random with --random"),
           command.option("--seed", options_.seed, "Of the sample (default 1)"),
           command.option("--shard", shard_, "Do only part I of N of the sample").placeholder("I/N"),
           command.option("--jobs", options_.jobs, "Threads to search with (default 1)"),
       }) {
    option.group(search_heading);
  }
  declare_budgets(command);
}

CheckOptions SearchOptions::options(const Console& console, std::vector<Processor> processors) const {
  CheckOptions options = options_;
  options.strategy = strategy_.value_or(runs_ ? Strategy::random : Strategy::exhaustive);
  if (options.strategy == Strategy::exhaustive && (runs_ || shard_)) {
    throw InputError(runs_ ? "--random samples runs, and --strategy exhaustive searches all: give only one"
                           : "--shard divides a sample, so it needs --random RUNS");
  }
  options.runs = runs_.value_or(options.runs);
  options.shard = shard_.value_or(options.shard);
  if (!processors.empty()) {
    options.processors = std::move(processors);
  }
  options.cancel = &interrupt_flag();
  options.on_progress = [&console, strategy = options.strategy](const Progress& progress) {
    console.progress(progress_line(progress, strategy));
  };
  return options;
}

} // namespace aqlsim::cli

// "How to search": strategy, jobs and budgets.
#pragma once

#include "command.hpp"

#include <aqlsim/sim/check.hpp>

namespace aqlsim {

/// "i/n". Shard n is shard 0, so counting from 0 and counting from 1 both cover every run once.
void parse_value(const std::string& text, Shard& target);

} // namespace aqlsim

namespace aqlsim::cli {

class SearchOptions {
public:
  /// --time-budget and --memory-budget.
  void declare_budgets(const Command& command);
  /// Those, and --random, --strategy, --seed, --shard and --jobs.
  void declare(const Command& command);

  /// With a progress line, and stopped by Ctrl-C. No `processors` means all of them. `console` must outlive the
  /// result. Throws InputError if flags contradict each other.
  [[nodiscard]] CheckOptions options(const Console& console, std::vector<Processor> processors = {}) const;

private:
  CheckOptions options_;
  std::optional<Strategy> strategy_;
  std::optional<RunCount> runs_;
  std::optional<Shard> shard_;
};

} // namespace aqlsim::cli

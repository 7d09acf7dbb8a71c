// The half of `replay` for every file that is not a witness.
#pragma once

#include "scenario_options.hpp"
#include "search_options.hpp"
#include "timing_output.hpp"

#include <aqlsim/hw/backends.hpp>
#include <aqlsim/traces/pattern.hpp>

namespace aqlsim::cli {

class TraceReplay {
public:
  void declare(const Command& command);
  [[nodiscard]] ExitStatus run(const std::filesystem::path& file, const Console& console) const;

  /// Throws InputError if an option was given that only a trace can use.
  void require_unused() const;
  [[nodiscard]] const std::optional<std::filesystem::path>& timeline() const { return timeline_; }

private:
  [[nodiscard]] bool searches() const;
  [[nodiscard]] trace::PatternOptions pattern_options() const;

  trace::PatternOptions pattern_;
  std::vector<FenceName> omitted_;
  std::vector<Processor> processors_;
  std::vector<Option> pattern_flags_;
  SearchOptions search_;
  std::optional<std::filesystem::path> witness_;
  std::optional<BackendKind> backend_;
  BackendOptions backend_options_;
  RunOptions run_options_{.runs = RunCount{1}};
  std::optional<std::filesystem::path> timeline_;
  TraceTimingFlags timing_;
};

} // namespace aqlsim::cli

// "Which scenario": a name, --all, or the flags that describe a writer. Several commands ask it in the same words.
#pragma once

#include "command.hpp"

#include <aqlsim/core/layout.hpp>
#include <aqlsim/core/workload.hpp>

namespace aqlsim::cli {

enum class FenceName : std::uint8_t { body, kernarg, doorbell };
constexpr auto names_of(FenceName) { return name_list("body-fence", "kernarg-fence", "doorbell-fence"); }

OmittedFences omitted_fences(const std::vector<FenceName>& names);
/// Each once, in the order given.
std::vector<Processor> distinct_processors(const std::vector<Processor>& given);

class ScenarioOptions {
public:
  explicit ScenarioOptions(const Workload& defaults = {}) : workload_(defaults) {}

  /// Declares SCENARIO, --all, the writer's flags and --processor.
  void declare(const Command& command, const std::string& scenario_help = "A scenario that 'check --list' names");

  /// Throws InputError unless exactly one of the three ways was used.
  void require_one() const;

  /// The positional argument; empty if there is none.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool all() const { return all_; }
  /// Set if any of the writer's flags was given. make_scenario checks its limits.
  [[nodiscard]] std::optional<Workload> workload() const;
  /// The workload if none of them was given.
  [[nodiscard]] const Workload& defaults() const { return workload_; }
  [[nodiscard]] bool names_writer() const { return writer_flags_.front().given(); }
  /// Empty without --processor.
  [[nodiscard]] std::vector<Processor> processors() const { return distinct_processors(processors_); }

private:
  std::string name_;
  bool all_ = false;
  Workload workload_;
  std::vector<FenceName> omitted_;
  std::vector<Processor> processors_;
  std::vector<Option> writer_flags_;
};

/// The flags that give this workload, without those at their defaults: "--writer nt --omit body-fence".
std::string flags_of(const Workload& workload);

} // namespace aqlsim::cli

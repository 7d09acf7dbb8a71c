// The model's verdict beside what hardware shows.
#pragma once

#include <aqlsim/core/backend.hpp>

namespace aqlsim {

struct Validation {
  RunResult model;
  /// No runs if the backend refused.
  RunResult hardware;
  std::optional<std::string> refusal;

  /// Then the model is wrong about this hardware, and none of its clean verdicts can be trusted there.
  [[nodiscard]] bool contradicts_model() const {
    return model.verdict == Verdict::clean && hardware.verdict == Verdict::violation;
  }
};

/// Runs the scenario on hardware, steering towards the model's witness if it has one. Both use `options.processor`.
Validation validate(const Scenario& scenario, RunResult model, Backend& hardware, RunOptions options);

/// The same for `model.witness` alone, whose threads' recorded events run as instructions. They may be cut short, so
/// only the witness's kind of finding counts.
Validation validate_witness(RunResult model, Backend& hardware, RunOptions options);

/// The scenario with ordinary memory wherever it has write-combining memory; empty if it has none. If the model finds
/// this one clean, no backend with only host memory can show the original's bug.
std::optional<Scenario> without_write_combining(const Scenario& scenario);

} // namespace aqlsim

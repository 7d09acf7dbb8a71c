#pragma once

#include <aqlsim/core/backend.hpp>

namespace aqlsim {

/// Runs a scenario's threads as real instructions on this CPU, while the calling thread acts as the packet processor.
/// All memory is write-back: a bug that needs write-combining memory does not show.
class HostBackend final : public Backend {
public:
  [[nodiscard]] std::string name() const override { return "host"; }
  [[nodiscard]] std::string hardware() const override;
  /// Runs the scenario once, to find out whether it needs an instruction that this CPU lacks.
  [[nodiscard]] std::optional<std::string> refusal(const Scenario& scenario, const RunOptions& options) override;
  RunResult run(const Scenario& scenario, const RunOptions& options) override;
};

} // namespace aqlsim

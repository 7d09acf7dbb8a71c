#pragma once

#include <aqlsim/core/backend.hpp>

namespace aqlsim {

/// Runs a scenario's threads on this CPU, while a GPU kernel polls their rings in pinned host memory across the bus.
/// It uses an AMD GPU through HIP, or else an NVIDIA GPU, and each run is a supervised child process.
class HipBackend final : public Backend {
public:
  /// Throws Unavailable if there is no GPU. With `emulate`, real HIP runs on the emulated driver, where a CPU thread
  /// runs the kernel's source.
  explicit HipBackend(bool emulate = false);

  [[nodiscard]] std::string name() const override { return "hip"; }
  [[nodiscard]] std::string hardware() const override;
  [[nodiscard]] std::optional<std::string> refusal(const Scenario& scenario, const RunOptions& options) override;
  RunResult run(const Scenario& scenario, const RunOptions& options) override;

private:
  bool emulate_;
  bool nvidia_ = false;
  std::string gpu_name_;
};

} // namespace aqlsim

#include "harness/scripted.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/hw/validation.hpp>

namespace aqlsim {

Validation validate(const Scenario& scenario, RunResult model, Backend& hardware, RunOptions options) {
  Validation validation{.model = std::move(model)};
  options.steer_towards = validation.model.witness ? &*validation.model.witness : nullptr;
  options.known_clean = validation.model.verdict == Verdict::clean;
  try {
    validation.hardware = hardware.run(scenario, options);
  } catch (const Unavailable& why) {
    validation.refusal = why.what();
  }
  return validation;
}

Validation validate_witness(RunResult model, Backend& hardware, RunOptions options) {
  const Witness& witness = model.witness.value();
  options.processor = witness.processor;
  options.only_finding = witness.workload ? std::nullopt : std::optional{witness.finding};
  const Scenario scenario = witness.workload ? make_scenario(*witness.workload) : scripted_scenario(witness);
  return validate(scenario, std::move(model), hardware, options);
}

std::optional<Scenario> without_write_combining(const Scenario& scenario) {
  Scenario changed = scenario;
  changed.workload.reset();
  bool had_any = false;
  const auto make_ordinary = [&had_any](MemoryType& type) {
    if (type == MemoryType::write_combining) {
      type = MemoryType::write_back;
      had_any = true;
    }
  };
  for (QueueSpec& queue : changed.layout.queues) {
    make_ordinary(queue.ring);
    make_ordinary(queue.doorbell);
  }
  for (BufferSpec& buffer : changed.layout.buffers) {
    make_ordinary(buffer.type);
  }
  return had_any ? std::optional{std::move(changed)} : std::nullopt;
}

} // namespace aqlsim

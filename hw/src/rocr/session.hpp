#pragma once

#include "rocr/gpu_resources.hpp"

namespace aqlsim::rocr {

/// The supervised job: runs the scenario on the GPU again and again.
RunResult run_session(const Scenario& scenario, const Plan& plan, const RocrOptions& options, DeviceRun& run);

} // namespace aqlsim::rocr

#pragma once

#include <aqlsim/core/scenario.hpp>
#include <aqlsim/core/witness.hpp>

namespace aqlsim {

/// For hardware only: each host thread does what it did in the witness, and abandons the run if it reads anything else.
Scenario scripted_scenario(const Witness& witness);

} // namespace aqlsim

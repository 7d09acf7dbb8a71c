// Steps of a thread that need no move of their own. A store is issued as early as possible and lands as late as
// possible, which covers every other timing; and no other agent can notice or prevent the rest.
#pragma once

#include "agents/machine.hpp"

namespace aqlsim::sim {

void run_ahead(Machine& machine, ThreadId thread);

/// If the wavefront has come round to where it was, the loads of that round were used, and leave no trace.
void forget_failed_round(Machine& machine, WaveId wave);

} // namespace aqlsim::sim

// Steps of a thread that need no move of their own. A store is issued as early as possible and lands as late as
// possible, which covers every other timing; and no other agent can notice or prevent the rest.
#pragma once

#include "agents/machine.hpp"

namespace aqlsim::sim {

/// `issues_atomics` extends that to those whose results seem unused. If one turns out to be used, a run is dropped, and
/// the search must be done again without this.
void run_ahead(Machine& machine, ThreadId thread, bool issues_atomics);

/// Whether the wavefront could do anything while its next access is unserved.
bool can_leave_behind(Machine& machine, WaveId wave);

/// Ends the flight of loads whose values the wavefront has used. If it has come round to where it was, that round
/// leaves no trace.
void settle_used_loads(Machine& machine, WaveId wave);

} // namespace aqlsim::sim

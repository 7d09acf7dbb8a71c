#pragma once

#include "audit/symbols.hpp"

namespace aqlsim::capture {

/// Gives a logged path the simulator's addresses, and names its instructions.
CapturedPath path_from(const LoggedPath& logged, Symbols& symbols);

} // namespace aqlsim::capture

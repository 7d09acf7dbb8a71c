#pragma once

#include "advice/fence_sites.hpp"

namespace aqlsim::fencing {

/// The cheapest selection that has a member of each of `needs`, none of which is empty. Among equals it prefers few
/// changes, then late ones. Throws AdviceStopped when the trials' time is up.
Selection cheapest_hitting_set(const std::vector<Selection>& needs, const FenceSites& sites, const Trials& trials);

} // namespace aqlsim::fencing

// Finds the cheapest selection of changes that checks clean.
//
// A selection that fails is grown for as long as it still fails. Fences only take behaviours away, so any clean
// selection needs one of the choices left outside. The cheapest selection that meets all such needs is tried next;
// the first that is clean is the cheapest there is.
#pragma once

#include "advice/fence_sites.hpp"

namespace aqlsim::fencing {

/// `sites()` grows as trials reach more of the code. Processors that are not clean even with every change are given up:
/// their rows go to `given_up`, and the result is for the others, or empty. Throws AdviceStopped.
std::optional<ProvedChanges> cheapest_clean(Trials& trials, const std::function<FenceSites()>& sites,
                                            std::vector<Processor> processors, std::vector<ProcessorResult>& given_up);

} // namespace aqlsim::fencing

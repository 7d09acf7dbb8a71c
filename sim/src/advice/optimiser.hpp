// Finds the cheapest selection from a menu that checks clean.
//
// A selection that fails is grown for as long as it still fails. Fences only take behaviours away, so any clean
// selection needs one of the choices left outside. The cheapest selection that meets all such needs is tried next;
// the first that is clean is the cheapest there is.
#pragma once

#include "advice/menu.hpp"

namespace aqlsim::fencing {

/// `menu()` grows as trials reach more of the code. Processors on which the whole menu is not clean are given up:
/// their rows go to `given_up`, and the result is for the others, or empty. Throws AdviceStopped.
std::optional<ProvedChanges> cheapest_clean(Trials& trials, const std::function<Menu()>& menu,
                                            std::vector<Processor> processors, std::vector<ProcessorResult>& given_up);

} // namespace aqlsim::fencing

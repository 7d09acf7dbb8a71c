// Holds a finished graph against the code that it came from.
#pragma once

#include "program/programs.hpp"

namespace aqlsim::sim {

/// Runs the code along every path of the graph, straight and with each spin loop taken. Returns better guesses if it
/// does something else on one. `tick` is called for each path, and may throw. Throws Undecided if no guess is to blame.
std::optional<Guesses> better_guesses(Programs& programs, const Tick& tick);

} // namespace aqlsim::sim

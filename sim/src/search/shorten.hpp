#pragma once

#include "search/depth_first.hpp"

namespace aqlsim::sim {

/// The single steps of a short run that ends in a fault, given one that does. Empty if the path does not end in a
/// fault on this machine. Its effort is bounded by counts and not by time, so that its result can be repeated.
std::optional<std::vector<Step>> shortened(Machine& machine, const Path& path);

} // namespace aqlsim::sim

#pragma once

#include "search/depth_first.hpp"

namespace aqlsim::sim {

using FaultTest = std::function<bool(const Fault&)>;

/// The single steps of a short run that ends in a wanted fault, given one that does. Empty if the path does not end in
/// one on this machine. Its effort is bounded by counts and not by time, so that its result can be repeated.
std::optional<std::vector<Step>> shortened(ReducedMachine& machine, const Path& path, const FaultTest& is_wanted);

} // namespace aqlsim::sim

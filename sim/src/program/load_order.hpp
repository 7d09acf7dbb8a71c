// The machine performs a thread's loads in program order. Hardware need not, in three cases.
#pragma once

#include "machine/cast.hpp"
#include "program/programs.hpp"

namespace aqlsim::sim {

/// Wavefronts' loads whose word took another value before they were waited for, with that value.
using OvertakenLoads = std::set<std::pair<BranchId, std::uint64_t>>;

/// Whether a wavefront's earlier loads are done before it goes past this. A narrower fence does not wait.
bool waits_for_loads(const Op& op);
/// The first store or atomic from here on, if it comes before any load or wait.
const Op* first_write_from(const Programs& programs, Position at);

/// After a search: why some load may be out of order in a way that could matter, if one may.
std::optional<std::string> reorderable_load(Programs& programs, const Cast& cast, const OvertakenLoads& overtaken);

} // namespace aqlsim::sim

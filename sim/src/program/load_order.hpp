// The machine performs a thread's loads in program order. Hardware need not, in two cases.
#pragma once

#include "machine/cast.hpp"
#include "program/programs.hpp"

namespace aqlsim::sim {

/// After a search: why some load may pass an earlier one in a way that could matter, if one may.
std::optional<std::string> reorderable_load(const Programs& programs, const Cast& cast);

} // namespace aqlsim::sim

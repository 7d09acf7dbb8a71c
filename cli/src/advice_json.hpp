#pragma once

#include "json.hpp"

#include <aqlsim/sim/advice.hpp>

namespace aqlsim::cli {

/// The advice alone, without its first check.
Json json_of(const Advice& advice);

} // namespace aqlsim::cli

// What a clean verdict takes for granted. Each assumption is a whole clause, and goes wherever the verdict goes.
#pragma once

#include <string>
#include <vector>

namespace aqlsim {

/// Appends those that `all` lacks.
void add_assumptions(std::vector<std::string>& all, const std::vector<std::string>& more);

/// An indented line for each.
std::string assumption_lines(const std::vector<std::string>& assumptions);

} // namespace aqlsim

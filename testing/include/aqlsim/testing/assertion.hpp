// What the ready assertions do, for any other test framework.
#pragma once

#include <aqlsim/sim/check.hpp>

#include <filesystem>

namespace aqlsim {

/// $AQLSIM_WITNESS_DIR, or else aqlsim-witnesses in the working directory.
std::filesystem::path witness_folder();

/// Checks the scenario. Unless it is clean, this returns the report, and keeps the witness of each
/// finding that it lists in `witness_folder()`. Inconclusive is not clean, and neither is a malformed scenario.
[[nodiscard]] std::optional<std::string> why_not_clean(const Scenario& scenario, const CheckOptions& options = {});

/// The shell command that replays a witness file.
std::string replay_command(const std::filesystem::path& witness, std::string_view program = "aqlsim");

} // namespace aqlsim

// How commands show what the simulator found.
#pragma once

#include "command.hpp"

#include <aqlsim/sim/check.hpp>

namespace aqlsim::cli {

/// {"verdict": ..., "results": [{"processor": ..., "verdict": ..., "finding": ...}]}
Json json_of(const CheckResult& result);

/// A headline with the verdict in colour, then the report.
std::string text_of(std::string_view subject, const CheckResult& result, const Console& console);

/// Saves the row's witness, if it has one, in the witness folder. A failure to do so is only noted, because the
/// verdict matters more.
std::optional<std::filesystem::path> keep_witness_of(const ProcessorResult* row, const Console& console);

/// The line that ends a report.
std::string how_to_replay(const std::filesystem::path& witness);

/// Replays it and prints the result.
ExitStatus replay_witness(const Witness& witness, const Console& console);

} // namespace aqlsim::cli

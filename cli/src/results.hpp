// How commands show what the simulator found.
#pragma once

#include "command.hpp"

#include <aqlsim/testing/kept_witnesses.hpp>

namespace aqlsim::cli {

/// {"verdict": ..., "results": [{"processor": ..., "verdict": ..., "finding": ...}]}
Json json_of(const CheckResult& result, const KeptWitnesses& witnesses = {});

/// A headline with the verdict in colour, then the report.
std::string text_of(std::string_view subject, const CheckResult& result, const Console& console);

/// Saves them in the witness folder, or the first in `first_file`. A folder that fails is only noted.
KeptWitnesses keep_witnesses(std::span<const ProcessorResult> rows, const Console& console, bool all_findings = false,
                             const std::optional<std::filesystem::path>& first_file = {});

/// The lines that end a report.
std::string how_to_replay(const KeptWitnesses& witnesses, std::optional<Processor> only = {});

/// The first witness's file, or null.
Json first_file_json(const KeptWitnesses& witnesses);

/// Replays it and prints the result.
ExitStatus replay_witness(const Witness& witness, const Console& console);

} // namespace aqlsim::cli

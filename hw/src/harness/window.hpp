// What a witness says about where a bug lives.
#pragma once

#include "harness/steering.hpp"

namespace aqlsim {

/// For each host thread, the points at which holding it up lets hardware do what the witness did.
std::vector<std::vector<Tick>> windows_of(const Witness& witness);

/// The first few lines that host threads store to, each with the thread that does.
std::vector<LinePlacement> stored_lines(const Witness& witness);

/// Without a witness: the lines that a run is likeliest to use.
std::vector<LinePlacement> first_lines(const Layout& layout);

/// MOVDIR64B needs its buffer aligned to a line.
bool stores_directly_to_buffer(const Witness& witness);

} // namespace aqlsim

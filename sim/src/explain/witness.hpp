#pragma once

#include "explain/journal.hpp"

namespace aqlsim::sim {

/// What has been done, and what each thread was about to do.
Witness witness_of(const Journal& journal, const Fault& fault, FindingKind finding);

} // namespace aqlsim::sim

// Why a thread read what it read.
#pragma once

#include "explain/account.hpp"

namespace aqlsim::sim {

/// Tells the fault's thread's last reads, the stores that they saw or missed, and the way by which a wrong value came
/// through other threads. Returns the rule that allowed it.
Rule tell_reads(Account& account);

/// The finding for a `require` that fails in the fault's thread.
Finding explain_failed_require(Account& account, const Op& require);

} // namespace aqlsim::sim

// What can be wrong with kernargs. A fault's `range` is the dispatch's kernargs, except in `never_taken`.
#pragma once

#include "agents/faults.hpp"

namespace aqlsim::sim {

/// A store is pending at the fetch or the launch, or comes before the completion.
extern const FaultKind store_to_owned_kernargs;
/// Bytes that were written are written again, between the header's store and the fetch.
extern const FaultKind replaced_after_publishing;
/// The same, by another thread's store that is pending when the header is stored.
extern const FaultKind published_over_pending_store;
/// `details` are a word that was written twice, and the start of the other dispatch that got it.
extern const FaultKind replaced_before_publishing;
extern const FaultKind unwritten_kernargs;
/// The kernel loads a part that nobody wrote.
extern const FaultKind unwritten_argument;
/// `details[0]` is where a dispatch found nothing new.
extern const FaultKind never_taken;
extern const FaultKind kernargs_outside;

} // namespace aqlsim::sim

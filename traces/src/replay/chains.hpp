// Explains what is waiting at the end of a trace.
#pragma once

#include "replay/hosts.hpp"

namespace aqlsim::trace {

/// A chain for each thread, and for each blocked queue that no other chain explains; worst first.
std::vector<Chain> chains_of(const Schedule& schedule, std::span<const ThreadWait> threads,
                             std::span<const std::string> kernels);

/// The first of the threads' chains, however many worse ones there are.
std::optional<Chain> first_chain_of(const Schedule& schedule, std::span<const ThreadWait> threads,
                                    std::span<const std::string> kernels);

std::string to_string(NativeThreadId thread);
/// "queue 1 packet 7 (saxpy)".
std::string to_string(const TracedPacket& packet);

std::vector<Cause> causes_of(const Chain& chain);

} // namespace aqlsim::trace

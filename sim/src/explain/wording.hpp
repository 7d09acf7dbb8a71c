// A journal's entries in words.
#pragma once

#include "explain/journal.hpp"

#include <aqlsim/core/account.hpp>

namespace aqlsim::sim {

std::string thread_name(const Machine& machine, ThreadId thread);
std::string queue_name(const Machine& machine, QueueId queue);
/// "packet 3", with its queue if there are several.
std::string packet_name(const Machine& machine, QueueId queue, PacketId id);
/// "stores 5 to flag", "waits for read index to be at least 3".
std::string describe_instruction(const RegionMap& regions, std::span<const Op* const> ops);
std::string describe_condition(const Condition& condition);
Moment moment_of(const Machine& machine, const Entry& entry);

} // namespace aqlsim::sim

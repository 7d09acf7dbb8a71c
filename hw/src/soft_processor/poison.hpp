// Hardware cannot tell where a byte came from. So a free slot's body is filled with a pattern that no valid packet
// holds, and whatever of it a fetch sees was not written on this lap.
#pragma once

#include <aqlsim/core/packet_rules.hpp>

namespace aqlsim {

/// An INVALID header over a poisoned body.
Packet poisoned_slot();

/// The bytes of a fetched packet that still hold the pattern.
ByteMask poisoned_bytes(const Packet& packet);

Packet with_zeros(const Packet& packet, ByteMask at);

ByteMask differing_bytes(const Packet& left, const Packet& right);

} // namespace aqlsim

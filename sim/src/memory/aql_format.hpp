// How an AQL ring's slots say whose they are.
#pragma once

#include <aqlsim/core/layout.hpp>
#include <aqlsim/core/packet_rules.hpp>
#include <aqlsim/core/probe.hpp>

namespace aqlsim::sim::aql_format {

/// The bytes that a producer may poll, to see whether a slot is free.
inline constexpr ByteMask header_bytes = 0xF;
/// The part that a split fetch may read first.
inline constexpr ByteMask tail_bytes = ~ByteMask{0} << 32U;

constexpr bool is_published(std::uint64_t first_word) {
  return Header{static_cast<std::uint16_t>(first_word)}.published();
}

constexpr std::uint64_t given_back(std::uint64_t first_word) { return first_word >> 32U << 32U | reset_dword; }

/// As if the ring had wrapped: the body is that of a finished dispatch.
constexpr Packet initial_slot(const QueueSpec& spec, const Probe& probe, PacketId id) {
  Packet old;
  old.words = {};
  if (spec.headers_initialised) {
    old = probe_dispatch(probe, PacketId{id.value - spec.slots.value});
    old.words[0] = given_back(old.words[0]);
  }
  return old;
}

} // namespace aqlsim::sim::aql_format

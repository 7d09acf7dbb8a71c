#include "soft_processor/poison.hpp"

#include <emmintrin.h>

namespace aqlsim {
namespace {

/// Too large for a workgroup, and odd, so neither half of any aligned user-space address.
constexpr std::uint64_t poison_word = 0xDEADDEADDEADDEAD;

/// `compare` gives all-ones in the bytes that belong in the mask.
template <class Compare> ByteMask bytes_where(const Packet& left, const Packet& right, Compare compare) {
  ByteMask mask = 0;
  for (std::size_t word = 0; word < left.words.size(); word += 2) {
    const auto piece = [word](const Packet& packet) {
      return _mm_load_si128(reinterpret_cast<const __m128i*>(&packet.words[word]));
    };
    mask |= static_cast<ByteMask>(_mm_movemask_epi8(compare(piece(left), piece(right)))) << (8 * word);
  }
  return mask;
}

} // namespace

Packet poisoned_slot() {
  Packet slot;
  slot.words.fill(poison_word);
  slot.words[0] = poison_word << 32U | reset_dword;
  return slot;
}

ByteMask poisoned_bytes(const Packet& packet) {
  constexpr ByteMask body = ~ByteMask{0xF};
  const Packet poison = poisoned_slot();
  const ByteMask halves = body & bytes_where(packet, poison, [](auto a, auto b) { return _mm_cmpeq_epi16(a, b); });
  if (halves == 0) {
    return 0;
  }
  // Sixteen bits of an address or a size can match by chance, so wide fields count only in whole dwords.
  ByteMask poisoned = body & bytes_where(packet, poison, [](auto a, auto b) { return _mm_cmpeq_epi32(a, b); });
  for (const PacketField& field : fields_of(kind_of(packet))) {
    poisoned |= field.size % 4 != 0 ? halves & field.bytes() : 0;
  }
  return poisoned;
}

Packet with_zeros(const Packet& packet, ByteMask at) {
  Packet cleared = packet;
  for (; at != 0; at &= at - 1) {
    const auto byte = static_cast<unsigned>(std::countr_zero(at));
    cleared.words.at(byte / 8) &= ~(std::uint64_t{0xFF} << (8 * (byte % 8)));
  }
  return cleared;
}

ByteMask differing_bytes(const Packet& left, const Packet& right) {
  return ~bytes_where(left, right, [](auto a, auto b) { return _mm_cmpeq_epi8(a, b); });
}

} // namespace aqlsim

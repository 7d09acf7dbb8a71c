#include <aqlsim/core/event_port.hpp>

#include <algorithm>
#include <cstring>

namespace aqlsim {

void EventPort::store_bytes(EventKind kind, Address to, std::span<const std::byte> bytes, Site site) {
  Event piece{.kind = kind, .address = to, .site = site};
  while (!bytes.empty()) {
    const std::size_t width = std::min<std::size_t>(bytes.size(), 8 - piece.address.value % 8);
    piece.width = static_cast<std::uint8_t>(width);
    piece.value = 0;
    std::memcpy(&piece.value, bytes.data(), width);
    perform(piece);
    piece.address = piece.address + Bytes{width};
    // No direct store is larger than a line.
    piece.same_instruction = kind != EventKind::store_direct || piece.address.value % packet_size.value != 0;
    bytes = bytes.subspan(width);
  }
}

} // namespace aqlsim

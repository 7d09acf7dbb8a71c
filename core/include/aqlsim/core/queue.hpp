#pragma once

#include <aqlsim/core/packet.hpp>

namespace aqlsim {

/// A runtime's own doorbell call, which brings its own fence.
struct RuntimeDoorbell {
  void (*ring)(std::uint64_t signal, PacketId last) = nullptr;
  std::uint64_t signal = 0;
};

/// Where a queue lives, as a producer sees it. Indices and the doorbell are 64 bits wide.
struct Queue {
  Address ring;
  /// A power of two.
  SlotCount slots;
  Address write_index;
  Address read_index;
  Address doorbell;
  /// Two counters that only producers see, for ordered reservation. They start at the write index.
  Address reserved;
  Address committed;
  MemoryType ring_type = MemoryType::write_back;
  RuntimeDoorbell runtime_doorbell;

  [[nodiscard]] constexpr Address slot(PacketId id) const {
    return ring + Bytes{(id.value & (slots.value - 1)) * packet_size.value};
  }
};

} // namespace aqlsim

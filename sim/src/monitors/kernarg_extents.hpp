// Which bytes a dispatch takes as its kernargs.
#pragma once

#include "agents/machine.hpp"

namespace aqlsim::sim {

struct KernargExtent {
  /// What says where it ends.
  enum class Bound : std::uint8_t { buffer, block, size };

  /// Null if they are outside the scenario, and so are never read.
  const Region* buffer = nullptr;
  Range range;
  Bound bound{};
};

/// A dispatch keeps the size that its address had when its header was stored.
class KernargExtents {
public:
  explicit KernargExtents(Machine& machine);

  /// Of a packet that has been fetched.
  [[nodiscard]] KernargExtent of(const TakenPacket& taken) const;
  /// Of one that has not.
  [[nodiscard]] KernargExtent in_slot(WordId slot, const Packet& packet) const {
    return with_size(packet, size_in_slot(slot, packet));
  }

private:
  /// One more than the number of bytes, or zero if none was given.
  using GivenSize = std::uint64_t;

  template <class Key> [[nodiscard]] GivenSize get(const std::map<Key, WordId>& sizes, Key key) const;
  template <class Key> void set(std::map<Key, WordId>& sizes, Key key, GivenSize size);
  [[nodiscard]] GivenSize size_in_slot(WordId slot, const Packet& packet) const;
  [[nodiscard]] KernargExtent with_size(const Packet& packet, GivenSize size) const;
  void note_headers(ThreadId thread, const Writes& writes);
  void note_fetch(const TakenPacket& taken, WordId slot);

  Machine* machine_;
  std::map<Address, WordId> by_address_;
  /// For a published slot: the address that it held then, and the size of that.
  CellNotes published_address_;
  CellNotes published_size_;
  std::map<std::pair<QueueId, PacketId>, WordId> by_packet_;
};

} // namespace aqlsim::sim

// A queue as the stepper sees it. The program's accesses to it are all made here, on the program's behalf.
#pragma once

#include "allocations.hpp"
#include "audit/log.hpp"
#include "registers.hpp"

#include <aqlsim/core/packet_rules.hpp>

#include <map>
#include <memory_resource>

namespace aqlsim::stepper {

using capture::Place;
using capture::Space;

class Submission;

/// What is known of a slot beyond its bytes.
struct SlotState {
  /// One past the id of the last packet that was published in it.
  PacketId published_end;
  /// The bytes that finished submissions have written since then, and whether they used weakly ordered stores.
  ByteMask prepared = 0;
  bool prepared_weakly = false;
  /// Who is writing which packet to it now.
  const Submission* writer = nullptr;
  PacketId being_written;
};

/// If not, software serves the queue, and its doorbell is an ordinary signal.
bool has_hardware_doorbell(const hsa_queue_s& queue);

class WatchedQueue {
public:
  /// With `decoys`, the program is given a ring and a doorbell that fault at every access. The real ones stay as
  /// they are, since the GPU uses them.
  WatchedQueue(const hsa_queue_s& queue, MemoryType ring, bool decoys);

  /// The place that the program means by an address; its space is `elsewhere` if it is not this queue's.
  [[nodiscard]] Place locate(Address address) const;
  [[nodiscard]] bool is_decoy(Address address) const { return decoys_ && decoys_->contains(address); }
  /// Puts the real addresses back, for the runtime to destroy the queue.
  void release();

  /// At most 8 bytes, within an aligned 8.
  [[nodiscard]] std::uint64_t read(Place place, std::uint8_t width) const;
  void write(Place place, std::uint8_t width, std::uint64_t value);
  /// Whether it still held `expected`.
  bool replace_write_index(std::uint64_t expected, std::uint64_t desired);

  /// Stepping makes a submission so slow that the GPU would really meet its half-written packets. So a slot's first
  /// dword is held back until a doorbell has covered it and the packet is well formed. This hands those over.
  void hand_over(bool covered_or_not);

  /// For an instruction that is not understood: the decoys become a copy of the ring, and then its changes go back.
  void open_decoys();
  void close_decoys();

  [[nodiscard]] Packet packet(Bytes slot) const;
  [[nodiscard]] PacketId write_index() const { return PacketId{read({Space::write_index}, 8)}; }
  /// The oldest id that a slot can hold.
  [[nodiscard]] PacketId id_of(Bytes slot) const;
  /// One past the highest doorbell value.
  [[nodiscard]] PacketId rung_end() const { return rung_end_; }
  SlotState& state(Bytes slot) { return slots_.at(slot.value / packet_size.value); }

  [[nodiscard]] const hsa_queue_s* handle() const { return handle_; }
  [[nodiscard]] const QueueSpec& spec() const { return spec_; }
  [[nodiscard]] Bytes size() const { return Bytes{spec_.slots.value * packet_size.value}; }

  /// For a path that has published up to `end` and not rung: it is marked if another thread rings for it.
  void await_doorbell(PacketId end, capture::LoggedPath& path, WriterId writer);
  void note_doorbell(PacketId end, WriterId ringer);

  void note_published() { ++published_.value; }
  /// By how much the number of ids below `reserved_end` that have no packet has changed since the last call.
  std::int64_t recount_unpublished(PacketId reserved_end);

private:
  [[nodiscard]] Address real(Place place) const;
  void point_runtime_at(Address ring, Address doorbell) const;

  const hsa_queue_s* handle_;
  QueueSpec spec_;
  Address ring_;
  Address doorbell_;
  /// As the program knows them.
  Address given_ring_;
  Address given_doorbell_;
  std::optional<Pages> decoys_;
  std::pmr::vector<SlotState> slots_;
  std::pmr::map<Bytes, std::uint32_t> held_;
  std::pmr::vector<Packet> before_opening_;
  PacketId rung_end_;
  /// The write index when watching began, and the packets since then.
  PacketId first_id_;
  PacketCount published_;
  std::int64_t unpublished_ = 0;
  std::pmr::map<PacketId, std::pair<capture::LoggedPath*, WriterId>> unrung_;
};

} // namespace aqlsim::stepper

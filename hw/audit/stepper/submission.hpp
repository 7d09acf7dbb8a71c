// What one thread has done since its present submission began.
#pragma once

#include "process.hpp"

#include <set>

namespace aqlsim::stepper {

using FrameId = Strong<struct FrameIdTag, std::uint32_t>;
inline constexpr FrameId no_frame{~std::uint32_t{0}};

/// A call that stepping has seen begin or end.
struct Frame {
  /// Zero for a frame that was there before stepping began and has not returned.
  Address return_address;
  FrameId caller;
};

struct RawEvent {
  EventKind kind{};
  capture::Evidence evidence{};
  /// Space::buffer for any memory that is not a queue's.
  Space space = Space::elsewhere;
  bool same_instruction = false;
  FrameId frame = no_frame;
  Address code;
  const WatchedQueue* queue = nullptr;
  /// For a ring, `address` is the offset within this packet.
  PacketId packet;
  Address address;
  Bytes size;
  /// For the write index and the doorbell, one past the last id that they cover.
  std::uint64_t value = 0;
  /// A doorbell beyond the write index.
  bool overshoots = false;
};

struct TouchedPacket {
  Bytes slot;
  Packet image;
  ByteMask written = 0;
  bool written_weakly = false;
  /// As in SlotState, when this submission first touched the slot.
  ByteMask prepared = 0;
  bool prepared_weakly = false;
  bool overwrote = false;
  /// No store to its kernargs can have passed without a fault.
  bool kernargs_vouched_for = false;

  [[nodiscard]] bool published() const { return (written & 1U) != 0 && image.header().published(); }
  /// Zero if it has none.
  [[nodiscard]] Address kernargs() const { return published() ? kernarg_address_of(image) : Address{}; }
};

/// A submission's dealings with one queue.
struct QueueUse {
  QueueRef queue;
  std::pmr::map<PacketId, TouchedPacket> packets;
  std::pmr::set<Bytes> slots;
  /// One past the last id that each of these has reached.
  PacketId published_end;
  PacketId write_index;
  PacketId rung_end;
  bool rang = false;
};

/// Where a packet's kernargs are, by its kernel's symbol, or else as far as the stores to them tell.
struct KernargExtent {
  Address start;
  Bytes size;
  bool declared = false;
};

class Submission {
public:
  static constexpr std::size_t most_events = 1U << 20U;

  Submission(Process& process, WriterId writer);

  [[nodiscard]] bool empty() const { return events_.empty(); }
  [[nodiscard]] bool has_packets() const;
  /// It has rung nothing, but other threads' doorbells cover what it published.
  [[nodiscard]] bool rung_by_others() const;
  /// It has rung every queue that it published to.
  [[nodiscard]] bool rung() const;
  /// And nothing is missing: each packet is published, and covered by the write index and a doorbell.
  [[nodiscard]] bool complete() const;
  [[nodiscard]] bool has_touched(const WatchedQueue& queue, Place place) const;
  /// Whether these bytes are, as far as is known, the kernargs of a packet of its own.
  [[nodiscard]] bool owns_kernargs(Address address, Bytes size) const;
  [[nodiscard]] bool owns_signal(Address address) const;

  /// The events that follow are this instruction's.
  void begin_instruction(Address code);
  void call(Address return_address);
  void return_to(Address address);

  /// A fence, or a locked operation on other memory.
  void order(EventKind kind);
  /// An access to memory that is no queue's.
  void access(EventKind kind, Space space, Address address, Bytes size);
  /// At most 8 bytes of a queue. Call it before the access is made.
  void access(EventKind kind, const QueueRef& queue, Place place, std::uint8_t width, std::uint64_t value);
  /// Something has run, or is about to run, at full speed.
  void gap();
  void mark_stepped() { stepped_ = true; }
  /// Whether what was last logged is in order only because of stores or loads that do not trap at full speed.
  [[nodiscard]] bool needs_stepping() const { return needs_stepping_; }

  /// Logs it as it stands, in case it never goes on.
  void suspend();
  /// Logs it and starts afresh. With `keep_tail`, what followed its last access to a queue begins the next one.
  void finish(bool keep_tail);

  [[nodiscard]] std::span<const RawEvent> events() const { return events_; }
  [[nodiscard]] std::span<const Frame> frames() const { return frames_; }
  /// By the address in the packet.
  [[nodiscard]] std::pmr::map<Address, KernargExtent> kernarg_extents() const;

private:
  /// After a gap, the stack is not known.
  void enter_frame();
  RawEvent& add(EventKind kind, Space space);
  QueueUse& use_of(const QueueRef& queue);
  PacketId touch(QueueUse& use, Bytes slot);
  void store_to_ring(QueueUse& use, PacketId id, const RawEvent& event);
  void infer_write_index(QueueUse& use, PacketId end);
  void release_slots(QueueUse& use, bool only_published);
  void set_unfinished(bool unfinished);
  void log();
  void retract();

  Process* process_;
  WriterId writer_;
  std::pmr::vector<RawEvent> events_;
  std::pmr::vector<QueueUse> uses_;
  std::pmr::vector<Frame> frames_;
  FrameId frame_ = no_frame;
  Address code_;
  bool instruction_has_event_ = false;
  bool stepped_ = false;
  bool needs_stepping_ = false;
  bool unfinished_ = false;
  /// What `log` has added to the log, for `retract` to take back.
  std::pmr::vector<capture::LoggedPath*> logged_paths_;
  bool counted_ = false;
  bool counted_as_stepped_ = false;
};

} // namespace aqlsim::stepper

// One queue of a packet processor that we play over real memory. It judges what its fetch unit brings, and takes it
// through core's life cycle. Whatever it reports, the model's processor could have seen too.
#pragma once

#include "harness/steering.hpp"
#include "played/arena.hpp"
#include "played/fetcher.hpp"

#include <aqlsim/core/native_ring.hpp>

namespace aqlsim {

/// A finding before it is put into words, which only the first of many is.
struct Sighting {
  FindingKind kind{};
  /// Follows "packet N".
  std::string_view what;
  PacketPicture packet;
};

class PlayedQueue : public NativeRing {
public:
  /// Nobody can tell that a packet was taken until its slot is released, so whatever changes in it or its kernargs
  /// until then could have been pending at the fetch.
  struct Taken : FetchedPacket {
    /// As they were at the fetch.
    std::vector<std::byte> kernargs;
  };

  /// Keeps a reference to the arena.
  PlayedQueue(const Arena& arena, QueueId id, Processor processor, Fetcher fetcher);

  /// Once the arena is reset, and before the threads start.
  void begin_run(const Habits& habits);
  /// This and the next two return whether anything moved.
  bool step();
  /// Stops holding back: for when the threads have had their chance to overtake.
  bool relent();
  /// For when memory is at rest. If nothing moves, nothing ever will.
  bool settle(const Crew& crew);
  /// Once nothing moves anywhere: notes a packet that is left behind.
  void look_for_stranded_packet();
  void end_run();

  [[nodiscard]] const std::optional<Sighting>& sighting() const { return sighting_; }
  [[nodiscard]] PacketCount taken() const { return PacketCount{next().value - spec().first_id.value}; }

  /// The steps of the life cycle that differ from NativeRing's.
  [[nodiscard]] bool launch(const Taken& taken) const;
  void release_slot(const Taken& taken);

private:
  [[nodiscard]] const QueueSpec& spec() const { return arena_->layout().queues[id_.value]; }
  [[nodiscard]] bool may_fetch() const;
  [[nodiscard]] bool is_signal(Signal signal) const;
  [[nodiscard]] AddressRange kernargs_of(const Packet& packet) const;

  void order_fetch();
  bool receive(const Mailbox& answer);
  void judge(const Packet& packet, PacketId id);
  bool retire(bool relenting);
  bool hear_missed_rings(const Crew& crew);
  void see(FindingKind kind, std::string_view what, PacketId id, const Packet& packet, ByteMask stale = 0);

  const Arena* arena_;
  QueueId id_;
  Processor processor_;
  Fetcher fetcher_;
  Bytes kernarg_size_;
  /// The furthest that any run has got, which tells which slots will be used again.
  PacketId furthest_;

  Habits habits_;
  Bell bell_{};
  QueueLifeCycle<Taken, SlotRelease::at_launch> packets_;
  bool relenting_ = false;
  std::vector<PacketId> rings_;
  std::size_t rings_at_last_wake_ = 0;
  std::optional<Sighting> sighting_;
};

} // namespace aqlsim

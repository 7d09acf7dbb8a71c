// One queue of a packet processor that we play over real memory. It judges what its fetch unit brings, applies core's
// packet rules and gives slots back. Whatever it reports, the model's processor could have seen too.
#pragma once

#include "harness/steering.hpp"
#include "played/arena.hpp"
#include "played/fetcher.hpp"

namespace aqlsim {

/// A finding before it is put into words, which only the first of many is.
struct Sighting {
  FindingKind kind{};
  /// Follows "packet N".
  std::string_view what;
  PacketPicture packet;
};

class PlayedQueue {
public:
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
  [[nodiscard]] PacketCount taken() const { return PacketCount{next_.value - spec().first_id.value}; }

private:
  /// A packet that has not completed. Nobody can tell that it was taken until its slot is given back, so whatever
  /// changes in it or its kernargs until then could have been pending at the fetch.
  struct Taken {
    Packet packet;
    PacketId id;
    AddressRange kernargs;
    /// Where `kernarg_copies_` has them as they were at launch.
    std::size_t copy = 0;
    bool given_back = false;
  };

  [[nodiscard]] const Queue& queue() const { return arena_->bindings().queues[id_.value]; }
  [[nodiscard]] const QueueSpec& spec() const { return arena_->layout().queues[id_.value]; }
  [[nodiscard]] Packet slot_now(PacketId id) const;
  [[nodiscard]] bool may_fetch() const;
  [[nodiscard]] bool is_signal(Signal signal) const;
  [[nodiscard]] AddressRange kernargs_of(const Packet& packet) const;

  void order_fetch();
  bool receive(const Mailbox& answer);
  void judge(const Packet& packet, PacketId id);
  bool retire(bool relenting);
  void give_back(const Taken& taken);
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
  PacketId next_;
  Bell bell_{};
  std::vector<Taken> taken_;
  std::size_t completed_ = 0;
  std::vector<std::byte> kernarg_copies_;
  std::vector<PacketId> rings_;
  std::size_t rings_at_last_wake_ = 0;
  std::optional<Sighting> sighting_;
};

} // namespace aqlsim

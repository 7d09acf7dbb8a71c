// One queue of the software packet processor, over real memory. It judges what its fetch unit brings, and takes it
// through core's life cycle. Whatever it reports, the model's processor could have seen too.
#pragma once

#include "harness/steering.hpp"
#include "soft_processor/arena.hpp"
#include "soft_processor/fetcher.hpp"

#include <aqlsim/core/native_ring.hpp>

namespace aqlsim {

/// A finding without its text. Many runs may have one, and only the first is put into words.
struct RawFinding {
  FindingKind kind{};
  /// Follows "packet N".
  std::string_view what;
  PacketPicture packet;
};

class SoftQueue : public NativeRing {
public:
  /// Nobody can tell that a packet was taken until its slot is released, so whatever changes in it or its kernargs
  /// until then could have been pending at the fetch.
  struct Taken : FetchedPacket {
    /// As they were at the fetch.
    std::vector<std::byte> kernargs;
  };

  /// Keeps references to the first two.
  SoftQueue(const Arena& arena, const KernargSizes& kernarg_sizes, QueueId id, Processor processor, Fetcher fetcher);

  /// Once the arena is reset, and before the threads start.
  void begin_run(const ProcessorPolicy& policy);
  /// This and the next two return whether anything moved.
  bool step();
  /// Ends the policy's delays. Call it once the threads have had their chance to overtake the processor.
  bool stop_delaying();
  /// Call it once no thread will write any more. If nothing moves then, nothing ever will.
  bool settle(const NativeThreads& threads);
  /// Once nothing moves anywhere: notes a packet that is left behind.
  void look_for_stranded_packet();
  void end_run();

  [[nodiscard]] const std::optional<RawFinding>& raw_finding() const { return raw_finding_; }
  [[nodiscard]] PacketCount taken() const { return PacketCount{next().value - spec().first_id.value}; }

  /// The steps of the life cycle that differ from NativeRing's.
  [[nodiscard]] bool launch(const Taken& taken) const;
  void release_slot(const Taken& taken);

private:
  [[nodiscard]] const QueueSpec& spec() const { return arena_->layout().queues[id_.value]; }
  [[nodiscard]] bool may_fetch() const;
  [[nodiscard]] bool is_signal(Signal signal) const;
  [[nodiscard]] Bytes kernarg_size_of(const Packet& packet) const;

  void order_fetch();
  bool receive(const Mailbox& answer);
  void judge(const Packet& packet, PacketId id);
  bool retire(bool hurrying);
  bool note_missed_doorbells(const NativeThreads& threads);
  void see(FindingKind kind, std::string_view what, PacketId id, const Packet& packet, ByteMask stale = 0);

  const Arena* arena_;
  const KernargSizes* kernarg_sizes_;
  QueueId id_;
  Processor processor_;
  Fetcher fetcher_;
  /// How much the fetch unit reads at a kernarg address.
  Bytes fetched_kernargs_;
  /// The furthest that any run has got, which tells which slots will be used again.
  PacketId furthest_;

  ProcessorPolicy policy_;
  DoorbellState bell_{};
  QueueLifeCycle<Taken, SlotRelease::at_launch> packets_;
  bool hurrying_ = false;
  std::vector<PacketId> rings_;
  std::size_t rings_at_last_wake_ = 0;
  std::optional<RawFinding> raw_finding_;
};

} // namespace aqlsim

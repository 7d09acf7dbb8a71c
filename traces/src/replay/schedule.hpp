// Completes every packet as soon as its dependencies allow, so it is never behind the real run unless something
// outside the trace moved a signal. Where the trace shows that the real run got further, it catches up.
#pragma once

#include <aqlsim/core/life_cycle.hpp>
#include <aqlsim/traces/replay.hpp>

namespace aqlsim::trace {

/// The position of a ReplayQueue.
using ReplayQueueIndex = Strong<struct ReplayQueueIndexTag, std::uint32_t>;

/// Enough to name a packet after it has gone. The serial is zero for "none".
struct PacketRef {
  Serial serial;
  PacketId id;
  LineNumber line;
  ReplayQueueIndex queue;
  std::optional<KernelId> kernel;
  PacketKind kind{};

  explicit operator bool() const { return serial.value != 0; }
};

/// The last kernel and the last wait of a queue, at some point in it.
struct Ahead {
  PacketRef kernel;
  PacketRef barrier;
  Signal awaited;
};

struct HeldPacket {
  Submitted submitted;
  Origin origin;
  Serial serial;
  /// How many times the host had set a signal by then.
  std::uint64_t host_stores = 0;
  std::array<Serial, 5> waited_for{};
  PacketProgress progress;

  [[nodiscard]] const Packet& packet() const { return submitted.packet; }
};

/// One of the trace's queues, or a copy in flight, which is replayed as a queue of barriers.
struct ReplayQueue {
  ProcessId process;
  /// Empty for a copy.
  std::optional<QueueId> id;
  SlotCount slots;
  QueueLifeCycle<HeldPacket> packets;
  Ahead ahead;
  Serial last;
  /// The real run is known to have got this far.
  Serial confirmed;
  PacketId read_index;
  /// The last held packet whose slot was seen to be free. It had launched, and may or may not have completed.
  Serial launched;

  /// The first is blocked.
  [[nodiscard]] const std::list<HeldPacket>& held() const { return packets.in_flight(); }
};

struct SignalState {
  /// Empty until the host sets or sees it.
  std::optional<std::int64_t> value;
  /// What the host last made it; completions have only lowered it since.
  std::int64_t host_value = 0;
  bool external = false;
  bool destroyed = false;
  /// Threads that wait for it now.
  std::uint32_t watchers = 0;
  /// HeldPacket::host_stores when the value became known.
  std::uint64_t known_since = 0;
  /// The next serial when it was last zero, and when it was last used.
  Serial zero_until;
  Serial used;
  /// The last packet to name it as its completion signal, and the last such packet to complete.
  PacketRef setter;
  Serial completed;
  Ahead ahead_of_setter;
  /// The queues whose first packet waits for it, each with that packet. Some of those may have completed since.
  std::vector<std::pair<ReplayQueueIndex, Serial>> waiters;
};

struct SignalKey {
  ProcessId process;
  Signal signal;

  friend bool operator==(const SignalKey&, const SignalKey&) = default;
  friend bool operator<(const SignalKey& left, const SignalKey& right) {
    return std::pair{left.process, left.signal.handle} < std::pair{right.process, right.signal.handle};
  }
  struct Hash {
    std::size_t operator()(const SignalKey& key) const noexcept {
      return key.signal.handle.value ^ std::uint64_t{key.process.value} << 40U;
    }
  };
};

PacketRef ref_of(const HeldPacket& packet, ReplayQueueIndex queue);

class Schedule {
public:
  explicit Schedule(std::span<Observer* const> observers) : observers_(observers) {}

  /// Only a recording shows every signal from its creation.
  void set_source(Source source) { recorded_ = source == Source::recorder; }
  void add_queue(ProcessId process, const QueueCreated& created);
  void submit(const Origin& origin, const Submitted& submitted);
  void submit(const Origin& origin, const CopySubmitted& copy);
  void change(ProcessId process, const SignalChanged& changed);
  void see(ProcessId process, const SignalSeen& seen);
  /// `next` is the id that the queue's next packet gets.
  void see_read_index(QueueId id, PacketId read_index, PacketId next);
  /// A watched signal is not forgotten.
  void watch(ProcessId process, Signal signal) { ++state_of(process, signal).watchers; }
  void unwatch(ProcessId process, Signal signal) { --state_of(process, signal).watchers; }
  /// Call it between records.
  void bound_signals() {
    if (signals_.size() > signals_before_sweep_) {
      forget_settled_signals();
    }
  }

  /// Takes every awaited signal that the trace never mentions as set from outside.
  void release_external();
  /// Does the same for signals that a log first sets long after a packet began to wait: the packet may mean an
  /// earlier use of the handle, from before the log. Returns whether there was one.
  bool release_reused();
  /// And for the signals of barriers whose slots were seen to be free.
  bool release_launched();

  [[nodiscard]] bool recorded() const { return recorded_; }
  [[nodiscard]] const std::vector<ReplayQueue>& queues() const { return queues_; }
  [[nodiscard]] const ReplayQueue& queue(QueueId id) const { return queues_[index_of_queue_.at(id.value).value]; }
  [[nodiscard]] const SignalState* find(ProcessId process, Signal signal) const;
  [[nodiscard]] bool is_held(const PacketRef& ref) const;
  [[nodiscard]] std::uint64_t external_signals() const { return external_signals_; }
  /// Whether a stalled packet was let through only to keep within limits::held_packets.
  [[nodiscard]] bool overflowed() const { return overflowed_; }
  /// Whether a signal that was taken as external may be one that was forgotten to keep within limits::live_signals.
  [[nodiscard]] bool missed_signal() const { return missed_signal_; }

private:
  struct Steps;

  void submit(ReplayQueueIndex index, const Origin& origin, const Submitted& submitted);
  void bound_backlog(ReplayQueueIndex index);
  SignalState& state_of(ProcessId process, Signal signal);
  void forget_settled_signals();
  bool is_met(ProcessId process, HeldPacket& packet, DependencyIndex index, const Dependency& dependency);
  /// Notes which dependencies are met now, and returns whether that is enough.
  bool may_pass(ProcessId process, HeldPacket& packet);
  void block(ReplayQueueIndex index);
  void complete(ReplayQueueIndex index, const Completion& completion);
  void complete_held(ReplayQueueIndex index, HeldPacket& packet);
  void set_value(SignalState& state, std::int64_t value);
  void wake_waiters(SignalState& state);
  void run_woken();
  void take_as_external(SignalState& state);
  /// The real run completed the queue's packets up to `last`.
  void catch_up(ReplayQueueIndex queue, Serial last);
  template <class Test> bool release_where(Test is_external);

  std::span<Observer* const> observers_;
  bool recorded_ = true;
  std::vector<ReplayQueue> queues_;
  std::vector<ReplayQueueIndex> index_of_queue_;
  std::vector<ReplayQueueIndex> free_copy_queues_;
  std::vector<ReplayQueueIndex> woken_;
  std::unordered_map<SignalKey, SignalState, SignalKey::Hash> signals_;
  /// A signal is mostly set, named by a packet and completed in a row.
  std::pair<const SignalKey, SignalState>* last_signal_ = nullptr;
  std::size_t signals_before_sweep_ = 0;
  Serial next_{1};
  /// The next serial when the schedule was last found to be behind the real run.
  Serial behind_until_;
  std::uint64_t host_stores_ = 0;
  std::size_t held_ = 0;
  std::uint64_t external_signals_ = 0;
  /// How often a signal with a known value was taken as external.
  std::uint64_t overruled_ = 0;
  bool overflowed_ = false;
  bool forgot_existing_signals_ = false;
  bool missed_signal_ = false;
};

} // namespace aqlsim::trace

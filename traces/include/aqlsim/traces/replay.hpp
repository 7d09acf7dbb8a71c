// Replays a trace under a correct writer: are its packets valid, and can each of them complete?
#pragma once

#include <aqlsim/core/finding.hpp>
#include <aqlsim/core/trace_observer.hpp>

#include <filesystem>
#include <memory>

namespace aqlsim {

namespace limits {
/// Packets behind barriers that the trace has not yet released, in all queues.
inline constexpr std::size_t held_packets = 65536;
/// Signals that are above zero or awaited at one time.
inline constexpr std::size_t live_signals = 131072;
/// Bytes of a kernel's name in a result.
inline constexpr std::size_t reported_name = 1024;
} // namespace limits

namespace trace {

struct TracedPacket {
  /// Empty for a copy.
  std::optional<QueueId> queue;
  PacketId id;
  PacketKind kind{};
  /// Empty if it runs none, or the trace does not name it.
  std::string kernel;
  LineNumber line;
};

struct Wait {
  Origin origin;
  /// Empty if the waiter is the thread of `origin`.
  std::optional<TracedPacket> packet;
  /// The first kernel behind that packet.
  std::optional<TracedPacket> holds_up;
  /// Null for a barrier-OR without signals.
  Signal signal;
  Condition condition;
  /// Set if the signal is stuck at a known value.
  std::optional<std::int64_t> value;
  /// Whose completion should end the wait.
  std::optional<TracedPacket> setter;
  /// The last kernel ahead of the setter.
  std::optional<TracedPacket> after;
};

enum class ChainEnd : std::uint8_t {
  /// The last setter is behind a packet that the chain has already named.
  cycle,
  /// The trace knows the last signal, and nothing in it is left to set it.
  unset,
  /// The last signal comes from outside the trace.
  external,
  /// The last setter can complete; the trace ends without showing that it did.
  running,
};
constexpr auto names_of(ChainEnd) { return name_list("cycle", "unset", "external", "running"); }

/// Each wait's setter is held up by the next wait.
struct Chain {
  std::vector<Wait> waits;
  ChainEnd end{};
  /// Waits in the middle of a long chain that are not listed.
  std::size_t omitted = 0;
};

struct QueueSummary {
  ProcessId process;
  QueueCreated created;
  PacketCount packets;
  /// Ids that the trace skips.
  PacketCount unseen;
  /// Those that can never complete.
  PacketCount stalled;
  /// Empty if it ran none, or the trace does not name it.
  std::string last_kernel;
};

/// What the runtime said, or what is missing from the trace.
struct Remark {
  std::string text;
  LineNumber line;
};

struct ReplayResult {
  Verdict verdict = Verdict::inconclusive;
  /// An invalid packet or a deadlock.
  std::optional<Finding> finding;
  /// Why it is inconclusive.
  std::string reason;
  Source source{};
  /// By PacketKind. A log's fault dumps are counted too.
  std::array<PacketCount, names_of(PacketKind{}).size()> packets{};
  std::uint64_t copies = 0;
  std::vector<QueueSummary> queues;
  /// Signals that packets waited for and that nothing in the trace set. They are taken to have been set.
  std::uint64_t external_signals = 0;
  /// What was still waiting when the trace ended, worst first.
  std::vector<Chain> chains;
  /// The first few of each.
  std::vector<TracedPacket> snapshots;
  std::vector<Remark> faults;
  std::vector<Remark> gaps;
  std::uint64_t gap_count = 0;

  [[nodiscard]] PacketCount count(PacketKind kind) const { return packets.at(static_cast<std::size_t>(kind)); }
  [[nodiscard]] PacketCount total() const;
  [[nodiscard]] std::string report() const;
};

/// Give it a trace's records, then call `finish`. Throws InputError past a limit.
class Replay final : public Sink {
public:
  /// The observers must outlive it.
  explicit Replay(std::vector<Observer*> observers = {});
  ~Replay() override;

  void accept(const Record& record) override;
  /// Throws InputError if the trace is whole and holds no packet.
  ReplayResult finish();

private:
  class State;
  std::unique_ptr<State> state_;
};

/// Reads any file that read_trace does.
ReplayResult replay(const std::filesystem::path& path, std::vector<Observer*> observers = {});

} // namespace trace
} // namespace aqlsim

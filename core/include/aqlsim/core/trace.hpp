// What a program did to its queues, as a stream of records. The recorder and the importers produce it; the file
// writer, replay, the timed model and the timeline consume it. Nothing has to hold a whole trace.
#pragma once

#include <aqlsim/core/packet_rules.hpp>

#include <chrono>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>

namespace aqlsim {

using ProcessId = Strong<struct ProcessIdTag, std::uint32_t>;
/// A thread as the traced program knows it: a kernel thread id or a pthread handle.
using NativeThreadId = Strong<struct NativeThreadIdTag, std::uint64_t>;
using LineNumber = Strong<struct LineNumberTag, std::uint64_t>;

namespace limits {
inline constexpr std::size_t trace_queues = 65536;
inline constexpr std::size_t trace_kernels = 262144;
/// One kernel name or message.
inline constexpr Bytes trace_text{std::uint64_t{1} << 18U};
/// All different kernel names together.
inline constexpr Bytes trace_kernel_names{std::uint64_t{16} << 20U};
inline constexpr std::size_t copy_dependencies = 64;
} // namespace limits

namespace trace {

using Actor = std::pair<ProcessId, NativeThreadId>;

/// Who did it and when. Zero stands for unknown.
struct Origin {
  /// Signal handles mean something only within their process.
  ProcessId process;
  NativeThreadId thread;
  /// From an arbitrary start. It may step back between records.
  std::chrono::nanoseconds time{};
  /// In an imported text file.
  LineNumber line;

  [[nodiscard]] Actor actor() const { return {process, thread}; }
};

enum class Source : std::uint8_t { recorder, hip_log, profile };
constexpr auto names_of(Source) { return name_list("recorder", "hip-log", "profile"); }

/// The first record. Only the recorder sees doorbells and signal values; importers put a Doorbell after each
/// packet, and a SignalChanged to 1 before each use of a completion signal, as HIP does.
struct Started {
  Source source = Source::recorder;
};

/// Comes before any other mention of the queue. Queues are numbered from 0, across all processes.
struct QueueCreated {
  QueueId queue;
  /// Zero if unknown.
  SlotCount slots;
  /// What the program calls it.
  Address address;
  GpuId gpu;
  MemoryType ring = MemoryType::write_back;
  /// The trace starts after the queue did.
  bool already_running = false;
};

struct QueueDestroyed {
  QueueId queue;
};

/// Comes before any other mention of the kernel. Kernels are numbered from 0; KernelTable sees to both.
struct KernelNamed {
  KernelId kernel;
  std::string_view name;
};

/// When a kernel ran, on the clock of Origin::time.
struct Interval {
  std::chrono::nanoseconds start{};
  std::chrono::nanoseconds end{};
};

/// A packet was published. The packets of one queue come in ring order; ids skip packets that were not seen.
struct Submitted {
  Packet packet;
  QueueId queue;
  PacketId id;
  std::optional<KernelId> kernel;
  /// A sample of the read index, taken at about the same time.
  std::optional<PacketId> read_index;
  std::optional<Interval> ran;
};

/// The packets that a thread submitted to the queue since its last doorbell are one batch.
struct Doorbell {
  QueueId queue;
  PacketId last;
};

/// A packet found in a ring after a fault. It is not a submission.
struct Snapshot {
  Packet packet;
  QueueId queue;
  std::optional<KernelId> kernel;
  PacketId read_index;
  PacketId write_index;
};

enum class SignalChange : std::uint8_t { created, stored, added, destroyed };
constexpr auto names_of(SignalChange) { return name_list("created", "stored", "added", "destroyed"); }

/// The host changed a signal. A signal that no record creates or stores to belongs to something outside the trace.
struct SignalChanged {
  Signal signal;
  SignalChange change = SignalChange::stored;
  std::int64_t value = 0;
};

/// A copy engine waits until each dependency is zero, then adds `completion_step` to `completion`.
struct CopySubmitted {
  std::span<const Signal> dependencies;
  Signal completion;
};

/// A thread began to wait. Its next record, of any kind, shows that the wait is over.
struct HostWaited {
  /// Null if the trace does not say what it waits for, or if any of several signals would do.
  Signal signal;
  Condition condition;
};

/// The host saw this value, for instance when a wait returned.
struct SignalSeen {
  Signal signal;
  std::int64_t value = 0;
};

/// The runtime reported a fault or a queue error.
struct Faulted {
  std::string_view message;
};

/// Something was lost or could not be read, so the trace cannot be called clean.
struct Gap {
  std::string_view reason;
};

/// The process shut its runtime down or exited by itself. A killed process has no such record.
struct Ended {};

/// A queue's indices, as the program sees them. The last sample shows packets that were begun and never submitted.
struct QueueSeen {
  QueueId queue;
  PacketId write_index;
  /// One more than the highest doorbell value.
  PacketId rung_until;
  std::optional<PacketId> read_index;
};

/// The host registered a handler for the signal, or one has run for the last time.
struct HandlerChanged {
  Signal signal;
  bool registered = true;
};

using Body =
    std::variant<Started, QueueCreated, QueueDestroyed, KernelNamed, Submitted, Doorbell, Snapshot, SignalChanged,
                 CopySubmitted, HostWaited, SignalSeen, Faulted, Gap, Ended, QueueSeen, HandlerChanged>;

/// Its views are valid only during the call that passes it.
struct Record {
  Origin origin;
  Body body;
};

class Sink {
public:
  virtual ~Sink() = default;

  virtual void accept(const Record& record) = 0;
};

/// Numbers kernel names, and tells a sink about each new one.
class KernelTable {
public:
  /// Throws InputError past a limit.
  KernelId id_of(std::string_view name, const Origin& origin, Sink& sink);

private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  std::unordered_map<std::string, KernelId, Hash, std::equal_to<>> ids_;
  Bytes size_;
};

} // namespace trace
} // namespace aqlsim

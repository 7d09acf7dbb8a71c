// What the stepper, inside the audited process, leaves for aqlsim. It is shared memory, so it survives any exit.
#pragma once

#include <aqlsim/core/event.hpp>
#include <aqlsim/hw/capture.hpp>

#include <algorithm>
#include <atomic>
#include <climits>

namespace aqlsim::capture {

/// Names the file that holds the Log.
inline constexpr const char* log_variable = "AQLSIM_CAPTURE_LOG";

/// What an access touched. `buffer` is kernargs, and `elsewhere` any memory that is not otherwise listed.
enum class Space : std::uint8_t { elsewhere, ring, write_index, read_index, doorbell, buffer, hdp_flush };

/// Stands for an address of the audited process, which means nothing outside it.
struct Place {
  Space space{};
  std::uint32_t index = 0;
  Bytes offset;
};

/// How an event is known.
enum class Evidence : std::uint8_t {
  executed,
  /// From its effect on the queue: it ran before stepping began, or on another thread.
  inferred,
  /// A store that may have been made out of sight.
  assumed,
  /// No event, but a stretch that ran at full speed and may hold a fence.
  gap,
};

using ModuleId = Strong<struct ModuleIdTag, std::uint32_t>;

/// An instruction, named so that the file on disk is enough to look it up.
struct Code {
  ModuleId module;
  /// Zero for no instruction.
  Bytes offset;

  friend auto operator<=>(const Code&, const Code&) = default;
};

/// An instruction, then the return addresses above it.
using CallChain = std::array<Code, 5>;

/// Packets are numbered from 0 within their path.
struct LoggedEvent {
  EventKind kind{};
  Evidence evidence{};
  bool same_instruction = false;
  std::uint8_t width = 0;
  /// For the ring, the index is a packet; for a buffer, the first packet that has these kernargs.
  Place place;
  /// For the write index and the doorbell, how many of the path's packets the new value covers.
  std::uint64_t value = 0;
  CallChain calls{};
};

struct LoggedPacket {
  /// As the program left it.
  Packet image;
  /// The packet whose kernargs this one has, itself included.
  std::uint32_t kernargs_of = 0;
  bool kernargs_on_device = false;
  /// Its slot held a packet that the processor had not given back.
  bool overwrote = false;
};

struct LoggedPath {
  /// Zero once the only submission that took it has gone further.
  std::atomic<std::int64_t> submissions;
  /// Equal for paths that look the same when they are not stepped.
  std::uint64_t outline;
  /// Another thread rang the doorbell for it.
  bool rung_elsewhere;
  /// At full speed, a wrong variant of it would look the same.
  bool needs_stepping;
  QueueSpec queue;
  std::uint32_t packet_count;
  std::uint32_t event_count;
  std::array<LoggedPacket, limits::path_packets> packets;
  std::array<LoggedEvent, limits::path_events> events;
};

enum class Problem : std::uint8_t {
  unreliable_stepping,
  undecoded_access,
  not_stepped,
  path_too_long,
  too_many_paths,
  too_many_modules,
  shared_slot,
  split_packet,
  foreign_queue,
};
constexpr auto names_of(Problem) {
  return name_list("single-stepping does not work here, as under Valgrind or a debugger",
                   "an access to a queue could not be decoded", "a part of the call could not be stepped",
                   "a submission is past the limit on packets or events", "the limit on distinct paths was passed",
                   "the limit on libraries was passed", "two threads wrote to one slot at once",
                   "a packet was begun with weakly ordered stores in another submission",
                   "a queue is intercepted by another tool, or was not made by hsa_queue_create");
}

struct LoggedProblem {
  std::atomic<bool> seen;
  Code code;
};

/// Entries that any process may claim. It starts as zero bytes.
template <class Entry, std::size_t Capacity> struct SharedList {
  std::atomic<std::uint64_t> claimed;
  std::array<Entry, Capacity> entries;

  /// Null when it is full.
  Entry* claim() {
    const std::uint64_t index = claimed.fetch_add(1);
    return index < Capacity ? &entries.at(index) : nullptr;
  }
  [[nodiscard]] std::span<const Entry> list() const {
    return {entries.data(), std::min<std::size_t>(claimed, Capacity)};
  }
};

struct Log {
  std::atomic<std::uint64_t> queues;
  std::atomic<std::uint64_t> submissions;
  std::atomic<std::uint64_t> stepped;
  /// Submissions that have written to a ring and that no path accounts for yet.
  std::atomic<std::int64_t> unfinished;
  /// Ids that a write index has passed, and that have no packet yet.
  std::atomic<std::int64_t> unpublished_ids;
  std::array<LoggedProblem, names_of(Problem{}).size()> problems;
  SharedList<std::array<char, PATH_MAX>, limits::modules> modules;
  SharedList<LoggedPath, limits::paths> paths;
};

/// What capture_call hands to the stepper.
struct CallRequest {
  Log* log;
  const hsa_queue_s* queue;
  CallOptions options;
  void (*call)(const void* context);
  const void* context;
};

} // namespace aqlsim::capture

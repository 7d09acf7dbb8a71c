// The cycle-approximate model: one run of the search's machine, in which the earliest step always comes next.
#pragma once

#include <aqlsim/core/finding.hpp>
#include <aqlsim/core/scenario.hpp>
#include <aqlsim/sim/profile.hpp>

#include <atomic>
#include <span>

namespace aqlsim {

/// What a host thread spends its time on.
enum class ThreadTime : std::uint8_t { instructions, cache_miss, store_drain, device_read, ring_full, waiting };
constexpr auto names_of(ThreadTime) {
  return name_list("instructions", "cache-miss", "store-drain", "device-read", "ring-full", "waiting");
}

/// What a packet processor spends its time on, up to its last launch.
enum class QueueTime : std::uint8_t { idle, doorbell_and_fetch, barrier_bit, barrier_packet, decode, acquire, launch };
constexpr auto names_of(QueueTime) {
  return name_list("idle", "doorbell-and-fetch", "barrier-bit", "barrier-packet", "decode", "acquire", "launch");
}

/// Percentiles are within 0.4%.
struct Latency {
  Nanoseconds mean{};
  Nanoseconds p50{};
  Nanoseconds p90{};
  Nanoseconds p99{};
  Nanoseconds max{};
};

struct Timing {
  /// The scenario's or the writer's.
  std::string name;
  /// If either is set the run ended early, and the figures go up to there. Their absence is no verdict: this is one
  /// run of many.
  std::optional<Finding> finding;
  std::string reason;

  /// Until all threads have ended and all packets have completed.
  Nanoseconds elapsed{};
  PacketCount packets;
  /// Both from a packet's first store.
  Latency to_launch;
  Latency to_completion;
  /// The slots in use that a packet finds when it is rung: its own and those of earlier packets.
  double mean_occupancy = 0;
  SlotCount peak_occupancy;
  /// Summed over threads, and over queues.
  EnumMap<ThreadTime, Nanoseconds> threads;
  EnumMap<QueueTime, Nanoseconds> queues;

  [[nodiscard]] bool finished() const { return !finding && reason.empty(); }
  [[nodiscard]] double packets_per_second() const;
  /// All of the threads' time that was not spent waiting for a slot or for someone else.
  [[nodiscard]] Nanoseconds submitting() const;
};

struct TimingOptions {
  Profile profile = default_profile();
  Processor processor = Processor::amd;
  /// A spent budget gives a reason.
  std::chrono::milliseconds time_budget{60'000};
  Bytes memory_budget{std::uint64_t{900} << 20U};
  const std::atomic<bool>* cancel = nullptr;
};

namespace limits {
/// Of all the producers of a timed Workload.
inline constexpr PacketCount timed_packets{16384};
} // namespace limits

/// Throws InputError if the scenario is malformed or past a limit.
Timing time_scenario(const Scenario& scenario, const TimingOptions& options = {});

/// The three kinds, with the reservation and the omitted fences of `like`.
std::vector<Writer> each_writer(Writer like = {});

/// The workload with each of the three writers in place of its own.
std::vector<Timing> time_writers(Workload workload, const TimingOptions& options = {});

/// A table with a column for each, then why any of them ended early.
std::string side_by_side(std::span<const Timing> timings);

/// "850 ns", "1.38 us".
std::string to_string(Nanoseconds time);

} // namespace aqlsim

// The figures of a timed run, in memory that does not grow with its length.
#pragma once

#include <aqlsim/sim/timing.hpp>

#include <algorithm>
#include <bit>

namespace aqlsim::sim {

/// One instruction, where std::max on durations is three branches.
constexpr Nanoseconds later(Nanoseconds one, Nanoseconds other) {
  return Nanoseconds{one.count() > other.count() ? one.count() : other.count()};
}

/// A double's exponent and the top of its mantissa name a bucket, which is at most 1/128 wide.
class LatencyHistogram {
public:
  void add(Nanoseconds time) {
    const double bounded = std::min(std::max(time.count(), shortest), longest);
    ++counts_[(std::bit_cast<std::uint64_t>(bounded) >> dropped_bits) - first_bucket];
    sum_ += time;
    least_ = Nanoseconds{std::min(least_.count(), time.count())};
    most_ = later(most_, time);
  }
  [[nodiscard]] Latency summary() const;

private:
  static constexpr unsigned dropped_bits = 52 - 7;
  static constexpr double shortest = 1;
  /// 52 days.
  static constexpr double longest = 0x1p52;
  static constexpr std::uint64_t first_bucket = std::bit_cast<std::uint64_t>(shortest) >> dropped_bits;

  std::vector<std::uint64_t> counts_ =
      std::vector<std::uint64_t>((std::bit_cast<std::uint64_t>(longest) >> dropped_bits) - first_bucket + 1);
  Nanoseconds sum_{};
  Nanoseconds least_ = Nanoseconds::max();
  Nanoseconds most_{};
};

class Tally {
public:
  void add_launch(Nanoseconds latency, SlotCount occupancy) {
    to_launch_.add(latency);
    ++packets_.value;
    occupancy_sum_ += occupancy.value;
    peak_occupancy_ = std::max(peak_occupancy_, occupancy);
  }
  void add_completion(Nanoseconds latency) { to_completion_.add(latency); }
  /// The run lasts at least until then.
  void reach(Nanoseconds then) { elapsed_ = later(elapsed_, then); }

  /// Without the threads' time, which their clocks keep.
  [[nodiscard]] Timing summary(std::string name) const;

  EnumMap<QueueTime, Nanoseconds> queues;

private:
  Nanoseconds elapsed_{};
  PacketCount packets_;
  std::uint64_t occupancy_sum_ = 0;
  SlotCount peak_occupancy_;
  LatencyHistogram to_launch_;
  LatencyHistogram to_completion_;
};

} // namespace aqlsim::sim

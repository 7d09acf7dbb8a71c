// Which submissions are stepped. Even at full speed a submission traps at a few landmarks: its first kernarg store,
// its reservation, and each ring access, known fence and doorbell. A segment is the way from one landmark to the next.
#pragma once

#include <aqlsim/core/types.hpp>

#include <memory_resource>
#include <unordered_map>

namespace aqlsim::stepper {

using Segment = Strong<struct SegmentTag, std::uint64_t>;

class Sampler {
public:
  /// Everything is stepped until this many steps have been taken, so small programs are checked in full.
  static constexpr std::uint64_t unconditional_steps = 10'000;
  static constexpr std::uint32_t steps_per_segment = 8;
  /// After that, one submission in so many. A prime, so that it falls in with no loop of the program's.
  static constexpr std::uint64_t spot_check_interval = 4093;

  void count_step() { ++steps_; }

  /// Counts a passage, and returns whether the segment needs more stepping.
  bool pass(Segment segment) { return passages_[segment.value]++ < steps_per_segment || steps_ < unconditional_steps; }
  bool spot_check() { return ++submissions_ % spot_check_interval == 0; }
  /// For the first segment of a submission that turned off the known way, or is safe only by what does not trap: the
  /// next ones are stepped from their start.
  void forget(Segment segment) { passages_[segment.value] = 0; }
  /// For a first segment that led to no submission, such as a store to a data buffer.
  void discourage(Segment segment) { passages_[segment.value] += steps_per_segment / 2; }

private:
  std::pmr::unordered_map<std::uint64_t, std::uint64_t> passages_;
  std::uint64_t steps_ = 0;
  std::uint64_t submissions_ = 0;
};

} // namespace aqlsim::stepper

#include "timing/tally.hpp"

#include <numeric>

namespace aqlsim::sim {

Latency LatencyHistogram::summary() const {
  std::vector<std::uint64_t> up_to(counts_.size());
  std::partial_sum(counts_.begin(), counts_.end(), up_to.begin());
  const std::uint64_t total = up_to.back();
  if (total == 0) {
    return {};
  }
  const auto percentile = [&](std::uint64_t percent) {
    const auto bucket =
        static_cast<std::uint64_t>(std::ranges::lower_bound(up_to, (total * percent + 99) / 100) - up_to.begin());
    const auto middle = std::bit_cast<double>((2 * (first_bucket + bucket) + 1) << (dropped_bits - 1));
    return std::clamp(Nanoseconds{middle}, least_, most_);
  };
  return {sum_ / static_cast<double>(total), percentile(50), percentile(90), percentile(99), most_};
}

Timing Tally::summary(std::string name) const {
  return {.name = std::move(name),
          .elapsed = elapsed_,
          .packets = packets_,
          .to_launch = to_launch_.summary(),
          .to_completion = to_completion_.summary(),
          .mean_occupancy =
              static_cast<double>(occupancy_sum_) / static_cast<double>(std::max<std::uint64_t>(packets_.value, 1)),
          .peak_occupancy = peak_occupancy_,
          .queues = queues};
}

} // namespace aqlsim::sim

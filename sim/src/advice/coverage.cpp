#include "advice/coverage.hpp"

#include <algorithm>

namespace aqlsim::fencing {

void keep_text(std::optional<Instruction>& instruction, TextPool& texts) {
  if (instruction) {
    instruction->site = texts.keep(instruction->site);
  }
}

std::uint64_t CoveredPoint::visits_per_run() const {
  std::uint64_t total = 0;
  for (const auto& [runner, most] : visits) {
    total += std::uint64_t{runner.copies.value} * most;
  }
  return total;
}

std::optional<std::size_t> Coverage::visit(const Point& point, const PointContext& now) {
  const std::scoped_lock lock{lock_};
  auto known = std::ranges::find_if(points_, [&point](const Point& other) { return other == point; });
  if (known == points_.end()) {
    if (points_.size() == limits::advice_places) {
      overflowed_ = true;
      return std::nullopt;
    }
    known = points_.insert(known, {point, now, {}});
    keep_text(known->at, texts_);
    keep_text(known->after, texts_);
  }
  PointContext& ever = known->context;
  ever.unfenced_store |= now.unfenced_store;
  ever.undrained_store |= now.undrained_store;
  ever.device_store |= now.device_store;
  ever.value_judged |= now.value_judged;
  ever.acquire = std::min(ever.acquire, now.acquire);
  ever.release = std::min(ever.release, now.release);
  return static_cast<std::size_t>(known - points_.begin());
}

void Coverage::count(std::size_t point, const Runner& runner, std::uint32_t visits) {
  const std::scoped_lock lock{lock_};
  std::uint32_t& most = points_[point].visits[runner];
  most = std::max(most, visits);
}

} // namespace aqlsim::fencing

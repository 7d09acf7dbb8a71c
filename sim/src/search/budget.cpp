#include "search/budget.hpp"

#include <fmt/core.h>

namespace aqlsim::sim {

void Budget::spend(Bytes in_use, StateCount states, RunCount runs) {
  const std::chrono::nanoseconds now = elapsed();
  if (options_->cancel != nullptr && *options_->cancel) {
    throw Undecided("interrupted");
  }
  // Compared in milliseconds, since a budget that means "no limit" overflows nanoseconds.
  if (std::chrono::floor<std::chrono::milliseconds>(now) >= options_->time_budget) {
    throw Undecided(fmt::format("the time budget of {:g} s is spent",
                                std::chrono::duration<double>{options_->time_budget}.count()));
  }
  if (in_use > options_->memory_budget) {
    throw Undecided(fmt::format("the memory budget of {:g} MiB is spent",
                                static_cast<double>(options_->memory_budget.value) / (1U << 20U)));
  }
  if (options_->on_progress && now >= next_progress_.load()) {
    next_progress_ = now + progress_period;
    const std::scoped_lock lock{*progress_lock_};
    options_->on_progress({processor_, states, runs, now});
  }
}

} // namespace aqlsim::sim

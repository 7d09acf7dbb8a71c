// Time, memory, cancellation and progress of one processor's search.
#pragma once

#include "memory/undecided.hpp"

#include <aqlsim/sim/check.hpp>

#include <mutex>

namespace aqlsim::sim {

/// Several jobs may share one.
class Budget {
public:
  /// `progress_lock` serialises the user's callback across all budgets of a check.
  Budget(const CheckOptions& options, Processor processor, std::mutex& progress_lock)
      : options_(&options), processor_(processor), progress_lock_(&progress_lock) {}

  /// Throws Undecided if something is spent.
  void spend(Bytes in_use, StateCount states = {}, RunCount runs = {});

  [[nodiscard]] std::chrono::nanoseconds elapsed() const { return std::chrono::steady_clock::now() - start_; }

private:
  static constexpr std::chrono::milliseconds progress_period{200};

  const CheckOptions* options_;
  Processor processor_;
  std::mutex* progress_lock_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::atomic<std::chrono::nanoseconds> next_progress_{progress_period};
};

} // namespace aqlsim::sim

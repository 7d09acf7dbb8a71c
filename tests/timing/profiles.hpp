#pragma once

#include <aqlsim/sim/timing.hpp>

namespace aqlsim::test {

/// Everything else is free, so that a test can add a run's time up in its head.
inline Profile only(std::initializer_list<std::pair<Cost, double>> nanoseconds) {
  Profile profile;
  for (const auto& [cost, time] : nanoseconds) {
    profile.costs[cost] = Nanoseconds{time};
  }
  return profile;
}

} // namespace aqlsim::test

#pragma once

#include <aqlsim/core/types.hpp>

#include <future>
#include <vector>

namespace aqlsim::sim {

/// Calls `work` on that many threads, the caller's among them, and passes on what it throws.
template <class Work> void run_jobs(ThreadCount jobs, const Work& work) {
  std::vector<std::future<void>> others;
  while (others.size() + 1 < jobs.value) {
    others.push_back(std::async(std::launch::async, work));
  }
  work();
  for (std::future<void>& other : others) {
    other.get();
  }
}

} // namespace aqlsim::sim

#pragma once

#include <aqlsim/hw/host_backend.hpp>
#include <aqlsim/sim/check.hpp>

#include <doctest/doctest.h>
#include <sched.h>

namespace aqlsim::test {

inline bool has_one_cpu() {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  return CPU_COUNT(&allowed) < 2;
}

/// Runs until the kind shows. The limit is generous, since a loaded machine seldom runs two threads at once.
inline bool shows(Backend& backend, const Scenario& scenario, FindingKind kind, RunOptions options = {}) {
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds{30};
  options.only_finding = kind;
  for (options.runs.value = 32; std::chrono::steady_clock::now() < give_up; ++options.seed.value) {
    if (backend.run(scenario, options).verdict == Verdict::violation) {
      return true;
    }
    options.runs.value += options.runs.value / 2;
  }
  return false;
}

/// The report of what a thousand runs found, which should be nothing.
inline std::string anything_in(Backend& backend, const Scenario& scenario, RunOptions options = {}) {
  options.runs.value = 1000;
  const RunResult result = backend.run(scenario, options);
  return result.finding ? report(*result.finding) : result.runs == options.runs ? "" : "the runs did not finish";
}

/// `make(true)` has the bug and `make(false)` does not, on hardware and in the model.
template <class Make> void check_pair(FindingKind kind, Make make, Processor processor = Processor::hsa) {
  HostBackend host;
  CHECK(shows(host, make(true), kind, {.processor = processor}));
  CHECK(anything_in(host, make(false), {.processor = processor}) == "");
  CHECK(check(make(true), {.processors = {processor}}).verdict() == Verdict::violation);
  CHECK(check(make(false), {.processors = {processor}}).clean());
}

} // namespace aqlsim::test

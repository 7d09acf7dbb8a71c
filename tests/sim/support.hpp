#pragma once

#include <aqlsim/sim/outcomes.hpp>

#include <doctest/doctest.h>

namespace aqlsim::test {

inline constexpr std::uint64_t one = 1;

inline CheckOptions on(Processor processor) { return {.processors = {processor}}; }

/// The finding's name, "clean" or "inconclusive". A finding's witness must replay, with and without the code.
inline std::string answer(const Scenario& scenario, const CheckOptions& options = on(Processor::hsa)) {
  const ProcessorResult result = check(scenario, options).results.front();
  if (!result.finding) {
    return std::string{name(result.verdict)};
  }
  for (const ProcessorResult& again : {replay(*result.witness), replay(*result.witness, scenario)}) {
    REQUIRE_MESSAGE(again.finding.has_value(), again.reason);
    CHECK(report(*again.finding) == report(*result.finding));
  }
  return std::string{name(result.finding->kind)};
}

inline std::string reason_for(const Scenario& scenario, const CheckOptions& options = on(Processor::hsa)) {
  const ProcessorResult result = check(scenario, options).results.front();
  CHECK(result.verdict == Verdict::inconclusive);
  return result.reason;
}

inline bool mentions(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

/// One thread on one queue: `body(port, queue)`.
template <class Body> Scenario one_producer(Body body, QueueSpec spec = {}, Scenario scenario = Scenario{}) {
  scenario.add_thread("producer", [=, queue = scenario.add_queue(spec)](EventPort& port) { body(port, port[queue]); });
  return scenario;
}

} // namespace aqlsim::test

#include "support.hpp"

#include <aqlsim/sim/check.hpp>
#include <aqlsim/traces/pattern.hpp>
#include <aqlsim/traces/rerun.hpp>

#include <algorithm>

namespace aqlsim::test {
namespace {

SubmissionPattern pattern_of(const Traced& trace, const PatternOptions& options = {}) {
  SubmissionPattern pattern{options};
  trace.send_to(pattern);
  pattern.finish();
  return pattern;
}

/// The finding's name, or the verdict's.
std::string searched(const Traced& trace, Writer writer, Processor processor) {
  SimBackend sim;
  const RunResult run = pattern_of(trace, {writer}).search(sim, {.processor = processor}).run;
  return std::string{run.finding ? name(run.finding->kind) : name(run.verdict)};
}

Traced mixed_trace() {
  Traced trace;
  trace.submit(first_queue, dispatch()).submit(first_queue, barrier(signal_a)).submit(second_queue, BarrierValue{});
  trace.on_thread(2).publish(first_queue, dispatch()).submit(first_queue, dispatch());
  return trace.on_thread(1).submit(first_queue, BarrierValue{});
}

TEST_CASE("a trace's pattern gives each writer the verdicts of the model") {
  const Traced trace = mixed_trace();
  for (const WriterKind kind : {WriterKind::plain, WriterKind::nt, WriterKind::movdir64b}) {
    CHECK(searched(trace, {kind}, Processor::hsa) == "clean");
    CHECK(searched(trace, {kind}, Processor::amd_split) == "torn-packet");
    CHECK(searched(trace, {kind, Reservation::ordered}, Processor::amd_split) == "clean");
  }
  CHECK(searched(trace, {.kind = WriterKind::nt, .omit = {.body = true}}, Processor::hsa) == "torn-packet");
  CHECK(searched(trace, {.kind = WriterKind::movdir64b, .omit = {.doorbell = true}}, Processor::amd) == "lost-wakeup");
}

TEST_CASE("a fence matters only to a trace that needs it, however late") {
  const Writer writer{.kind = WriterKind::movdir64b, .omit = {.kernarg = true}};
  Traced trace;
  for (int packet = 0; packet < 1000; ++packet) {
    trace.submit(first_queue, barrier({}));
  }
  CHECK(pattern_of(trace).size() == 1);
  CHECK(searched(trace, writer, Processor::hsa) == "clean");
  trace.submit(first_queue, dispatch());
  SimBackend sim;
  const PatternResult result = pattern_of(trace, {writer}).search(sim, {});
  REQUIRE(result.run.finding);
  CHECK(result.run.finding->kind == FindingKind::stale_kernarg);
  CHECK(result.place->first.value == 997);
  CHECK(aqlsim::replay(*result.run.witness).verdict == Verdict::violation);
}

TEST_CASE("a window keeps the trace's threads and ring type") {
  const SubmissionPattern pattern = pattern_of(mixed_trace(), {.ring = MemoryType::write_combining});
  REQUIRE(pattern.size() == 3);
  CHECK(pattern.scenario(0).thread_count().value == 2);
  CHECK(pattern.scenario(2).thread_count().value == 1);
  CHECK(pattern.scenario(0).layout.queues.front().ring == MemoryType::write_combining);
  CHECK(contains(pattern.scope(), "the writer is assumed"));
  CHECK_THROWS_AS(SubmissionPattern({.window = PacketCount{9}}), InputError);
}

TEST_CASE("windows that were not searched are not clean") {
  SimBackend sim;
  const RunResult run = pattern_of(mixed_trace()).search(sim, {.deadline = std::chrono::milliseconds{0}}).run;
  CHECK(run.verdict == Verdict::inconclusive);
  CHECK(contains(run.reason, "3 of 3 windows"));
  CHECK(searched(Traced{}, {}, Processor::hsa) == "inconclusive");
}

/// Keeps what it is asked to run, and searches it.
struct WatchedSim final : Backend {
  std::vector<Scenario> scenarios;

  [[nodiscard]] std::string name() const override { return "watched"; }
  std::optional<std::string> refusal(const Scenario&, const RunOptions&) override { return {}; }
  RunResult run(const Scenario& scenario, const RunOptions& options) override {
    scenarios.push_back(scenario);
    return SimBackend{}.run(scenario, options);
  }
};

TEST_CASE("a rerun keeps dependencies, and leaves out recorded addresses and stalled packets") {
  Traced trace;
  trace.create(signal_a)
      .create(signal_b)
      .submit(second_queue, barrier(signal_a))
      .submit(first_queue, dispatch(signal_a));
  trace.submit(first_queue, barrier(signal_b)).submit(first_queue, dispatch());
  WatchedSim sim;
  Rerun rerun{sim, {.reservation = Reservation::ordered}, {.processor = Processor::amd_split}};
  trace.replayed({&rerun});
  const RerunResult result = rerun.finish();
  CHECK(result.submitted.value == 2);
  CHECK(result.run.verdict == Verdict::clean);

  struct Stores final : EventSink {
    std::vector<std::uint64_t> values;
    std::uint64_t perform(const Event& event) override {
      values.push_back(event.value);
      return 0;
    }
  } stores;
  REQUIRE(sim.scenarios.size() == 1);
  const Bindings bindings = model_bindings(sim.scenarios.front().layout);
  EventPort port{bindings, stores};
  sim.scenarios.front().threads.front().as_events(port);
  CHECK(std::ranges::count(stores.values, bindings.signals.at(0).handle.value) == 2);
  CHECK(std::ranges::count(stores.values, dispatch().as<KernelDispatch>().kernel_object.value) == 0);
}

} // namespace
} // namespace aqlsim::test

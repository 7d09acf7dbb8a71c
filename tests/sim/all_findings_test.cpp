#include "support.hpp"

#include <aqlsim/sim/results.hpp>

#include <algorithm>

namespace aqlsim::test {
namespace {

const CheckOptions listing{.processors = {Processor::amd}, .all_findings = true};

struct Mistakes {
  bool no_kernargs = false;
  bool no_body_fence = false;
  bool no_second_arming = false;
  bool no_last_doorbell = false;
};

/// Three packets, with a place for one mistake in each and one at the end.
Scenario with_mistakes(Mistakes made) {
  Scenario scenario;
  const BufferId kernargs = scenario.add_buffer();
  const SignalId done = scenario.add_signal();
  const auto body = [=](EventPort& port, const Queue& queue) {
    const Writer writer{WriterKind::nt, Reservation::ordered};
    if (!made.no_kernargs) {
      port.store(port[kernargs], one);
    }
    KernelDispatch dispatch = port.probe({}, port[kernargs]);
    dispatch.completion_signal = port[done];
    submit(port, queue, writer, dispatch);
    port.wait(port[done].value(), equal_to(0));
    if (!made.no_second_arming) {
      port.store(port[done].value(), one);
    }
    dispatch.kernarg_address = {};
    submit(port, queue, writer, dispatch);
    const Writer last{WriterKind::nt, Reservation::fetch_add, {.body = made.no_body_fence}};
    publish(port, queue, last, reserve(port, queue, last, PacketCount{1}), std::array{Packet{port.probe({})}});
    if (!made.no_last_doorbell) {
      port.ring(queue, PacketId{2});
    }
  };
  return one_producer(body, {}, scenario);
}

TEST_CASE("each mistake is listed once, whichever others come before it") {
  using enum FindingKind;
  constexpr std::array kinds{stale_kernarg, torn_packet, signal_underflow, lost_wakeup};
  for (unsigned bits = 0; bits < 16; ++bits) {
    CAPTURE(bits);
    const auto has = [bits](unsigned index) { return (bits >> index & 1U) != 0; };
    const Scenario scenario = with_mistakes({has(0), has(1), has(2), has(3)});
    const CheckResult result = check(scenario, listing);
    INFO(result.report());
    CHECK(result.results.front().reason.empty());
    CHECK(result.clean() == (bits == 0));
    const std::vector<FindingKind> found = finding_kinds(result.results.front());
    for (unsigned index = 0; index < kinds.size(); ++index) {
      CHECK(std::ranges::count(found, kinds.at(index)) == (has(index) ? 1 : 0));
    }
    CHECK(std::ssize(found) == std::popcount(bits));
    for (const ListedFinding& listed : findings_of(result.results.front())) {
      for (const ProcessorResult& again : {replay(*listed.witness), replay(*listed.witness, scenario)}) {
        REQUIRE_MESSAGE(again.finding, again.reason);
        CHECK(report(*again.finding) == report(*listed.finding));
      }
    }
  }
}

TEST_CASE("a finding that no run reaches without another is marked") {
  const ProcessorResult behind =
      check(with_mistakes({.no_kernargs = true, .no_second_arming = true}), listing).results.front();
  REQUIRE(behind.further_findings.size() == 1);
  CHECK(behind.further_findings.front().follows_another);

  Scenario racing;
  const BufferId word = racing.add_buffer();
  racing.add_thread("writer", [=](EventPort& port) { port.store(port[word], one); });
  racing.add_thread("reader", [=](EventPort& port) {
    const std::uint64_t value = port.load(port[word]);
    port.require(value != 0, "it is late");
    port.require(value != 1, "it is early");
  });
  const ProcessorResult apart = check(racing, listing).results.front();
  REQUIRE(apart.further_findings.size() == 1);
  CHECK(!apart.further_findings.front().follows_another);
}

TEST_CASE("without the option a search stops at its first finding") {
  CHECK(check(with_mistakes({true, true, true, true}), on(Processor::amd)).results.front().further_findings.empty());
}

TEST_CASE("a list that a budget cuts short says so") {
  CheckOptions options = listing;
  options.memory_budget = Bytes{1U << 20U};
  const CheckResult result = check(
      make_scenario(
          {.writer = {WriterKind::nt, {}, {.body = true}}, .producers = ThreadCount{6}, .packets = PacketCount{4}}),
      options);
  CHECK(result.verdict() == Verdict::violation);
  CHECK(mentions(result.report(), "there may be more: the memory budget"));
}

TEST_CASE("kernargs that serve several launches are clean, and the verdict says what that rests on") {
  const auto launching = [](std::uint64_t launches) {
    Scenario scenario;
    const auto body = [=, kernargs = scenario.add_buffer({.name = "graph"})](EventPort& port, const Queue& queue) {
      port.store(port[kernargs], one);
      for (std::uint64_t launch = 0; launch < launches; ++launch) {
        submit(port, queue, {}, port.probe({}, port[kernargs]));
      }
    };
    const CheckResult result = check(one_producer(body, {}, scenario), listing);
    REQUIRE(result.clean());
    return result.report();
  };
  CHECK(mentions(launching(6), "same kernel arguments from graph"));
  CHECK(!mentions(launching(1), "same kernel arguments"));
  CHECK(mentions(launching(1), "never written"));
}

TEST_CASE("atomics that nobody looks at add no states") {
  const auto states_for = [](std::uint64_t adds) {
    Scenario scenario;
    const KernelId kernel = scenario.add_kernel("histogram", [=, bins = scenario.add_buffer()](WavePort& wave) {
      for (std::uint64_t add = 0; add < adds; ++add) {
        wave.fetch_add(wave[bins] + Bytes{add % 4 * 8}, one, Scope::agent);
      }
    });
    const auto body = [=](EventPort& port, const Queue& queue) {
      submit(port, queue, {}, kernel_dispatch(port[kernel]));
    };
    const ProcessorResult result = check(one_producer(body, {}, scenario), on(Processor::amd)).results.front();
    REQUIRE(result.verdict == Verdict::clean);
    return result.states.value;
  };
  CHECK(states_for(100) < 4 * 100);
}

} // namespace
} // namespace aqlsim::test

// Advice for kernels whose loads, stores and atomics are still in flight.
#include "support.hpp"

#include <scratch.hpp>

#include <algorithm>

namespace aqlsim::test {
namespace {

/// One workgroup reads a message and gives back a credit, on which the other overwrites the message.
Scenario credit_after_load(bool acquires_between) {
  Scenario scenario;
  const BufferId message = scenario.add_buffer({.coherence = Coherence::uncached});
  const BufferId credit = scenario.add_buffer({.coherence = Coherence::uncached});
  const KernelId kernel = scenario.add_kernel("kernel", [=](WavePort& wave) {
    if (wave.workgroup() == 0) {
      wave.wait(wave[credit], equal_to(1), bypass_caches);
      wave.store(wave[message], std::uint64_t{1}, bypass_caches);
      return;
    }
    const std::uint64_t read = wave.load(wave[message], bypass_caches);
    if (acquires_between) {
      wave.acquire(Scope::system);
    }
    wave.store(wave[credit], std::uint64_t{1}, bypass_caches);
    wave.require(read == 0, "the message was not overwritten");
  });
  scenario.add_thread("host", [=, queue = scenario.add_queue()](EventPort& port) {
    submit(port, port[queue], {.reservation = Reservation::ordered}, kernel_dispatch(port[kernel], 2));
  });
  return scenario;
}

FenceChange only_repair(const Scenario& scenario) {
  const std::vector<FenceChange> changes = proved_repair(advise(scenario, only_amd), scenario);
  REQUIRE(changes.size() == 1);
  return changes.front();
}

} // namespace

TEST_CASE("a load, store or atomic in flight is repaired by a wait that follows it") {
  for (const auto& [scenario, access] : {std::pair{credit_after_load(false), EventKind::load},
                                         {named("bug-22-undrained-fifo-before"), EventKind::store},
                                         {named("bug-21-atomics-in-flight-acquire-only"), EventKind::fetch_add}}) {
    const FenceChange change = only_repair(scenario);
    INFO(to_string(change));
    CHECK(change.event == EventKind::wait_for_memory);
    CHECK(change.after.value().kind == access);
  }
}

TEST_CASE("an acquire that only waits for a load is too strong") {
  const Advice advice = advise(credit_after_load(true), only_amd);
  INFO(advice.checked.report(), advice.report());
  const auto use =
      std::ranges::find(advice.fences, EventKind::acquire, [](const FenceUse& each) { return each.removal.event; });
  REQUIRE(use != advice.fences.end());
  CHECK(use->without.verdict == Verdict::violation);
  CHECK(use->weaker.value().event == EventKind::wait_for_memory);
}

TEST_CASE("advice names what its proofs assume") {
  const Advice advice = advise(named("epoch-needless-acquire"), only_amd);
  INFO(advice.report());
  const std::vector<std::string>& assumed = advice.economy.value().proof.results.front().assumptions;
  REQUIRE_FALSE(assumed.empty());
  CHECK(contains(advice.report(), assumed.front()));
}

TEST_CASE("no fence repairs the all-reduce that lacks a barrier, and fences repair the one that has it") {
  const Advice before = advise(named("bug-24-no-exit-barrier-before"), only_amd);
  REQUIRE(before.beyond_fences.size() == 1);
  CHECK_FALSE(before.repair);
  const Scenario after = named("bug-24-no-exit-barrier-after");
  const FenceChange change = only_repair(after);
  CHECK(change.event == EventKind::acquire);
  CHECK(change.scope == Scope::system);
}

TEST_CASE("a stale read is not repaired by a scope that only hides it") {
  // Without the barrier bit the second kernel may run first, which no scope can change.
  Scenario scenario;
  const BufferId from = scenario.add_buffer();
  const BufferId to = scenario.add_buffer();
  const KernelId fill = scenario.add_kernel("fill", [=](WavePort& wave) { wave.store(wave[from], 42); });
  const KernelId copy =
      scenario.add_kernel("copy", [=](WavePort& wave) { wave.store(wave[to], wave.load<int>(wave[from])); });
  scenario.add_thread("host", [=, queue = scenario.add_queue()](EventPort& port) {
    for (const KernelId kernel : {fill, copy}) {
      KernelDispatch dispatch = kernel_dispatch(port[kernel]);
      dispatch.header = make_header(PacketType::kernel_dispatch, {.barrier = false});
      submit(port, port[queue], {.reservation = Reservation::ordered}, dispatch);
    }
  });
  const Advice advice = advise(scenario, only_amd);
  INFO(advice.report());
  CHECK_FALSE(advice.repair);
  CHECK(advice.beyond_fences.size() == 1);
}

} // namespace aqlsim::test

#include "support.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/exec/x86/runtime.hpp>

#include <scratch.hpp>

#include <algorithm>

namespace aqlsim::test {
namespace {

std::ptrdiff_t sfences_before(const std::vector<FenceChange>& changes, RegionKind region) {
  return std::ranges::count_if(changes, [region](const FenceChange& change) {
    return change.kind == ChangeKind::add && change.event == EventKind::sfence && change.at->region == region;
  });
}

/// The host launches one kernel with this header, waits for it, and reads what it stored.
Scenario kernel_result(HeaderOptions header, std::uint32_t workgroups = 1) {
  Scenario scenario;
  const QueueId queue = scenario.add_queue();
  const BufferId result = scenario.add_buffer({.coherence = Coherence::coarse_grained});
  const SignalId done = scenario.add_signal();
  const KernelId kernel = scenario.add_kernel("kernel", [=](WavePort& wave) {
    wave.store(wave[result] + Bytes{std::uint64_t{8} * wave.workgroup()}, std::uint64_t{1});
  });
  scenario.add_thread("host", [=](EventPort& port) {
    KernelDispatch dispatch = kernel_dispatch(port[kernel], workgroups);
    dispatch.header = make_header(PacketType::kernel_dispatch, header);
    dispatch.completion_signal = port[done];
    submit(port, port[queue], {.reservation = Reservation::ordered}, dispatch);
    port.wait(port[done].value(), equal_to(0));
    port.require(port.load(port[result]) == 1, "the result has arrived");
  });
  return scenario;
}

/// Two workgroups: one sends data and a flag, and the other receives them.
Scenario wave_message(Scope fences, Scope flag_scope) {
  Scenario scenario;
  const QueueId queue = scenario.add_queue();
  const BufferId data = scenario.add_buffer({.coherence = Coherence::coarse_grained});
  const BufferId flag = scenario.add_buffer({.coherence = Coherence::coarse_grained});
  const KernelId kernel = scenario.add_kernel("kernel", [=](WavePort& wave) {
    if (wave.workgroup() == 0) {
      wave.store(wave[data], std::uint64_t{1});
      wave.release(fences);
      wave.store(wave[flag], std::uint64_t{1}, {.scope = Scope::agent});
    } else {
      wave.wait(wave[flag], equal_to(1), {.scope = flag_scope}, at_line(5));
      wave.acquire(fences);
      wave.require(wave.load(wave[data]) == 1, "the data has arrived");
    }
  });
  scenario.add_thread("host", [=](EventPort& port) {
    submit(port, port[queue], {.reservation = Reservation::ordered}, kernel_dispatch(port[kernel], 2));
  });
  return scenario;
}

} // namespace

TEST_CASE("writers without any fence get those of their design, or fewer") {
  using enum WriterKind;
  for (const WriterKind kind : {plain, nt, movdir64b}) {
    for (const MemoryType ring : {MemoryType::write_back, MemoryType::write_combining}) {
      for (const bool kernargs : {false, true}) {
        for (const Reservation reservation : {Reservation::fetch_add, Reservation::ordered}) {
          const Scenario bare = without_fences(make_scenario(
              {.writer = {kind, reservation}, .producers = ThreadCount{2}, .ring = ring, .kernargs = kernargs}));
          const Advice advice = advise(bare);
          INFO(bare.name, " ", name(ring), " ", name(reservation), " kernargs ", kernargs, "\n", advice.report());
          const std::vector<FenceChange> changes = proved_repair(advice, bare);
          const bool ordered = reservation == Reservation::ordered;
          const int body = kernargs || has_body_fence(kind, ring) ? 1 : 0;
          // Cheaper than the design: a write index may pass a header, once the body is there.
          const int index = ordered && kind == movdir64b ? 1 : 0;
          CHECK(sfences_before(changes, RegionKind::ring) == body);
          CHECK(sfences_before(changes, RegionKind::write_index) == index);
          CHECK(sfences_before(changes, RegionKind::doorbell) == 1);
          CHECK(std::ssize(changes) == body + index + 1);
          CHECK(advice.repair->proof.results.size() == (ordered ? 3 : 2));
          CHECK(advice.beyond_fences.size() == (ordered ? 0 : 1));
        }
      }
    }
  }
}

TEST_CASE("a batch gets one fence between its loops, not one in each round") {
  const Scenario scenario = make_scenario(
      {.writer = {WriterKind::nt, {}, {.body = true}}, .packets = PacketCount{3}, .batch = PacketCount{3}});
  const Advice advice = advise(scenario, only_amd);
  const std::vector<FenceChange> changes = proved_repair(advice, scenario);
  REQUIRE(changes.size() == 1);
  CHECK(changes[0].after->kind == EventKind::store_nt);
  CHECK(changes[0].at->publishes);
}

TEST_CASE("no fence helps against a split fetch, and that is said of no other processor") {
  const Advice advice = advise(named("bug-05-split-fetch-before"));
  CHECK(!advice.repair);
  REQUIRE(advice.beyond_fences.size() == 1);
  CHECK(advice.beyond_fences[0].processor == Processor::amd_split);
  CHECK(advice.beyond_fences[0].finding->rule == Rule::split_fetch);
  CHECK(contains(advice.report(), "No fence helps on amd-split."));
  CHECK(advise(named("bug-05-split-fetch-after")).beyond_fences.empty());
}

TEST_CASE("no fence mends a mistake of logic") {
  for (const char* name : {"header-first", "bug-09-batch-doorbell-before", "bug-19-lost-increment-before",
                           "bug-20-overwritten-epoch-before"}) {
    const Advice advice = advise(named(name), only_amd);
    INFO(name, "\n", advice.report());
    CHECK(!advice.repair);
    CHECK(advice.beyond_fences.size() == 1);
  }
}

TEST_CASE("a store that a later load passes needs mfence") {
  Scenario scenario;
  const BufferId flags = scenario.add_buffer();
  const BufferId entered = scenario.add_buffer();
  for (const std::uint64_t own : {0U, 8U}) {
    scenario.add_thread("thread " + std::to_string(own), [=](EventPort& port) {
      port.store(port[flags] + Bytes{own}, 1, at_line(1));
      if (port.load<int>(port[flags] + Bytes{8 - own}, at_line(2)) == 0) {
        port.require(port.fetch_add(port[entered], 1) == 0, "only one thread enters");
      }
    });
  }
  const Advice advice = advise(scenario);
  const std::vector<FenceChange> changes = proved_repair(advice, scenario);
  REQUIRE(changes.size() == 1);
  CHECK(to_string(changes[0]) == "add mfence between the store at user.cpp:1 and the load at user.cpp:2");
}

TEST_CASE("device memory gets a read-back, and an mfence only if it lacks one") {
  const auto events_for = [](const char* name) {
    std::vector<EventKind> events;
    for (const FenceChange& change : proved_repair(advise(named(name)), named(name))) {
      events.push_back(change.event);
    }
    return events;
  };
  CHECK(events_for("bug-16-elided-read-back-before") == std::vector{EventKind::load});
  CHECK(events_for("device-kernargs-sfence-read") == std::vector{EventKind::mfence});
  CHECK(events_for("device-ring-sfence") == std::vector{EventKind::mfence, EventKind::load});
}

TEST_CASE("scopes are widened no further than they must be") {
  const Scenario narrow_fences = wave_message(Scope::workgroup, Scope::agent);
  const std::vector<FenceChange> changes = proved_repair(advise(narrow_fences, only_amd), narrow_fences);
  CHECK(!changes.empty());
  CHECK(std::ranges::max(changes, {}, &FenceChange::scope).scope == Scope::agent);

  const Scenario cached_spin = wave_message(Scope::agent, Scope::single_thread);
  const Advice advice = advise(cached_spin, only_amd);
  const std::vector<FenceChange> widened = proved_repair(advice, cached_spin);
  REQUIRE(widened.size() == 1);
  CHECK(to_string(widened[0]) == "widen the wait at user.cpp:5 to agent scope");

  CHECK(!advise(wave_message(Scope::agent, Scope::agent), only_amd).repair);
}

TEST_CASE("a fence that is wider than it must be is reported with the scope that is enough") {
  const Advice advice = advise(wave_message(Scope::system, Scope::agent), only_amd);
  INFO(advice.report());
  const auto acquire =
      std::ranges::find(advice.fences, EventKind::acquire, [](const FenceUse& use) { return use.removal.event; });
  REQUIRE(acquire != advice.fences.end());
  CHECK(acquire->without.verdict == Verdict::violation);
  REQUIRE(acquire->weaker);
  CHECK(acquire->weaker->scope == Scope::agent);
}

TEST_CASE("a packet's scope is widened where that is cheapest") {
  Profile dear_accesses = default_profile();
  dear_accesses.costs[Cost::system_access] = 2 * dear_accesses.costs[Cost::system_release];
  const Scenario scenario = kernel_result({.release = FenceScope::agent}, 2);
  const std::vector<FenceChange> changes = proved_repair(advise(scenario, only_amd, dear_accesses), scenario);
  REQUIRE(changes.size() == 1);
  CHECK(changes[0].kind == ChangeKind::packet_release);
  CHECK(changes[0].scope == Scope::system);
  CHECK(advise(kernel_result({}), only_amd).checked.clean());
}

TEST_CASE("code without line numbers gets advice by what it accesses") {
  Scenario scenario;
  const QueueId queue_id = scenario.add_queue();
  scenario.add_thread("captured", [=](EventPort& port) {
    const Site site{"", "submit_packet", 0};
    const Queue& queue = port[queue_id];
    const Packet packet = port.probe({});
    port.fetch_add(queue.write_index, std::uint64_t{1}, site);
    port.sfence(site);
    port.store_nt(queue.ring + Bytes{4}, packet.second_dword(), site);
    for (std::size_t word = 1; word < packet.words.size(); ++word) {
      port.store_nt(queue.ring + Bytes{8 * word}, packet.words[word], site);
    }
    port.store(queue.ring, packet.first_dword(), site);
    port.ring(queue, {}, site);
  });
  const Advice advice = advise(scenario, only_amd);
  const std::vector<FenceChange> changes = proved_repair(advice, scenario);
  REQUIRE(changes.size() == 1);
  CHECK(to_string(changes[0]) ==
        "add sfence between the slot store-nt in submit_packet and the header store in submit_packet");

  const Advice mended = advise(with_changes(scenario, changes), only_amd);
  CHECK(mended.fences.size() == 3);
  REQUIRE(mended.economy);
  REQUIRE(mended.economy->changes.size() == 1);
  CHECK(mended.economy->changes[0].after->kind == EventKind::fetch_add);
}

TEST_CASE("an inconclusive check supports no advice") {
  // Once the fence is there, the reader goes on to show how long it waited, which no search can cover.
  Scenario scenario;
  const QueueId queue = scenario.add_queue();
  const BufferId words = scenario.add_buffer();
  scenario.add_thread("writer", [=](EventPort& port) {
    port.store_nt(port[words], 1);
    port.store(port[words] + Bytes{8}, 1);
  });
  scenario.add_thread("reader", [=](EventPort& port) {
    std::uint64_t rounds = 0;
    for (; port.load<int>(port[words] + Bytes{8}) != 1; ++rounds) {
    }
    port.require(port.load<int>(port[words]) == 1, "the data has arrived");
    port.store(port[words] + Bytes{16}, rounds);
  });
  const Advice advice = advise(scenario, only_amd);
  CHECK(advice.checked.verdict() == Verdict::violation);
  CHECK(!advice.repair);
  CHECK(advice.beyond_fences.empty());
  CHECK(contains(advice.unfinished, "inconclusive"));

  scenario.threads.clear();
  scenario.add_thread("doorbell reader", [=](EventPort& port) {
    port.sfence();
    port.load(port[queue].doorbell);
  });
  const Advice undecided = advise(scenario);
  CHECK(undecided.fences.empty());
  CHECK(contains(undecided.report(), "unfinished"));
}

TEST_CASE("advice stops when it is cancelled") {
  std::atomic<bool> cancel = false;
  Scenario scenario = named("nt-body");
  int runs = 0;
  scenario.add_thread("counter", [counter = &runs](EventPort&) { x86::outside([counter] { return ++*counter, 0U; }); });
  REQUIRE(check(scenario).verdict() == Verdict::violation);
  const int runs_of_one_check = std::exchange(runs, 0);
  scenario.threads.back().as_events = [=, counter = &runs, flag = &cancel](EventPort&) {
    x86::outside([=] { return *flag = ++*counter > runs_of_one_check; });
  };
  const Advice advice = advise(scenario, {.cancel = &cancel});
  CHECK(advice.checked.verdict() == Verdict::violation);
  CHECK(advice.unfinished == "interrupted");
  CHECK(!advice.repair);
}

TEST_CASE("code past the limit of places gets no advice") {
  Scenario scenario;
  scenario.add_thread("writer", [word = scenario.add_buffer()](EventPort& port) {
    for (std::size_t line = 1; line <= limits::advice_places + 1; ++line) {
      port.sfence(at_line(line));
    }
    port.store(port[word], 1);
  });
  const Advice advice = advise(scenario);
  CHECK(advice.checked.clean());
  CHECK(advice.fences.empty());
  CHECK(contains(advice.unfinished, "limit of 1024"));
}

TEST_CASE("advice refuses a random search") {
  CHECK_THROWS_AS(advise(named("nt-body"), {.strategy = Strategy::random}), InputError);
}

} // namespace aqlsim::test

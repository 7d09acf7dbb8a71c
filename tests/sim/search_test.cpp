#include "support.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/sim/account.hpp>

namespace aqlsim::test {
namespace {

Workload sized(Writer writer, std::uint32_t producers, std::uint64_t packets, std::uint32_t slots) {
  return {writer, ThreadCount{producers}, PacketCount{packets}, SlotCount{slots}};
}

constexpr std::array writer_kinds{WriterKind::plain, WriterKind::nt, WriterKind::movdir64b};

TEST_CASE("fetch-add tears only on a split fetch, and ordered reservation never") {
  for (const WriterKind kind : writer_kinds) {
    for (const Processor processor : all_processors) {
      for (const PacketCount batch : {PacketCount{1}, PacketCount{2}}) {
        Workload workload = sized({kind}, 2, 2, 2);
        workload.batch = batch;
        workload.kernargs = true;
        CHECK(answer(make_scenario(workload), on(processor)) ==
              (processor == Processor::amd_split ? "torn-packet" : "clean"));
        workload.writer.reservation = Reservation::ordered;
        CHECK(answer(make_scenario(workload), on(processor)) == "clean");
      }
    }
  }
}

TEST_CASE("a missing fence is found at every size") {
  using enum WriterKind;
  for (Workload workload :
       {sized({}, 3, 1, 2), sized({}, 2, 2, 4), sized({}, 3, 2, 4), sized({}, 4, 2, 4), sized({}, 2, 8, 4)}) {
    const auto answer_with = [&workload](WriterKind kind, OmittedFences omit) {
      workload.writer = {kind, Reservation::fetch_add, omit};
      workload.kernargs = omit.kernarg;
      return answer(make_scenario(workload));
    };
    CHECK(answer_with(nt, {}) == "clean");
    CHECK(answer_with(nt, {.body = true}) == "torn-packet");
    CHECK(answer_with(plain, {.kernarg = true}) == "stale-kernarg");
    CHECK(answer_with(movdir64b, {.kernarg = true}) == "stale-kernarg");
    for (const WriterKind kind : writer_kinds) {
      CHECK(answer_with(kind, {.doorbell = true}) == "lost-wakeup");
    }
  }
}

/// The fence is missing for one packet only, on the second lap.
Scenario wrong_on_last_packet() {
  Scenario scenario;
  scenario.add_threads("producer", ThreadCount{4}, [id = scenario.add_queue()](EventPort& port) {
    for (int round = 0; round < 2; ++round) {
      const PacketId first = reserve(port, port[id], {}, PacketCount{1});
      const Packet packet = port.probe(first);
      publish(port, port[id], {WriterKind::nt, {}, {.body = first.value == 7}}, first, {&packet, 1});
      commit(port, port[id], {}, first, PacketCount{1});
    }
  });
  return scenario;
}

TEST_CASE("a deep bug is found by every strategy, and its witness is short") {
  for (const Strategy strategy : {Strategy::exhaustive, Strategy::random, Strategy::pct}) {
    CheckOptions options = on(Processor::hsa);
    options.strategy = strategy;
    CHECK(answer(wrong_on_last_packet(), options) == "torn-packet");
    CHECK(check(wrong_on_last_packet(), options).results.front().finding->causes.size() <= 4);
  }
}

/// Fails only if the reader falls between the two stores to its last word.
Scenario rare_race() {
  Scenario scenario;
  const BufferId word = scenario.add_buffer();
  scenario.add_thread("writer", [=](EventPort& port) {
    for (std::uint64_t value = 1; value <= 10; ++value) {
      port.exchange(port[word], value);
    }
  });
  scenario.add_thread("reader", [=](EventPort& port) { port.require(port.load(port[word]) != 9, "not nine"); });
  return scenario;
}

TEST_CASE("jobs change neither verdict nor witness") {
  for (const Strategy strategy : {Strategy::exhaustive, Strategy::random, Strategy::pct}) {
    CheckOptions options{.strategy = strategy, .runs = RunCount{20'000}};
    const CheckResult alone = check(rare_race(), options);
    options.jobs = ThreadCount{4};
    const CheckResult together = check(rare_race(), options);
    REQUIRE(alone.verdict() == Verdict::violation);
    CHECK(together.report() == alone.report());
    CHECK(together.results.back().runs == alone.results.back().runs);
    CHECK(together.results.back().witness->steps == alone.results.back().witness->steps);
  }
}

TEST_CASE("shards share out the runs of one campaign") {
  CheckOptions options = on(Processor::hsa);
  options.strategy = Strategy::random;
  options.runs = RunCount{20'000};
  const std::uint64_t failing = check(rare_race(), options).results.front().runs.value - 1;
  options.runs.value = failing + 1;
  std::uint64_t runs = 0;
  for (options.shard = {0, 3}; options.shard.index < 3; ++options.shard.index) {
    const ProcessorResult part = check(rare_race(), options).results.front();
    CHECK(part.finding.has_value() == (failing % 3 == options.shard.index));
    runs += part.runs.value;
  }
  CHECK(runs == failing + 1);
  CHECK_THROWS_AS(check(rare_race(), options), InputError);
}

TEST_CASE("a sample, a budget and a cancellation are never clean") {
  const Scenario large = make_scenario(sized({WriterKind::nt}, 8, 4, 8));
  CheckOptions options = on(Processor::hsa);
  const std::atomic<bool> cancelled = true;
  SUBCASE("sample") {
    options.strategy = Strategy::random;
    options.runs = RunCount{10};
    CHECK(mentions(reason_for(large, options), "10 random runs"));
  }
  SUBCASE("time") {
    options.time_budget = std::chrono::milliseconds{1};
    CHECK(mentions(reason_for(large, options), "time budget"));
  }
  SUBCASE("memory") {
    options.memory_budget = Bytes{1U << 20U};
    CHECK(mentions(reason_for(large, options), "memory budget"));
  }
  SUBCASE("cancellation") {
    options.cancel = &cancelled;
    CHECK(reason_for(large, options) == "interrupted");
  }
}

TEST_CASE("a witness says where it diverges") {
  const Writer wrong{WriterKind::nt, {}, {.body = true}};
  Witness witness = *check(make_scenario({.writer = wrong})).results.front().witness;
  const ProcessorResult fixed = replay(witness, make_scenario({.writer = {WriterKind::nt}}));
  CHECK(fixed.verdict == Verdict::inconclusive);
  CHECK(mentions(fixed.reason, "diverged at step 8"));
  CHECK(mentions(fixed.reason, "sfence"));

  witness.steps.pop_back();
  CHECK(mentions(replay(witness).reason, "no finding"));
  witness.steps.push_back({Action::complete});
  CHECK(mentions(replay(witness).reason, "not possible"));
  witness.host_threads.value = 2;
  CHECK_THROWS_AS(replay(witness), InputError);
}

TEST_CASE("an account leads from the fetch back to the store") {
  const Witness witness =
      *check(make_scenario({.writer = {WriterKind::nt, {}, {.body = true}}})).results.front().witness;
  const std::vector<Moment> moments = account_of(witness);
  REQUIRE(moments.size() == witness.steps.size());
  const Moment& landing = moments.at(moments.back().causes.at(0));
  CHECK(moments.back().lane == Moment::Lane::queue);
  CHECK(landing.lane == Moment::Lane::buffer);
  CHECK(mentions(moments.at(landing.causes.at(0)).action, "stores header"));
}

} // namespace
} // namespace aqlsim::test

#include "profiles.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/traces/catalogue.hpp>

#include <doctest/doctest.h>
#include <scratch.hpp>

namespace aqlsim::test {
namespace {

constexpr std::uint64_t some_word = 1;

/// `body(port, line)` gets a buffer of four lines.
template <class Body> double thread_time(const Profile& profile, Body body, BufferSpec spec = {}) {
  Scenario scenario;
  spec.size = Bytes{256};
  const BufferId buffer = scenario.add_buffer(spec);
  scenario.add_thread("thread", [=](EventPort& port) { body(port, port[buffer]); });
  const Timing timing = time_scenario(scenario, {profile});
  REQUIRE(timing.finished());
  return timing.elapsed.count();
}

Timing workload_time(const Profile& profile, const Workload& workload, Processor processor = Processor::amd) {
  Timing timing = time_scenario(make_scenario(workload), {profile, processor});
  REQUIRE(timing.finished());
  return timing;
}

TEST_CASE("a line is fetched once, and the misses of successive stores overlap") {
  const Profile profile = only({{Cost::line_transfer, 100}, {Cost::store, 1}, {Cost::load, 2}});
  CHECK(thread_time(profile, [](EventPort& port, Address line) {
          port.load(line);
          port.load(line + Bytes{8});
          port.load(line + Bytes{64});
        }) == 206);
  CHECK(thread_time(profile, [](EventPort& port, Address line) {
          port.store(line, some_word);
          port.store(line + Bytes{64}, some_word);
        }) == 102);
  CHECK(thread_time(only({{Cost::line_transfer, 100}, {Cost::next_line, 30}}), [](EventPort& port, Address line) {
          port.store(line, some_word);
          port.store(line + Bytes{64}, some_word);
          port.store(line + Bytes{128}, some_word);
        }) == 160);
}

TEST_CASE("an sfence puts two drains one after the other, and only an mfence makes the thread wait") {
  const Profile profile = only({{Cost::non_temporal_drain, 200}, {Cost::load, 1000}});
  const auto two_stores = [&](EventKind between, bool then_load) {
    return thread_time(profile, [=](EventPort& port, Address line) {
      port.store_nt(line, some_word);
      port.perform({.kind = between});
      port.store_nt(line + Bytes{64}, some_word);
      if (then_load) {
        port.load(line + Bytes{128});
      }
    });
  };
  CHECK(two_stores(EventKind::lfence, false) == 200);
  CHECK(two_stores(EventKind::sfence, false) == 400);
  CHECK(two_stores(EventKind::sfence, true) == 1000);
  CHECK(two_stores(EventKind::mfence, true) == 1200);
}

TEST_CASE("reading device memory back waits for the drain and crosses the bus") {
  const auto write_and_read = [](EventPort& port, Address line) {
    port.store(line, some_word);
    port.mfence();
    port.load(line);
  };
  const Profile profile = only({{Cost::write_combining_drain, 50}, {Cost::device_read, 900}});
  CHECK(thread_time(profile, write_and_read, {.type = MemoryType::write_combining, .home = GpuId{0}}) == 950);
  CHECK(thread_time(profile, write_and_read) == 0);
}

TEST_CASE("a lone packet pays for each stage of the processor once") {
  const Profile profile = only({{Cost::write_combining_drain, 1},
                                {Cost::doorbell_transit, 2},
                                {Cost::fetch, 4},
                                {Cost::wake_up, 8},
                                {Cost::decode, 16},
                                {Cost::system_acquire, 32},
                                {Cost::launch, 64},
                                {Cost::kernel, 128},
                                {Cost::system_release, 256},
                                {Cost::completion, 512},
                                {Cost::prefetch, 0.5}});
  const Timing timing = workload_time(profile, {});
  CHECK(timing.to_launch.p50.count() == 127);
  CHECK(timing.to_completion.max.count() == 511);
  CHECK(timing.elapsed.count() == 511);
  CHECK(timing.queues[QueueTime::doorbell_and_fetch].count() == 6);
  CHECK(workload_time(profile, {}, Processor::amd_split).elapsed.count() == 511.5);
}

TEST_CASE("a ring hides the round trip that one slot cannot") {
  const Profile profile =
      only({{Cost::fetch, 500}, {Cost::prefetch, 10}, {Cost::decode, 100}, {Cost::read_index_write_back, 200}});
  const Timing one = workload_time(profile, {.packets = PacketCount{100}, .slots = SlotCount{1}});
  CHECK(one.elapsed.count() == 100 * 800);
  CHECK(one.threads[ThreadTime::ring_full].count() == 99 * 800);
  CHECK(one.peak_occupancy.value == 1);

  const Timing all = workload_time(profile, {.packets = PacketCount{100}, .slots = SlotCount{128}});
  CHECK(all.elapsed.count() == 500 + 100 * 100 + 200);
  CHECK(all.threads[ThreadTime::ring_full].count() == 0);
  CHECK(all.mean_occupancy == 50.5);
  CHECK(all.to_launch.p50.count() == doctest::Approx(5500).epsilon(0.004));
  CHECK(all.to_launch.p90.count() == doctest::Approx(9500).epsilon(0.004));
  CHECK(all.to_launch.p99.count() == doctest::Approx(10400).epsilon(0.004));
  CHECK(all.packets_per_second() == doctest::Approx(100 / 10.7e-6));
}

TEST_CASE("a batch shares its fences, and producers contend for the write index") {
  const auto cpu_time = [](Workload workload) {
    workload.packets.value = 64 / workload.producers.value;
    workload.slots.value = 64;
    return workload_time(default_profile(), workload).submitting();
  };
  const Writer nt{WriterKind::nt};
  CHECK(cpu_time({.writer = nt, .batch = PacketCount{8}}) < cpu_time({.writer = nt}) / 4);
  CHECK(cpu_time({.producers = ThreadCount{4}}) > cpu_time({}) * 1.2);
}

TEST_CASE("on the default profile, empty kernels follow each other at the published interval") {
  const auto time_of = [](std::size_t count) {
    Scenario scenario;
    const QueueId queue = scenario.add_queue();
    scenario.add_thread("graph", [=](EventPort& port) {
      KernelDispatch dispatch = port.probe({});
      dispatch.header = make_header(PacketType::kernel_dispatch, {true, FenceScope::agent, FenceScope::agent});
      submit(port, port[queue], {}, std::vector<Packet>(count, dispatch));
    });
    const Timing timing = time_scenario(scenario);
    return (timing.elapsed - timing.queues[QueueTime::idle]).count();
  };
  CHECK(time_of(2) - time_of(1) == doctest::Approx(1381));
}

TEST_CASE("a kernel takes as long as its slowest wavefront's accesses and fences") {
  const Profile profile = only({{Cost::global_access, 1},
                                {Cost::flat_extra, 2},
                                {Cost::workgroup_fence, 4},
                                {Cost::agent_release, 8},
                                {Cost::completion, 16}});
  const auto kernel_time = [&](Scope fence, bool flat) {
    Scenario scenario;
    const QueueId queue = scenario.add_queue();
    const BufferId data = scenario.add_buffer();
    const SignalId done = scenario.add_signal();
    const KernelId kernel = scenario.add_kernel("write", [=](WavePort& wave) {
      wave.store(wave[data] + Bytes{std::uint64_t{8} * wave.workgroup()}, some_word, {.flat = flat});
      wave.release(wave.workgroup() == 1 ? fence : Scope::single_thread);
    });
    scenario.add_thread("host", [=](EventPort& port) {
      KernelDispatch dispatch = kernel_dispatch(port[kernel], 2);
      dispatch.completion_signal = port[done];
      submit(port, port[queue], {}, dispatch);
      while (port.load(port[done].value()) != 0) {
      }
    });
    const Timing timing = time_scenario(scenario, {profile});
    CHECK(timing.threads[ThreadTime::waiting] == timing.elapsed);
    return timing.elapsed.count() - 16;
  };
  CHECK(kernel_time(Scope::single_thread, false) == 1);
  CHECK(kernel_time(Scope::wavefront, false) == 1);
  CHECK(kernel_time(Scope::wavefront, true) == 3);
  CHECK(kernel_time(Scope::workgroup, false) == 5);
  CHECK(kernel_time(Scope::agent, false) == 13);
}

TEST_CASE("the timed run is one of the search's runs, so it finds a fault only where a check does") {
  std::size_t faults = 0;
  for (const CatalogueEntry& entry : catalogue()) {
    for (const Processor processor : all_processors) {
      CAPTURE(entry.name);
      const Timing timing = time_scenario(entry.scenario(), {.processor = processor});
      CHECK(timing.reason == "");
      CHECK((!timing.finding || entry.expected_on(processor).verdict() == Verdict::violation));
      faults += timing.finding ? 1U : 0U;
    }
  }
  CHECK(faults > 0);
}

TEST_CASE("a run that cannot finish says why") {
  Scenario scenario;
  const BufferId flag = scenario.add_buffer();
  scenario.add_thread("spinner", [=](EventPort& port) {
    while (port.load(port[flag]) == 0 && port.load(port[flag] + Bytes{8}) == 0) {
    }
  });
  const Timing stuck = time_scenario(scenario);
  REQUIRE(stuck.finding);
  CHECK(stuck.finding->kind == FindingKind::deadlock);
  CHECK(contains(side_by_side({&stuck, 1}), "ended early"));

  const std::atomic<bool> cancel{true};
  CHECK(time_scenario(make_scenario({.packets = PacketCount{64}}), {.cancel = &cancel}).reason == "interrupted");
  CHECK_THROWS_AS(time_writers({.producers = ThreadCount{5}, .packets = PacketCount{4096}}), InputError);
}

} // namespace
} // namespace aqlsim::test

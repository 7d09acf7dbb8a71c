#include "processes.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/hw/rocr.hpp>

#include <doctest/doctest.h>
#include <latching.hpp>
#include <scratch.hpp>

namespace aqlsim::test {
namespace {

Backend& emulated_rocr() {
  static const auto backend = make_rocr_backend({.emulator = EmulatorOptions{}});
  return *backend;
}

enum class Forgotten : std::uint8_t { nothing, grid, kernarg_address, kernargs };

/// Submits `packets` probes with kernargs. The second one of a run that starts at an odd id lacks something, which no
/// dry run sees, and which looks to the GPU like a store that has not landed.
Scenario forgetful_producer(Forgotten forgotten, std::uint64_t packets) {
  Scenario scenario;
  const QueueId queue_id = scenario.add_queue();
  const BufferId pool = scenario.add_buffer({.name = "kernargs", .size = Bytes{64 * packets}});
  scenario.add_thread("producer", [=](auto& port) {
    const Queue& queue = port[queue_id];
    const std::uint64_t victim = packets < 70 ? 1 : 70;
    for (std::uint64_t index = 0; index < packets; ++index) {
      const PacketId id = reserve(port, queue, Writer{}, PacketCount{1});
      const Forgotten now = index == victim && (id.value - index) % 2 == 1 ? forgotten : Forgotten::nothing;
      const Address kernargs = port[pool] + Bytes{64 * index};
      if (now != Forgotten::kernargs) {
        write_kernargs(port, kernargs, probe_kernargs(id));
      }
      Packet packet = port.probe(id, kernargs);
      if (now == Forgotten::grid || now == Forgotten::kernarg_address) {
        const std::size_t word = now == Forgotten::grid ? 1 : 5;
        packet.words.at(word) = port.load(queue.slot(id) + Bytes{8 * word});
      }
      publish(port, queue, Writer{}, id, {&packet, 1}, Kernargs::written);
      commit(port, queue, Writer{}, id, PacketCount{1});
    }
  });
  return scenario;
}

template <class Make> Scenario submitting(Make packets) {
  Scenario scenario;
  scenario.add_thread("producer", [=, queue = scenario.add_queue()](auto& port) {
    for (const Packet& packet : packets(port.probe({}))) {
      submit(port, port[queue], Writer{}, packet);
    }
  });
  return scenario;
}

template <class Change> Scenario submitting_changed_probe(Change change) {
  return submitting([change](KernelDispatch probe) {
    change(probe);
    return std::array{Packet{probe}};
  });
}

std::string refusal_of(const Scenario& scenario, const RunOptions& options = {}) {
  return emulated_rocr().refusal(scenario, options).value_or("accepted");
}

RunResult run_with_fault(EmulatedFaultKind kind) {
  const RocrOptions options{.emulator = EmulatorOptions{.fault = EmulatedFault{kind, PacketCount{100}}},
                            .supervision = {.patience = std::chrono::seconds{3}}};
  return make_rocr_backend(options)->run(make_scenario({.packets = PacketCount{8}}), {});
}

} // namespace

TEST_CASE("the probe shows which part of a launch came from an earlier lap") {
  for (const std::uint64_t packets : {3U, 201U}) {
    CAPTURE(packets);
    const auto run = [packets](Forgotten forgotten) {
      return emulated_rocr().run(forgetful_producer(forgotten, packets), {.runs = RunCount{20}});
    };
    const RunResult sound = run(Forgotten::nothing);
    CHECK(!sound.finding);
    CHECK(sound.emulated);
    CHECK(sound.packets == PacketCount{20 * packets});

    for (const auto& [forgotten, kind, text] :
         {std::tuple{Forgotten::grid, FindingKind::torn_packet, "grid of an earlier lap"},
          {Forgotten::kernarg_address, FindingKind::torn_packet, "kernarg address of an earlier lap"},
          {Forgotten::kernargs, FindingKind::stale_kernarg, "read 0x0 from kernargs"}}) {
      const RunResult result = run(forgotten);
      REQUIRE(result.finding);
      CAPTURE(result.finding->summary);
      CHECK(result.finding->kind == kind);
      CHECK(contains(result.finding->summary, text));
      CHECK(result.observed == RunCount{20});
    }
  }
}

TEST_CASE("a scenario that could hand the GPU a malformed packet runs only when that is allowed") {
  Scenario uninitialised = make_scenario({});
  uninitialised.layout.queues.front().headers_initialised = false;
  const Scenario mixed = submitting([](KernelDispatch probe) { return std::array<Packet, 2>{probe, BarrierAnd{}}; });
  constexpr Address wild{0x1000};
  for (const auto& [scenario, why] :
       {std::pair{submitting_changed_probe([](KernelDispatch& probe) { probe.setup = 0; }), "bad dimensions"},
        {submitting_changed_probe([=](KernelDispatch& probe) { probe.kernel_object = wild; }), "other than the probe"},
        {submitting_changed_probe([=](KernelDispatch& probe) { probe.kernarg_address = wild; }), "kernargs"},
        {submitting_changed_probe([=](KernelDispatch& probe) { probe.completion_signal = {wild}; }), "signal"},
        {uninitialised, "valid headers"},
        {mixed, "different kinds"}}) {
    CAPTURE(refusal_of(scenario));
    CHECK(contains(refusal_of(scenario), why));
    CHECK(contains(refusal_of(scenario), "--allow-malformed"));
    CHECK_THROWS_AS(emulated_rocr().run(scenario, {}), Unavailable);
    CHECK(refusal_of(scenario, {.allow_malformed = true}) == "accepted");
  }
  CHECK(refusal_of(mixed, {.known_clean = true}) == "accepted");
  CHECK(refusal_of(submitting_changed_probe([](KernelDispatch&) {})) == "accepted");

  const Witness witness{.finding = FindingKind::premature_publish};
  CHECK(contains(refusal_of(make_scenario({}), {.steer_towards = &witness}), "premature-publish"));
}

TEST_CASE("the emulated GPU keeps a dependency met once it has seen it met") {
  const auto wait_for_barrier = [](auto& port, const Queue&, Signal, Signal done) {
    port.wait(done.value(), equal_to(0));
  };
  const RunResult result =
      emulated_rocr().run(with_signals_zero_in_turn(true, wait_for_barrier), {.runs = RunCount{20}});
  CHECK(!result.finding);
  CHECK(result.runs == RunCount{20});
}

TEST_CASE("so does the dry run, which therefore sees a malformed packet that follows such a barrier") {
  const auto malformed_after_barrier = [](auto& port, const Queue& queue, Signal, Signal done) {
    port.wait(done.value(), equal_to(0));
    submit(port, queue, Writer{}, BarrierAnd{.reserved1 = 1});
  };
  CHECK(contains(refusal_of(with_signals_zero_in_turn(true, malformed_after_barrier)), "reserved field"));
  CHECK(refusal_of(with_signals_zero_in_turn(false, malformed_after_barrier)) == "accepted");
}

TEST_CASE("a scenario that needs its queue to start at zero is refused, not called stuck") {
  Scenario scenario;
  scenario.add_thread("producer", [queue = scenario.add_queue()](auto& port) {
    submit(port, port[queue], Writer{}, port.probe({}));
    port.wait(port[queue].read_index, equal_to(1));
  });
  CHECK(contains(refusal_of(scenario), "cannot be rewound"));
}

TEST_CASE("kernargs in device memory reach the kernel after an HDP flush and a read-back") {
  Scenario scenario;
  const QueueId queue_id = scenario.add_queue();
  const BufferId pool = scenario.add_buffer({.type = MemoryType::write_combining, .home = GpuId{0}});
  scenario.add_thread("producer", [=](auto& port) {
    const PacketId id = reserve(port, port[queue_id], Writer{}, PacketCount{1});
    write_kernargs(port, port[pool], probe_kernargs(id));
    port.sfence();
    port.store(port.hdp_flush_register(GpuId{0}), std::uint32_t{1});
    port.template load<std::uint32_t>(port.hdp_flush_register(GpuId{0}));
    const Packet packet = port.probe(id, port[pool]);
    publish(port, port[queue_id], Writer{}, id, {&packet, 1});
    commit(port, port[queue_id], Writer{}, id, PacketCount{1});
  });
  const RunResult result = emulated_rocr().run(scenario, {.runs = RunCount{100}});
  CHECK(!result.finding);
  CHECK(result.packets == PacketCount{100});
}

TEST_CASE("a write-combining ring is in device memory, or refused where ROCr has none") {
  const Scenario scenario = make_scenario({.ring = MemoryType::write_combining});
  if (query_rocr(EmulatorOptions{}).gpus.front().device_rings) {
    CHECK(emulated_rocr().run(scenario, {.runs = RunCount{100}}).packets == PacketCount{100});
  } else {
    CHECK(contains(refusal_of(scenario), "ring in device memory"));
  }
}

TEST_CASE("an injected hang, queue error or crash is reported with the ring's state, and leaves no process") {
  for (const auto& [fault, kind] : {std::pair{EmulatedFaultKind::stall, FindingKind::deadlock},
                                    {EmulatedFaultKind::error, FindingKind::queue_error},
                                    {EmulatedFaultKind::crash, FindingKind::crash}}) {
    const RunResult result = run_with_fault(fault);
    REQUIRE(result.finding);
    INFO(report(*result.finding));
    CHECK(result.finding->kind == kind);
    CHECK(result.emulated);
    REQUIRE(result.finding->packet);
    // ROCr's own queue takes a few of the hundred.
    CHECK(result.finding->packet->id > PacketId{80});
    CHECK(result.finding->packet->id <= PacketId{100});
    CHECK(no_child_left());
  }
}

TEST_CASE("a GPU that ROCr does not list is unavailable") {
  CHECK_THROWS_AS(make_rocr_backend({.emulator = EmulatorOptions{}, .gpu = GpuId{1}}), Unavailable);
}

} // namespace aqlsim::test

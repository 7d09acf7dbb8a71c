#include "showing.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/core/writer_choice.hpp>
#include <aqlsim/hw/validation.hpp>
#include <aqlsim/sim/check.hpp>
#include <aqlsim/traces/catalogue.hpp>

#include <doctest/doctest.h>
#include <scratch.hpp>
#include <unistd.h>

using namespace aqlsim;
using namespace aqlsim::test;

namespace {

template <class Body> Scenario with_one_thread(Body body) {
  Scenario scenario;
  scenario.add_thread("thread", [body, buffer = scenario.add_buffer()](auto& port) { body(port, port[buffer]); });
  return scenario;
}

std::string host_refusal(const Scenario& scenario) { return HostBackend{}.refusal(scenario, {}).value_or(""); }

/// Always reports a torn packet.
class BrokenHardware final : public Backend {
public:
  [[nodiscard]] std::string name() const override { return "broken"; }
  std::optional<std::string> refusal(const Scenario&, const RunOptions&) override { return {}; }
  RunResult run(const Scenario&, const RunOptions&) override {
    return {.verdict = Verdict::violation, .finding = Finding{FindingKind::torn_packet}};
  }
};

} // namespace

TEST_SUITE_BEGIN("host backend" * doctest::skip(has_one_cpu()));

TEST_CASE("no clean scenario of the catalogue shows anything on this CPU") {
  HostBackend host;
  for (const CatalogueEntry& entry : catalogue()) {
    for (const Processor processor : all_processors) {
      const Scenario scenario = entry.scenario();
      if (entry.expected_on(processor).verdict() == Verdict::clean && !host.refusal(scenario, {})) {
        CHECK_MESSAGE(anything_in(host, scenario, {.processor = processor}) == "", entry.name, " on ",
                      std::string{name(processor)});
      }
    }
  }
}

TEST_CASE("more producers than CPUs lap a small ring, and every packet is counted") {
  const Workload workload{.writer = {WriterKind::nt, Reservation::ordered},
                          .producers = ThreadCount{24},
                          .packets = PacketCount{5},
                          .kernargs = true,
                          .batch = PacketCount{3}};
  const RunResult result =
      HostBackend{}.run(make_scenario(workload), {.processor = Processor::amd_split, .runs = RunCount{50}});
  CHECK(result.verdict == Verdict::inconclusive);
  CHECK(result.reason == "not observed in 50 runs");
  CHECK(result.packets.value == 50 * 24 * 5);
}

TEST_CASE("a thread that loses its CPU for a long time is neither deadlocked nor late") {
  Scenario scenario;
  scenario.add_thread("producer", [queue = scenario.add_queue()](auto& port) {
    const PacketId id = reserve(port, port[queue], Writer{}, PacketCount{1});
    const Packet packet = port.probe(id);
    publish(port, port[queue], Writer{}, id, {&packet, 1});
    usleep(5000);
    commit(port, port[queue], Writer{}, id, PacketCount{1});
  });
  const RunResult result = HostBackend{}.run(scenario, {.runs = RunCount{80}});
  CHECK_FALSE(result.finding);
  CHECK(result.runs.value == 80);
}

TEST_CASE("what the host cannot run is refused with the reason") {
  Scenario kernels = make_scenario({});
  kernels.add_kernel("kernel", [](WavePort&) {});
  CHECK(contains(host_refusal(kernels), "GPU kernels"));
  CHECK_THROWS_AS(HostBackend{}.run(kernels, {}), Unavailable);

  Scenario device_memory = make_scenario({});
  device_memory.add_buffer({.home = GpuId{0}});
  CHECK(contains(host_refusal(device_memory), "device memory"));

  Scenario events_only;
  events_only.add_thread("modelled", [](EventPort&) {});
  CHECK(contains(host_refusal(events_only), "'modelled'"));

  const Scenario direct = with_one_thread([](auto& port, Address to) { port.store_direct(to, Packet{}); });
  CHECK(contains(host_refusal(direct), "no MOVDIR64B") == !cpu_has_movdir64b());
  CHECK(host_refusal(make_scenario({})) == "");
  CHECK_THROWS_AS(HostBackend{}.run(Scenario{}, {}), InputError);
}

TEST_CASE("a thread that never ends stops at the deadline or on cancellation, without a finding") {
  const Scenario endless = with_one_thread([](auto& port, Address at) {
    for (std::uint64_t count = 0; count != ~std::uint64_t{0}; ++count) {
      port.store(at, count);
    }
  });
  const std::atomic<bool> cancelled{true};
  for (const RunOptions& options : {RunOptions{.deadline = std::chrono::milliseconds{20}}, {.cancel = &cancelled}}) {
    const RunResult result = HostBackend{}.run(endless, options);
    CHECK(result.verdict == Verdict::inconclusive);
    CHECK(result.runs.value == 0);
  }
}

TEST_CASE("a thread's exception reaches the caller, whose CPUs are as they were") {
  const Scenario throwing = with_one_thread([](auto&, Address) { throw std::domain_error{"mine"}; });
  CHECK_THROWS_AS(HostBackend{}.run(throwing, {}), std::domain_error);
  CHECK_FALSE(has_one_cpu());
}

TEST_CASE("a noexcept thread may fail, wait for good or lack an instruction") {
  HostBackend host;
  const auto failing = [](auto& port, Address) noexcept { port.require(false, "this"); };
  const auto waiting = [](auto& port, Address on) noexcept { port.wait(on, equal_to(1)); };
  const auto direct = [](auto& port, Address to) noexcept { port.store_direct(to, Packet{}); };
  CHECK(shows(host, with_one_thread(failing), FindingKind::assertion_failed));
  CHECK(shows(host, with_one_thread(waiting), FindingKind::deadlock));
  CHECK(host_refusal(with_one_thread(direct)).empty() == cpu_has_movdir64b());
}

TEST_CASE("hardware contradicts the model only where the model is clean") {
  BrokenHardware hardware;
  const auto contradicts = [&hardware](Verdict model) {
    return validate(make_scenario({}), {.verdict = model}, hardware, {}).contradicts_model();
  };
  CHECK(contradicts(Verdict::clean));
  CHECK_FALSE(contradicts(Verdict::violation));
  CHECK_FALSE(contradicts(Verdict::inconclusive));
}

TEST_CASE("a witness of a user's scenario runs without its code, and only its own finding counts") {
  HostBackend host;
  const RunResult model = SimBackend{}.run(catalogue_entry("header-first").scenario(), {});
  REQUIRE(model.witness);
  REQUIRE_FALSE(model.witness->workload);
  const Validation validation = validate_witness(model, host, {.runs = RunCount{5000}});
  REQUIRE(validation.hardware.finding);
  CHECK(validation.hardware.finding->kind == FindingKind::torn_packet);
}

TEST_SUITE_END();

// CTest runs this by name, so that it shows as skipped on other CPUs.
TEST_CASE("on a CPU with MOVDIR64B that writer submits cleanly and tears under a split fetch" * doctest::skip()) {
  HostBackend host;
  const Scenario scenario = make_scenario({.writer = {WriterKind::movdir64b}, .kernargs = true});
  if (const auto why = host.refusal(scenario, {})) {
    MESSAGE("absent: ", *why);
    return;
  }
  CHECK(anything_in(host, scenario) == "");
  CHECK(shows(host, scenario, FindingKind::torn_packet, {.processor = Processor::amd_split}));
}

#include "showing.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/hw/hip_backend.hpp>
#include <aqlsim/traces/catalogue.hpp>

#include <doctest/doctest.h>
#include <scratch.hpp>

using namespace aqlsim;
using namespace aqlsim::test;

TEST_CASE("through real HIP on the emulated driver, packets of two queues are fetched and judged" *
          doctest::skip(has_one_cpu())) {
  const auto make = [](bool writes_body) {
    Scenario scenario = make_scenario({.writer = {WriterKind::nt, Reservation::ordered},
                                       .producers = ThreadCount{2},
                                       .packets = PacketCount{3},
                                       .kernargs = true});
    scenario.add_thread("other producer", [writes_body, id = scenario.add_queue()](auto& port) {
      const Packet packet = port.probe({});
      if (writes_body) {
        write_body_plain(port, port[id].ring, packet);
      }
      port.store(port[id].ring, packet.first_dword());
      port.store(port[id].write_index, std::uint64_t{1});
      port.ring(port[id], {});
    });
    return scenario;
  };
  HipBackend hip{true};
  CHECK(contains(hip.hardware(), "emulated"));
  const RunOptions options{.processor = Processor::amd_split, .runs = RunCount{40}};

  const RunResult sound = hip.run(make(true), options);
  CHECK(sound.reason == "not observed in 40 runs");
  CHECK(sound.packets.value == 40 * 7);
  CHECK(sound.emulated);

  const RunResult torn = hip.run(make(false), options);
  REQUIRE(torn.finding);
  CHECK(torn.finding->kind == FindingKind::torn_packet);
  CHECK(torn.observed == options.runs);
  CHECK(torn.emulated);

  CHECK(contains(hip.refusal(catalogue_entry("nt-second-packet").scenario(), {}).value_or(""), "no queue"));
}

// CTest runs this by name, so that it shows as skipped without a GPU.
TEST_CASE("on a real GPU the fetch kernel sees a header ahead of its body, and nothing in a sound writer" *
          doctest::skip()) {
  std::optional<HipBackend> hip;
  try {
    hip.emplace();
  } catch (const Unavailable& why) {
    MESSAGE("absent: ", std::string{why.what()});
    return;
  }
  CHECK(shows(*hip, catalogue_entry("header-first").scenario(), FindingKind::torn_packet));
  CHECK(anything_in(*hip, catalogue_entry("nt-ordered").scenario(), {.processor = Processor::amd_split}) == "");
}

// A witness's addresses are those of its own bindings, which need not be the ones that the simulator would choose.
#include "showing.hpp"

#include <aqlsim/core/region_map.hpp>
#include <aqlsim/hw/validation.hpp>
#include <aqlsim/traces/catalogue.hpp>
#include <aqlsim/traces/witness_file.hpp>

namespace aqlsim::test {

TEST_CASE("hardware shows a witness's bug wherever its objects were" * doctest::skip(has_one_cpu())) {
  for (const std::uint64_t top : {std::uint64_t{0x80'0000}, std::uint64_t{0x7F00'0000'0000}}) {
    Scenario scenario = catalogue_entry("header-first").scenario();
    scenario.bindings =
        bind_regions(scenario.layout, [next = top](const Region&) mutable { return Address{next -= 0x1000}; });
    RunResult model = SimBackend{}.run(scenario, {});
    REQUIRE(model.witness);
    model.witness = parse_witness(witness_text(*model.witness));
    CHECK(model.witness->bindings.queues.at(0).ring == scenario.bindings->queues.at(0).ring);
    CHECK(replay(*model.witness).verdict == Verdict::violation);

    // Without a workload to rebuild the scenario from, hardware performs the witness's own events.
    model.witness->workload.reset();
    HostBackend host;
    CHECK(validate_witness(model, host, {.runs = RunCount{5000}}).hardware.observed.value > 0);
  }
}

} // namespace aqlsim::test

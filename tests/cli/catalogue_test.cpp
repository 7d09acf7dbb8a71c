#include <aqlsim/sim/results.hpp>
#include <aqlsim/traces/catalogue.hpp>
#include <aqlsim/traces/witness_file.hpp>

#include <doctest/doctest.h>

#include <set>

namespace aqlsim::test {

TEST_CASE("every scenario gives its expected verdicts, and every witness survives its file and replays") {
  for (const CatalogueEntry& entry : catalogue()) {
    Scenario scenario = entry.scenario();
    // No verdict may depend on the name.
    scenario.name = "anonymous";
    const CheckResult result = check(scenario, {.all_findings = entry.wants_all_findings()});
    REQUIRE(result.results.size() == all_processors.size());
    for (const ProcessorResult& row : result.results) {
      INFO(entry.name, " on ", std::string{name(row.processor)}, "\n", CheckResult{{row}}.report());
      CHECK(entry.expected_on(row.processor).met_by(row.verdict, row.finding));
      CHECK(entry.expected_on(row.processor).met_by_all(finding_kinds(row)));
      for (const ListedFinding& listed : findings_of(row)) {
        REQUIRE(listed.witness != nullptr);
        const std::string text = witness_text(*listed.witness);
        const Witness loaded = parse_witness(text);
        CHECK(witness_text(loaded) == text);
        for (const ProcessorResult& again : {replay(loaded), replay(loaded, scenario)}) {
          CHECK_MESSAGE(again.verdict == Verdict::violation, again.reason);
          CHECK((again.finding && report(*again.finding) == report(*listed.finding)));
        }
      }
    }
  }
}

TEST_CASE("a complete expectation is met by all of its kinds, and by no other set") {
  using enum FindingKind;
  const Expectation both{{stale_read, deadlock}, true};
  CHECK(both.met_by_all(std::array{deadlock, stale_read}));
  CHECK_FALSE(both.met_by_all(std::array{stale_read}));
  CHECK_FALSE(both.met_by_all(std::array{stale_read, deadlock, torn_packet}));
  CHECK(Expectation{{stale_read, deadlock}}.met_by_all(std::array{stale_read}));
}

TEST_CASE("scenarios have distinct names and a description") {
  std::set<std::string> names;
  for (const CatalogueEntry& entry : catalogue()) {
    CHECK_MESSAGE(names.insert(entry.name).second, entry.name);
    CHECK_MESSAGE(!entry.description.empty(), entry.name);
  }
}

} // namespace aqlsim::test

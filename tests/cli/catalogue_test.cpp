#include <aqlsim/sim/check.hpp>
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
    const CheckResult result = check(scenario);
    REQUIRE(result.results.size() == all_processors.size());
    for (const ProcessorResult& row : result.results) {
      INFO(entry.name, " on ", std::string{name(row.processor)}, "\n", CheckResult{{row}}.report());
      CHECK(entry.expected_on(row.processor).met_by(row.verdict, row.finding));
      if (row.verdict != Verdict::violation) {
        continue;
      }
      REQUIRE(row.witness);
      const std::string text = witness_text(*row.witness);
      const Witness loaded = parse_witness(text);
      CHECK(witness_text(loaded) == text);
      for (const ProcessorResult& again : {replay(loaded), replay(loaded, scenario)}) {
        CHECK_MESSAGE(again.verdict == Verdict::violation, again.reason);
        CHECK((again.finding && report(*again.finding) == report(*row.finding)));
      }
    }
  }
}

TEST_CASE("scenarios have distinct names and a description") {
  std::set<std::string> names;
  for (const CatalogueEntry& entry : catalogue()) {
    CHECK_MESSAGE(names.insert(entry.name).second, entry.name);
    CHECK_MESSAGE(!entry.description.empty(), entry.name);
  }
}

} // namespace aqlsim::test

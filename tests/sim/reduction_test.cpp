// The reduced search against the unreduced one. AQLSIM_PROPERTY_SCALE multiplies the number of programs.
#include "random_programs.hpp"
#include "support.hpp"

#include <cstdlib>
#include <map>

namespace aqlsim::test {
namespace {

/// Every reduction together, and each of the others in turn alone or left out.
std::array<Reductions, 2> reductions_for(Seed seed) {
  const auto bit = [seed](unsigned index) { return ((seed.value / 3 % 14 + 1) >> index & 1U) != 0; };
  return {Reductions{}, Reductions{bit(0), bit(1), bit(2), bit(3)}};
}

struct Tally {
  std::size_t clean = 0;
  std::size_t inconclusive = 0;
  /// Those that the unreduced search could not finish, and so were not compared.
  std::size_t too_large = 0;
  /// The violations, by a phrase of their summary.
  std::map<std::string, std::size_t> findings;

  void add(const ProcessorResult& result) {
    if (!result.finding) {
      ++(result.verdict == Verdict::clean ? clean : inconclusive);
      return;
    }
    std::string label{name(result.finding->kind)};
    for (const char* phrase : {"not been written", "before the processor has taken", "written twice",
                               "it has completed", "had landed", "still in flight"}) {
      const bool names_a_store =
          result.finding->kind == FindingKind::stale_kernarg || result.finding->kind == FindingKind::stale_read;
      label += names_a_store && mentions(result.finding->summary, phrase) ? std::string{": "} + phrase : "";
    }
    ++findings[label];
  }
};

/// `search` gives the outcomes too, unless it is to judge races.
using Searching = Outcomes (*)(const Scenario&, const CheckOptions&);

Outcomes verdict_only(const Scenario& scenario, const CheckOptions& options) {
  return {check(scenario, options).results.front()};
}

void compare_searches(const Scenario& scenario, Seed seed, Searching search, Tally& tally) {
  CAPTURE(seed.value);
  CheckOptions options = on(all_processors.at(seed.value % 3));
  options.reductions = no_reductions;
  options.memory_budget = Bytes{4U << 20U};
  const Outcomes expected = search(scenario, options);
  if (mentions(expected.search.reason, "budget")) {
    ++tally.too_large;
    return;
  }
  tally.add(expected.search);
  options.memory_budget = CheckOptions{}.memory_budget;
  for (const Reductions& reductions : reductions_for(seed)) {
    options.reductions = reductions;
    const Outcomes found = search(scenario, options);
    INFO(CheckResult{{expected.search, found.search}}.report());
    REQUIRE(found.search.verdict == expected.search.verdict);
    REQUIRE((found.search.verdict != Verdict::clean || found.set == expected.set));
  }
  if (expected.search.finding) {
    answer(scenario, on(options.processors.front()));
  }
}

/// Each of `findings` must come up, or the comparison would say nothing of its monitor.
void compare_on(Scenario (*generate)(Seed), std::size_t programs, Searching search,
                std::initializer_list<const char*> findings) {
  const char* scale = std::getenv("AQLSIM_PROPERTY_SCALE");
  programs *= scale != nullptr ? std::stoul(scale) : 1;
  Tally tally;
  for (Seed seed; seed.value < programs; ++seed.value) {
    compare_searches(generate(seed), seed, search, tally);
  }
  std::string violations;
  for (const auto& [label, count] : tally.findings) {
    violations += "\n  " + std::to_string(count) + " " + label;
  }
  MESSAGE("compared ", programs - tally.too_large, " of ", programs, " programs:\n  ", tally.clean, " clean\n  ",
          tally.inconclusive, " inconclusive", violations);
  CHECK(tally.clean > programs / 5);
  CHECK(tally.too_large < programs / 4);
  for (const std::string label : findings) {
    CAPTURE(label);
    CHECK(tally.findings[label] > 0);
  }
}

TEST_CASE("reductions keep the outcomes of random memory programs") {
  compare_on(random_memory_program, 1500, outcomes_of, {"deadlock"});
}

TEST_CASE("reductions keep the verdicts and outcomes of random writers") {
  compare_on(random_queue_program, 2500, outcomes_of,
             {"torn-packet", "lost-wakeup", "slot-overwritten", "slot-used-after-publish", "doorbell-past-write-index",
              "stale-kernarg: not been written", "stale-kernarg: before the processor has taken",
              "stale-kernarg: written twice", "stale-kernarg: it has completed", "stale-kernarg: had landed",
              "signal-overwritten", "signal-underflow", "unpublished-id"});
}

TEST_CASE("reductions keep the outcomes of random kernels") {
  compare_on(random_device_program, 200, outcomes_of, {"deadlock"});
}

TEST_CASE("reductions keep the stale reads of random kernels") {
  compare_on(random_device_program, 200, verdict_only, {"stale-read"});
}

TEST_CASE("a sample finds nothing that the exhaustive search does not") {
  std::size_t found = 0;
  for (Seed seed; seed.value < 400; ++seed.value) {
    CAPTURE(seed.value);
    const Scenario scenario = random_queue_program(seed);
    CheckOptions options = on(all_processors.at(seed.value % 3));
    const Verdict exhaustive = check(scenario, options).verdict();
    options.strategy = seed.value % 2 == 0 ? Strategy::random : Strategy::pct;
    options.runs = RunCount{50};
    const Verdict sampled = check(scenario, options).verdict();
    CHECK((sampled == Verdict::inconclusive || (sampled == Verdict::violation && exhaustive == Verdict::violation)));
    found += sampled == Verdict::violation ? 1 : 0;
  }
  CHECK(found > 100);
}

} // namespace
} // namespace aqlsim::test

// The reduced search against the unreduced one. AQLSIM_PROPERTY_SCALE multiplies the number of programs.
#include "random_programs.hpp"
#include "support.hpp"

#include <cstdlib>

namespace aqlsim::test {
namespace {

/// Every reduction together, and each of the others in turn alone or left out.
std::array<Reductions, 2> reductions_for(Seed seed) {
  const auto bit = [seed](unsigned index) { return ((seed.value / 3 % 14 + 1) >> index & 1U) != 0; };
  return {Reductions{}, Reductions{bit(0), bit(1), bit(2), bit(3)}};
}

struct Tally {
  std::size_t complete = 0;
  std::size_t violations = 0;
  std::size_t too_large = 0;
};

void compare_searches(const Scenario& scenario, Seed seed, Tally& tally) {
  CAPTURE(seed.value);
  CheckOptions options = on(all_processors.at(seed.value % 3));
  options.reductions = no_reductions;
  options.memory_budget = Bytes{2U << 20U};
  const Outcomes expected = outcomes_of(scenario, options);
  if (mentions(expected.search.reason, "budget")) {
    ++tally.too_large;
    return;
  }
  ++(expected.search.finding ? tally.violations : tally.complete);
  options.memory_budget = CheckOptions{}.memory_budget;
  for (const Reductions& reductions : reductions_for(seed)) {
    options.reductions = reductions;
    const Outcomes found = outcomes_of(scenario, options);
    INFO(CheckResult{{expected.search, found.search}}.report());
    REQUIRE(found.search.verdict == expected.search.verdict);
    REQUIRE((found.search.finding || found.set == expected.set));
  }
  if (expected.search.finding) {
    answer(scenario, on(options.processors.front()));
  }
}

void compare_on(Scenario (*generate)(Seed), std::size_t programs) {
  const char* scale = std::getenv("AQLSIM_PROPERTY_SCALE");
  programs *= scale != nullptr ? std::stoul(scale) : 1;
  Tally tally;
  for (Seed seed; seed.value < programs; ++seed.value) {
    compare_searches(generate(seed), seed, tally);
  }
  MESSAGE(tally.complete, " complete, ", tally.violations, " violations, ", tally.too_large, " too large");
  // Or the comparison would say little.
  CHECK(tally.complete > programs / 4);
  CHECK(tally.violations > programs / 20);
  CHECK(tally.too_large < programs / 3);
}

TEST_CASE("reductions keep the outcomes of random memory programs") { compare_on(random_memory_program, 1500); }

TEST_CASE("reductions keep the verdicts and outcomes of random writers") { compare_on(random_queue_program, 1500); }

TEST_CASE("reductions keep the outcomes of random kernels") { compare_on(random_device_program, 150); }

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

// The search against an independent simulator, on mutated writers. AQLSIM_PROPERTY_SCALE multiplies the
// reorderings.
#include "mutants.hpp"
#include "value_simulator.hpp"

#include <aqlsim/sim/check.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>
#include <set>

namespace aqlsim::test {
namespace {

constexpr RunCount runs_per_program{200};

CheckResult search(const ProducerProgram& program) {
  return check(scenario_of(program), {.processors = {program.processor}});
}

TEST_CASE("each writer is clean in the search and in the value simulator") {
  for (const ProducerProgram& program : right_programs()) {
    const CheckResult result = search(program);
    INFO(to_string(program), result.report());
    CHECK(result.clean());
    CHECK(result.results.front().packets.value == program.launches());
    CHECK_FALSE(simulate_values(program, runs_per_program));
  }
}

TEST_CASE("the value simulator sees what each missing statement of the non-temporal writer does") {
  const std::vector<ProducerProgram> programs = right_programs();
  const ProducerProgram& right = *std::ranges::find_if(programs, &ProducerProgram::non_temporal_body);
  for (std::ptrdiff_t dropped = 0; dropped < std::ssize(right.statements); ++dropped) {
    ProducerProgram program = right;
    program.statements.erase(program.statements.begin() + dropped);
    CHECK_MESSAGE(simulate_values(program, runs_per_program), to_string(program));
  }
}

/// Every edit, and a sample of the reorderings. No two are the same.
std::vector<ProducerProgram> chosen_mutants() {
  const std::vector<ProducerProgram> programs = right_programs();
  std::vector<ProducerProgram> mutants;
  std::set<std::string> seen;
  for (const ProducerProgram& program : programs) {
    seen.insert(to_string(program));
    std::ranges::move(edits_of(program), std::back_inserter(mutants));
  }
  const char* scale = std::getenv("AQLSIM_PROPERTY_SCALE");
  const std::size_t wanted = mutants.size() + 600 * (scale != nullptr ? std::stoul(scale) : 1);
  for (Seed seed; mutants.size() < wanted; ++seed.value) {
    ProducerProgram mutant = reordering_of(programs[seed.value % programs.size()], seed);
    if (seen.insert(to_string(mutant)).second) {
      mutants.push_back(std::move(mutant));
    }
  }
  return mutants;
}

TEST_CASE("no mutant that gives a kernel wrong kernargs, loses a packet or hangs is clean") {
  const std::vector<ProducerProgram> mutants = chosen_mutants();
  std::set<Failure> failures;
  std::size_t failed = 0;
  std::size_t caught = 0;
  std::size_t only_flagged = 0;
  for (const ProducerProgram& mutant : mutants) {
    const CheckResult result = search(mutant);
    const std::size_t flagged = result.verdict() == Verdict::violation ? 1 : 0;
    if (const std::optional<Failure> failure = simulate_values(mutant, runs_per_program)) {
      failures.insert(*failure);
      ++failed;
      caught += flagged;
      CHECK_MESSAGE(flagged == 1, std::string{name(*failure)}, " in ", to_string(mutant), result.report());
    } else {
      only_flagged += flagged;
    }
  }
  MESSAGE(mutants.size(), " mutants; the value simulator failed ", failed, ", of which the search caught ", caught,
          "; ", only_flagged, " more were flagged by the search alone");
  // Or the comparison would say little: neither side may fail everything, and the simulator must not be blind.
  CHECK(mutants.size() - failed - only_flagged > mutants.size() / 100);
  CHECK(only_flagged < failed / 3);
  CHECK(failures.size() == names_of(Failure{}).size());
}

} // namespace
} // namespace aqlsim::test

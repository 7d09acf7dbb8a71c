// A right verdict is not enough: the account must show the store that caused the finding.
#include <aqlsim/sim/results.hpp>
#include <aqlsim/traces/catalogue.hpp>

#include <doctest/doctest.h>
#include <scratch.hpp>

#include <algorithm>
#include <fstream>

namespace aqlsim::test {
namespace {

/// The line of the catalogue's source that a cause names.
std::string code_at(const std::string& where) {
  const std::vector<std::string> place = split(where, ":");
  std::string line;
  if (place.size() == 2) {
    std::ifstream source{AQLSIM_SOURCE_FOLDER "/catalogue/src/" + place[0]};
    for (int left = std::stoi(place[1]); left > 0 && std::getline(source, line); --left) {
    }
  }
  return line;
}

void require_account(std::string_view scenario, FindingKind kind, std::initializer_list<std::string_view> statements) {
  const CatalogueEntry& entry = catalogue_entry(scenario);
  const CheckResult result = check(entry.scenario(), {.all_findings = entry.wants_all_findings()});
  for (const ProcessorResult& row : result.results) {
    const std::vector<ListedFinding> listed = findings_of(row);
    const auto found = std::ranges::find(listed, kind, [](const ListedFinding& each) { return each.finding->kind; });
    INFO(entry.name, "\n", CheckResult{{row}}.report());
    REQUIRE(found != listed.end());
    CHECK_FALSE(found->follows_another);
    for (const std::string_view statement : statements) {
      const auto is_statement = [statement](const Cause& cause) { return contains(code_at(cause.where), statement); };
      CHECK_MESSAGE(std::ranges::any_of(found->finding->causes, is_statement), std::string{statement});
    }
  }
}

} // namespace

TEST_CASE("an account follows a store across a workgroup barrier") {
  const std::initializer_list<std::string_view> addition_and_load{"fetch_add(wave[histogram]", "workgroup_barrier",
                                                                  "load(wave[histogram])"};
  require_account("bug-21-atomics-in-flight-before", FindingKind::stale_read, addition_and_load);
  require_account("bug-21-atomics-in-flight-acquire-only", FindingKind::stale_read, addition_and_load);
  require_account("bug-22-undrained-fifo-before", FindingKind::stale_read,
                  {"store(wave[fifo]", "workgroup_barrier", "load(wave[fifo]"});
}

TEST_CASE("the all-reduce's two findings each show their own store") {
  const std::string_view load = "load(wave[peer.input])";
  require_account("bug-24-no-exit-barrier-before", FindingKind::assertion_failed, {"input], later_tensor)", load});
  require_account("bug-24-no-exit-barrier-after", FindingKind::stale_read, {"input], reduced_input)", load});
}

TEST_CASE("a deadlock's account shows the last change to what is awaited") {
  require_account("bug-25-rearmed-signal-before", FindingKind::deadlock, {"port[gate].value(), std::uint64_t{1}"});
  require_account("bug-26-lost-hostcall-before", FindingKind::deadlock,
                  {"fetch_add(wave[doorbell]", "wait(port[doorbell]"});
}

} // namespace aqlsim::test

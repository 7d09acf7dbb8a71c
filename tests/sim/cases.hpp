// Small scenarios in pairs: each is wrong in one way, or right, as its argument says.
#pragma once

#include <aqlsim/core/finding.hpp>
#include <aqlsim/core/scenario.hpp>

namespace aqlsim::test {

enum class Form : std::uint8_t { wrong, right };

struct Case {
  std::string name;
  FindingKind finding;
  std::function<Scenario(Form)> build;
  Processor processor = Processor::hsa;
  /// What the wrong form's report says, in this order.
  std::vector<std::string> account;
};

std::vector<Case> queue_cases();
std::vector<Case> memory_cases();
std::vector<Case> kernarg_cases();
std::vector<Case> signal_and_id_cases();
std::vector<Case> in_flight_cases();
std::vector<Case> stale_read_cases();

} // namespace aqlsim::test

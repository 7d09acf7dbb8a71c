#include <aqlsim/core/assumptions.hpp>
#include <aqlsim/sim/results.hpp>
#include <aqlsim/testing/junit.hpp>

#include <fmt/core.h>

namespace aqlsim {
namespace {

/// Character data or an attribute's value. Other control characters are not XML at all, and neither is malformed
/// UTF-8, so the document is ASCII and shows any other byte by its number.
std::string xml_text(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (std::string_view{"<>&\""}.find(letter) != std::string_view::npos) {
      escaped += fmt::format("&#{};", byte);
    } else if ((byte < ' ' && letter != '\n') || byte > '~') {
      escaped += fmt::format("\\x{:02x}", byte);
    } else {
      escaped += letter;
    }
  }
  return escaped;
}

/// Many readers show only a test case's first failure, so one element holds every finding.
std::string problem_element(const ProcessorResult& result, std::string_view remark) {
  const bool undecided = result.verdict == Verdict::inconclusive;
  const auto& first = result.finding;
  const std::string_view type = first ? name(first->kind) : name(result.verdict);
  const std::string message = first ? first->summary : undecided ? result.reason : "a finding was expected";
  std::string reports;
  for (const ListedFinding& listed : findings_of(result)) {
    reports += (reports.empty() ? "" : "\n") + report(*listed.finding);
  }
  return fmt::format("      <{0} type=\"{1}\" message=\"{2}\">{3}{4}</{0}>\n", undecided ? "error" : "failure", type,
                     xml_text(message), xml_text(reports), xml_text(remark));
}

} // namespace

void JunitReport::add(std::string_view scenario, const ProcessorResult& result, std::string_view remark) {
  add(scenario, result, result.verdict == Verdict::clean, remark);
}

void JunitReport::add(std::string_view scenario, const ProcessorResult& result, bool as_expected,
                      std::string_view remark) {
  ++tests_;
  elapsed_ += result.elapsed;
  cases_ += fmt::format(R"(    <testcase classname="{}" name="{}" time="{:.6f}")", xml_text(scenario),
                        name(result.processor), std::chrono::duration<double>{result.elapsed}.count());
  std::string inside;
  if (!as_expected) {
    ++(result.verdict == Verdict::inconclusive ? errors_ : failures_);
    inside = problem_element(result, remark);
  }
  if (const std::string assumed = assumption_lines(assumptions_of(result)); !assumed.empty()) {
    inside += fmt::format("      <system-out>{}</system-out>\n", xml_text(assumed));
  }
  cases_ += inside.empty() ? "/>\n" : fmt::format(">\n{}    </testcase>\n", inside);
}

std::string JunitReport::xml() const {
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="aqlsim" tests="{}" failures="{}" errors="{}" time="{:.6f}">
{}  </testsuite>
</testsuites>
)",
                     tests_, failures_, errors_, elapsed_.count(), cases_);
}

} // namespace aqlsim

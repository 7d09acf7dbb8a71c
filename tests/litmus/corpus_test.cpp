#include <aqlsim/core/files.hpp>
#include <aqlsim/sim/litmus.hpp>

#include <doctest/doctest.h>
#include <scratch.hpp>

namespace aqlsim::test {

// CTest runs this by name, so that it shows as skipped without the data.
TEST_CASE("the corpus gives exactly the states that herd7 gives" * doctest::skip()) {
  const auto folder = shared_path("data/litmus");
  REQUIRE_MESSAGE(folder, "AQLSIM_SHARED is not set");
  const std::vector<std::string> rows = split(read_file(*folder / "expected.tsv", Bytes{1U << 26U}));
  REQUIRE(rows.size() > 1);
  for (const std::string& row : std::span{rows}.subspan(1)) {
    const std::vector<std::string> columns = split(row, "\t");
    const LitmusAnswer answer = answer_litmus_file(*folder / columns.at(0));
    std::string states;
    for (const FinalState& state : answer.states) {
      states += (states.empty() ? "" : " | ") + state.text;
    }
    INFO(columns.at(0), " ", answer.reason);
    CHECK(std::string{name(answer.verdict)} == columns.at(1));
    CHECK(states == columns.at(2));
  }
}

} // namespace aqlsim::test

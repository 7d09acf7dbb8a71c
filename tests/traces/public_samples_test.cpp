#include "support.hpp"

#include <aqlsim/core/files.hpp>

#include <algorithm>

namespace aqlsim::test {
namespace {

/// The numbers in a row of the README's tables: dispatches, barrier-ANDs and barrier-values, as far as it gives them.
std::array<std::uint64_t, 3> counts_in(const std::vector<std::string>& cells) {
  std::array<std::uint64_t, 3> counts{};
  std::size_t found = 0;
  for (const std::string& cell : cells) {
    if (!cell.empty() && cell.find_first_not_of("0123456789 |") == std::string::npos) {
      counts.at(found++) = std::stoull(cell);
    }
  }
  return counts;
}

// CTest runs this by name, so that it shows as skipped without the data.
TEST_CASE("public logs and profiles give the counts of their README" * doctest::skip()) {
  const auto folder = shared_path("data/logs");
  REQUIRE_MESSAGE(folder, "AQLSIM_SHARED is not set");
  constexpr Bytes largest{1U << 24U};
  const std::vector<std::string> readme = split(read_file(*folder / "README.md", largest));
  std::size_t files = 0;
  for (const auto& entry : std::filesystem::directory_iterator{*folder}) {
    const std::string file = entry.path().filename();
    if (file == "README.md") {
      continue;
    }
    CAPTURE(file);
    const auto row =
        std::ranges::find_if(readme, [&](const std::string& line) { return line.starts_with("| " + file); });
    REQUIRE(row != readme.end());
    const std::string bytes = read_file(entry.path(), largest);
    std::vector<std::string> forms{bytes};
    if (file.ends_with(".log")) {
      forms.insert(forms.end(), {replaced(bytes, "\n", "\r\n"), "\x1B[33m" + replaced(bytes, "\n", "\x1B[0m\n\x1B[33m"),
                                 wrapped(bytes, 80)});
    } else if (file.ends_with(".csv")) {
      forms.insert(forms.end(), {replaced(bytes, "\n", "\r\n"), replaced(bytes, ",", ";"), replaced(bytes, ",", "\t")});
    }
    for (const std::string& form : forms) {
      const ReplayResult result = replay_bytes(form);
      using enum PacketKind;
      CHECK(std::array{result.count(kernel_dispatch).value, result.count(barrier_and).value,
                       result.count(barrier_value).value} == counts_in(split(*row, " | ")));
      CHECK(result.gap_count == 0);
      // One excerpt stops in a wait, just as a hung job's log would.
      const bool doubtful = !result.faults.empty() || !result.snapshots.empty() || bytes.ends_with("for -1 ns\n");
      CHECK(result.verdict == (doubtful ? Verdict::inconclusive : Verdict::clean));
    }
    ++files;
  }
  CHECK(files >= 15);
}

} // namespace
} // namespace aqlsim::test

#include <aqlsim/core/assumptions.hpp>
#include <aqlsim/sim/results.hpp>

#include <algorithm>

namespace aqlsim {

std::vector<ListedFinding> findings_of(const ProcessorResult& row) {
  std::vector<ListedFinding> listed;
  if (row.finding) {
    listed.push_back({&*row.finding, row.witness ? &*row.witness : nullptr});
  }
  for (const FurtherFinding& further : row.further_findings) {
    listed.push_back({&further.finding, &further.witness, further.follows_another});
  }
  return listed;
}

std::vector<FindingKind> finding_kinds(const ProcessorResult& row) {
  std::vector<FindingKind> kinds;
  for (const ListedFinding& listed : findings_of(row)) {
    if (std::ranges::count(kinds, listed.finding->kind) == 0) {
      kinds.push_back(listed.finding->kind);
    }
  }
  return kinds;
}

std::vector<std::string> assumptions_of(std::span<const ProcessorResult> rows) {
  std::vector<std::string> all;
  for (const ProcessorResult& row : rows) {
    if (row.verdict != Verdict::clean) {
      continue;
    }
    add_assumptions(all, row.assumptions);
    for (const std::string& loop : row.endless_loops) {
      add_assumptions(all, {"the loop at " + loop + " has no timeout"});
    }
  }
  return all;
}

} // namespace aqlsim

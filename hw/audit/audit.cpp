#include <aqlsim/core/assumptions.hpp>
#include <aqlsim/hw/audit.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

namespace aqlsim {
namespace {

void name_places_in_full(Finding& finding, const CapturedPath& path) {
  for (Cause& cause : finding.causes) {
    // A call's fence and its store share a line, and it is the store that findings are about.
    const auto backwards = path.listing | std::views::reverse;
    if (const auto line = std::ranges::find(backwards, cause.where, &CapturedInstruction::site);
        line != backwards.end()) {
      cause.where = line->where;
    }
  }
}

RunResult judge_path(const CapturedPath& path, Backend& checker, const RunOptions& options) {
  RunResult result = checker.run(path.scenario, options);
  if (result.verdict == Verdict::violation && path.best_case) {
    const FindingKind feared = result.finding->kind;
    result = checker.run(*path.best_case, options);
    if (result.verdict == Verdict::clean) {
      result.verdict = Verdict::inconclusive;
      result.reason = fmt::format("whether a {} is possible depends on code that was not stepped", name(feared));
    }
  }
  if (result.verdict == Verdict::clean) {
    add_assumptions(result.assumptions, path.assumptions);
  }
  if (result.finding) {
    name_places_in_full(*result.finding, path);
  }
  return result;
}

std::string counted(std::uint64_t count, std::string_view thing) {
  return fmt::format("{} {}{}", count, thing, count == 1 ? "" : "s");
}

std::string path_report(const Audit& audit, std::size_t position) {
  const CapturedPath& path = audit.capture.paths.at(position);
  std::string verdicts;
  for (const AuditRow& row : audit.rows) {
    const RunResult& result = row.path_results.at(position);
    verdicts += fmt::format("{}{} on {}", verdicts.empty() ? "" : ", ",
                            result.finding ? name(result.finding->kind) : name(result.verdict), name(row.processor));
  }
  std::string text =
      fmt::format("\npath {} ({}): {}\n", position + 1, counted(path.submissions.value, "submission"), verdicts);
  std::size_t width = 0;
  for (const CapturedInstruction& line : path.listing) {
    width = std::max(width, line.action.size());
  }
  for (const CapturedInstruction& line : path.listing) {
    text += fmt::format("  {:{}}  {}\n", line.action, width, printable(line.where));
  }
  return text;
}

} // namespace

Audit audit(Capture capture, Backend& checker, const AuditOptions& options) {
  Audit done{std::move(capture), {}};
  for (const Processor processor : options.processors) {
    AuditRow& row = done.rows.emplace_back(AuditRow{processor, {.verdict = Verdict::clean}});
    if (!done.capture.problems.empty() || done.capture.paths.empty()) {
      row.result.verdict = Verdict::inconclusive;
      row.result.reason = done.capture.problems.empty() ? "nothing was captured" : done.capture.problems.front();
    }
    for (const CapturedPath& path : done.capture.paths) {
      const RunResult& result = row.path_results.emplace_back(
          judge_path(path, checker, {.processor = processor, .deadline = options.deadline, .cancel = options.cancel}));
      if (result.verdict > row.result.verdict) {
        row.result = result;
        row.path = row.path_results.size() - 1;
      } else if (row.result.verdict == Verdict::clean) {
        add_assumptions(row.result.assumptions, result.assumptions);
      }
    }
  }
  return done;
}

Verdict Audit::verdict() const {
  Verdict worst = rows.empty() ? Verdict::inconclusive : Verdict::clean;
  for (const AuditRow& row : rows) {
    worst = std::max(worst, row.result.verdict);
  }
  return worst;
}

const AuditRow* Audit::first_violation() const {
  const auto row = std::ranges::find_if(rows, [](const AuditRow& each) { return each.result.finding.has_value(); });
  return row != rows.end() ? &*row : nullptr;
}

std::string Audit::report(bool all_paths) const {
  std::string text = fmt::format("  {}, {} of them stepped, on {}\n", counted(capture.submissions.value, "submission"),
                                 capture.stepped.value, counted(capture.paths.size(), "distinct path"));
  std::optional<std::size_t> shown;
  std::vector<std::string> assumptions;
  for (const AuditRow& row : rows) {
    const std::string detail = row.result.finding ? std::string{name(row.result.finding->kind)} : row.result.reason;
    text += fmt::format("  {:9}  {}{}{}{}\n", name(row.processor), name(row.result.verdict), detail.empty() ? "" : ": ",
                        printable(detail), row.path ? fmt::format(" (path {})", *row.path + 1) : "");
    shown = shown ? shown : row.path;
    add_assumptions(assumptions, row.result.assumptions);
  }
  text += assumption_lines(assumptions);
  for (const std::string& problem : capture.problems) {
    if (std::ranges::none_of(rows, [&problem](const AuditRow& row) { return row.result.reason == problem; })) {
      text += fmt::format("  also: {}\n", printable(problem));
    }
  }
  const AuditRow* violation = first_violation();
  shown = violation != nullptr ? violation->path : shown;
  for (std::size_t position = 0; position < capture.paths.size(); ++position) {
    text += all_paths || position == shown ? path_report(*this, position) : "";
  }
  if (violation != nullptr) {
    text += fmt::format("\non {}, {}", name(violation->processor), aqlsim::report(*violation->result.finding));
  }
  return text;
}

} // namespace aqlsim

#include <aqlsim/core/assumptions.hpp>
#include <aqlsim/sim/advice.hpp>
#include <aqlsim/sim/results.hpp>
#include <aqlsim/sim/timing.hpp>

#include <fmt/core.h>

namespace aqlsim {
namespace {

std::string fence_words(EventKind kind, Scope scope) {
  if (kind == EventKind::acquire || kind == EventKind::release) {
    return fmt::format("{}({})", name(kind), name(scope));
  }
  return kind == EventKind::load ? "a read-back of device memory" : std::string{name(kind)};
}

std::string target_words(const Instruction& access) {
  if (!access.region) {
    return "";
  }
  switch (*access.region) {
  case RegionKind::ring: return access.publishes ? "header " : "slot ";
  case RegionKind::write_index: return "write-index ";
  case RegionKind::read_index: return "read-index ";
  case RegionKind::doorbell: return "doorbell ";
  case RegionKind::signal: return "signal ";
  case RegionKind::hdp_flush: return "HDP flush register ";
  case RegionKind::buffer: return access.object ? fmt::format("buffer {} ", *access.object) : "";
  default: return "";
  }
}

std::string instruction_words(const Instruction& instruction) {
  const std::string what = is_access(instruction.kind) ? target_words(instruction) + std::string{name(instruction.kind)}
                                                       : fence_words(instruction.kind, instruction.scope);
  return fmt::format("the {} {} {}", what, instruction.site.line == 0 ? "in" : "at",
                     printable(to_string(instruction.site)));
}

std::string subject_words(const FenceChange& change) {
  const std::string words = instruction_words(change.at.value());
  return change.after ? fmt::format("{} that follows {}", words, instruction_words(*change.after)) : words;
}

std::string place_words(const FenceChange& change) {
  if (change.at && change.after) {
    return fmt::format("between {} and {}", instruction_words(*change.after), instruction_words(*change.at));
  }
  if (change.after) {
    return fmt::format("at the end, after {}", instruction_words(*change.after));
  }
  return change.at ? fmt::format("at the start, before {}", instruction_words(*change.at)) : "to an empty kernel";
}

std::string processor_words(const std::vector<ProcessorResult>& rows) {
  std::string words;
  for (const ProcessorResult& row : rows) {
    words += words.empty() ? "" : &row == &rows.back() ? " and " : ", ";
    words += name(row.processor);
  }
  return words;
}

std::string saving_words(const std::optional<Saving>& saved) {
  if (!saved) {
    return "not timed, since a timed run ends early";
  }
  const auto difference = [](Nanoseconds less) {
    constexpr Nanoseconds rounding{0.01};
    const Nanoseconds size = std::chrono::abs(less);
    return size < rounding ? "the same" : fmt::format("{} {}", to_string(size), less.count() > 0 ? "less" : "more");
  };
  return fmt::format("run time {}, host time {}", difference(saved->run), difference(saved->host));
}

std::string listed(const ProvedChanges& proved) {
  std::string text;
  for (const FenceChange& change : proved.changes) {
    text += fmt::format("  {}\n", to_string(change));
  }
  text += fmt::format("  ({})\n", saving_words(proved.saved));
  text += assumption_lines(assumptions_of(proved.proof.results));
  return proved.cheapest ? text : text + "  (a cheaper choice gave an inconclusive check)\n";
}

std::string use_line(const FenceUse& use) {
  const auto line = [&use](std::string_view status, std::string_view detail) {
    return fmt::format("  {:<10} {}: {}\n", status, subject_words(use.removal), detail);
  };
  if (use.without.verdict == Verdict::clean) {
    return line("can go", saving_words(use.saved));
  }
  if (use.weaker) {
    return line("too strong", fmt::format("{} is enough; {}", fence_words(use.weaker->event, use.weaker->scope),
                                          saving_words(use.saved)));
  }
  if (use.without.finding) {
    return line("needed",
                fmt::format("{} on {} without it", name(use.without.finding->kind), name(use.without.processor)));
  }
  return line("undecided", printable(use.without.reason));
}

std::string economy_text(const Advice& advice) {
  if (advice.fences.empty()) {
    return advice.unfinished.empty() ? "It has no fences.\n" : "";
  }
  std::string text = "Each fence, with the others left in place:\n";
  std::vector<std::string> assumptions;
  for (const FenceUse& use : advice.fences) {
    text += use_line(use);
    add_assumptions(assumptions, use.assumptions);
  }
  text += assumption_lines(assumptions);
  if (advice.economy) {
    text += fmt::format("\nWith all of these at once, it checks clean on {}:\n{}",
                        processor_words(advice.economy->proof.results), listed(*advice.economy));
  }
  return text;
}

} // namespace

std::string to_string(const FenceChange& change) {
  switch (change.kind) {
  case ChangeKind::add: return fmt::format("add {} {}", fence_words(change.event, change.scope), place_words(change));
  case ChangeKind::remove: return "remove " + subject_words(change);
  case ChangeKind::replace:
    return is_fence(change.event)
               ? fmt::format("replace {} with {}", subject_words(change), fence_words(change.event, change.scope))
               : fmt::format("widen {} to {} scope", subject_words(change), name(change.scope));
  default:
    return fmt::format("widen the packet's {} to {} scope in {}",
                       change.kind == ChangeKind::packet_acquire ? "acquire" : "release", name(change.scope),
                       subject_words(change));
  }
}

std::string Advice::report() const {
  std::string text = checked.clean() ? economy_text(*this) : "";
  if (repair) {
    text +=
        fmt::format("With {} it checks clean on {}:\n{}", repair->changes.size() == 1 ? "this change" : "these changes",
                    processor_words(repair->proof.results), listed(*repair));
  }
  if (!beyond_fences.empty()) {
    text += fmt::format("No fence helps on {}. With every fence added and every scope widened, this remains:\n",
                        processor_words(beyond_fences));
  }
  for (const ProcessorResult& row : beyond_fences) {
    text += fmt::format("  {:<10} {}", name(row.processor), name(row.finding->kind));
    text += row.finding->rule ? fmt::format(", by rule {}\n", text_of(*row.finding->rule).name) : "\n";
  }
  return unfinished.empty() ? text : fmt::format("{}The advice is unfinished: {}.\n", text, printable(unfinished));
}

} // namespace aqlsim

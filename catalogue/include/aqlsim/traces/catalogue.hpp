// Named scenarios, each with what a check of it must find.
#pragma once

#include <aqlsim/core/finding.hpp>
#include <aqlsim/core/scenario.hpp>

#include <functional>
#include <span>

namespace aqlsim {

/// What a check must give on one processor.
struct Expectation {
  /// Empty means clean. A search stops at its first finding, so where several are reachable any one will do.
  std::vector<FindingKind> findings;
  /// A search for all findings must give each of those kinds, and no other.
  bool complete = false;

  [[nodiscard]] Verdict verdict() const { return findings.empty() ? Verdict::clean : Verdict::violation; }
  [[nodiscard]] bool met_by(Verdict given, const std::optional<Finding>& finding) const;
  /// Of the kinds that a search for all findings gave.
  [[nodiscard]] bool met_by_all(std::span<const FindingKind> found) const;
};

/// In the order of `all_processors`.
using Expectations = std::array<Expectation, all_processors.size()>;

struct CatalogueEntry {
  std::string name;
  std::string description;
  std::function<Scenario()> factory;
  Expectations expected;
  /// The one that `validate` uses.
  Processor processor = Processor::hsa;
  /// The public report that it reproduces, if any.
  std::string link;

  /// The factory's scenario, under this entry's name.
  [[nodiscard]] Scenario scenario() const;
  /// Whether one finding would hide another, so that a check of it should list them all.
  [[nodiscard]] bool wants_all_findings() const;
  [[nodiscard]] const Expectation& expected_on(Processor on) const { return expected.at(static_cast<std::size_t>(on)); }
};

std::span<const CatalogueEntry> catalogue();

/// Null if there is none of that name.
const CatalogueEntry* find_in_catalogue(std::string_view name);

/// Throws InputError, which lists the names, if there is none of that name.
const CatalogueEntry& catalogue_entry(std::string_view name);

} // namespace aqlsim

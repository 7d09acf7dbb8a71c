#include "families.hpp"

#include <aqlsim/core/error.hpp>

#include <algorithm>
#include <set>

namespace aqlsim {

bool Expectation::met_by(Verdict given, const std::optional<Finding>& finding) const {
  return given == verdict() && (findings.empty() || (finding && std::ranges::count(findings, finding->kind) != 0));
}

bool Expectation::met_by_all(std::span<const FindingKind> found) const {
  return !complete || std::set(found.begin(), found.end()) == std::set(findings.begin(), findings.end());
}

bool CatalogueEntry::wants_all_findings() const { return std::ranges::any_of(expected, &Expectation::complete); }

Scenario CatalogueEntry::scenario() const {
  Scenario made = factory();
  made.name = name;
  return made;
}

std::span<const CatalogueEntry> catalogue() {
  static const std::vector<CatalogueEntry> entries = [] {
    std::vector<CatalogueEntry> all;
    for (const auto family :
         {writer_scenarios, silicon_scenarios, device_memory_scenarios, epoch_scenarios, publication_bugs,
          doorbell_bugs, visibility_bugs, epoch_bugs, wavefront_bugs, signal_bugs}) {
      std::ranges::move(family(), std::back_inserter(all));
    }
    return all;
  }();
  return entries;
}

const CatalogueEntry* find_in_catalogue(std::string_view name) {
  const auto entries = catalogue();
  const auto found = std::ranges::find(entries, name, &CatalogueEntry::name);
  return found == entries.end() ? nullptr : &*found;
}

const CatalogueEntry& catalogue_entry(std::string_view name) {
  if (const CatalogueEntry* entry = find_in_catalogue(name)) {
    return *entry;
  }
  std::string message = "no scenario is named '" + printable(name) + "'; the names are:";
  for (const CatalogueEntry& entry : catalogue()) {
    message += " " + entry.name;
  }
  throw InputError(message);
}

} // namespace aqlsim

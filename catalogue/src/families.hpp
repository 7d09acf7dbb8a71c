// The catalogue has one file for each family of scenarios.
#pragma once

#include <aqlsim/traces/catalogue.hpp>

namespace aqlsim {

std::vector<CatalogueEntry> writer_scenarios();
std::vector<CatalogueEntry> silicon_scenarios();
std::vector<CatalogueEntry> device_memory_scenarios();
std::vector<CatalogueEntry> epoch_scenarios();
std::vector<CatalogueEntry> publication_bugs();
std::vector<CatalogueEntry> doorbell_bugs();
std::vector<CatalogueEntry> visibility_bugs();
std::vector<CatalogueEntry> epoch_bugs();
std::vector<CatalogueEntry> wavefront_bugs();
std::vector<CatalogueEntry> signal_bugs();

inline Expectations clean_everywhere() { return {}; }

inline Expectations everywhere(FindingKind kind) { return {{{{kind}}, {{kind}}, {{kind}}}}; }

inline Expectations all_everywhere(const std::vector<FindingKind>& kinds) {
  Expectations expected;
  expected.fill({kinds, true});
  return expected;
}

/// With fetch-add reservation the write index covers a slot that is still being written, so a split fetch tears it.
inline Expectations torn_when_split(Expectations otherwise = {}) {
  otherwise.at(static_cast<std::size_t>(Processor::amd_split)).findings.push_back(FindingKind::torn_packet);
  return otherwise;
}

inline std::function<Scenario()> factory_of(const Workload& workload) {
  return [workload] { return make_scenario(workload); };
}

} // namespace aqlsim

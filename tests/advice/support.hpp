#pragma once

#include <aqlsim/sim/advice.hpp>
#include <aqlsim/traces/catalogue.hpp>

#include <doctest/doctest.h>

namespace aqlsim::test {

inline const CheckOptions only_amd{.processors = {Processor::amd}};

inline Scenario named(std::string_view name) { return catalogue_entry(name).scenario(); }

/// The changes of a repair that a check of its own confirms.
inline std::vector<FenceChange> proved_repair(const Advice& advice, const Scenario& scenario) {
  INFO(advice.checked.report(), advice.report());
  REQUIRE(advice.repair);
  CHECK(advice.unfinished.empty());
  CHECK(advice.repair->cheapest);
  CheckOptions options{.processors = {}};
  for (const ProcessorResult& row : advice.repair->proof.results) {
    options.processors.push_back(row.processor);
  }
  CHECK(check(with_changes(scenario, advice.repair->changes), options).clean());
  return advice.repair->changes;
}

constexpr Site at_line(std::size_t line) { return {"user.cpp", "writer", static_cast<std::uint32_t>(line)}; }

} // namespace aqlsim::test

#pragma once

#include <aqlsim/testing/assertion.hpp>

#include <gtest/gtest.h>

/// EXPECT_AQL_CLEAN(scenario) or EXPECT_AQL_CLEAN(scenario, options). Unless the check is clean, it fails with the
/// report and keeps the witness.
#define EXPECT_AQL_CLEAN(...) EXPECT_TRUE(::aqlsim::is_aql_clean(__VA_ARGS__))
/// The same, and returns from the test.
#define ASSERT_AQL_CLEAN(...) ASSERT_TRUE(::aqlsim::is_aql_clean(__VA_ARGS__))

namespace aqlsim {

inline ::testing::AssertionResult is_aql_clean(const Scenario& scenario, const CheckOptions& options = {}) {
  const std::optional<std::string> report = why_not_clean(scenario, options);
  return report ? ::testing::AssertionFailure() << '\n' << *report : ::testing::AssertionSuccess();
}

} // namespace aqlsim

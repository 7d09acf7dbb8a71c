#pragma once

#include <aqlsim/testing/unit.hpp>
#if __cplusplus > 201703L
#include <aqlsim/testing/assertion.hpp>
#endif

#include <gtest/gtest.h>

/// EXPECT_AQL_CLEAN(scenario) or EXPECT_AQL_CLEAN(scenario, options). Unless the check is clean, it fails with the
/// report and keeps the witness.
#define EXPECT_AQL_CLEAN(...) EXPECT_TRUE(::aqlsim::is_aql_clean(__VA_ARGS__))
/// The same, and returns from the test.
#define ASSERT_AQL_CLEAN(...) ASSERT_TRUE(::aqlsim::is_aql_clean(__VA_ARGS__))

namespace aqlsim {

inline ::testing::AssertionResult as_assertion(const std::optional<std::string>& report) {
  return report ? ::testing::AssertionFailure() << '\n' << *report : ::testing::AssertionSuccess();
}

inline ::testing::AssertionResult is_aql_clean(const unit::Program& program, const unit::Options& options = {}) {
  return as_assertion(why_not_clean(program, options));
}

#if __cplusplus > 201703L
inline ::testing::AssertionResult is_aql_clean(const Scenario& scenario, const CheckOptions& options = {}) {
  return as_assertion(why_not_clean(scenario, options));
}
#endif

} // namespace aqlsim

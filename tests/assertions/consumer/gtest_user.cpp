#include "own_writer.hpp"

#include <aqlsim/testing/gtest.hpp>

TEST(OwnWriter, fenced) {
  EXPECT_AQL_CLEAN(own_writer(true));
  ASSERT_AQL_CLEAN(own_writer(true), {.processors = {aqlsim::Processor::hsa, aqlsim::Processor::amd}});
}

TEST(OwnWriter, unfenced) { EXPECT_AQL_CLEAN(own_writer(false)); }

#include "own_writer.hpp"

#include <aqlsim/testing/doctest.hpp>

TEST_CASE("fenced") {
  CHECK_AQL_CLEAN(own_writer(true));
  REQUIRE_AQL_CLEAN(own_writer(true), {.processors = {aqlsim::Processor::hsa, aqlsim::Processor::amd}});
}

TEST_CASE("unfenced") { CHECK_AQL_CLEAN(own_writer(false)); }

#include "fuzz.hpp"

#include <aqlsim/sim/litmus.hpp>

void aqlsim::test::fuzz(std::string_view bytes) {
  answer_litmus(bytes, {.time_budget = std::chrono::milliseconds{20}, .memory_budget = Bytes{64U << 20U}});
}

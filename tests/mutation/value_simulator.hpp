// A second opinion on the search. It shares no code with sim/, runs at random, and knows nothing of life cycles or of
// where a byte came from: it only looks at what each kernel gets.
#pragma once

#include "producer_program.hpp"

namespace aqlsim::test {

enum class Failure : std::uint8_t {
  /// The processor took a packet that names no launch or no kernel.
  garbled_packet,
  wrong_kernargs,
  ran_twice,
  never_ran,
  /// Every packet ran, and a producer still waits.
  hang,
};
constexpr auto names_of(Failure) {
  return name_list("garbled packet", "wrong kernargs", "ran twice", "never ran", "hang");
}

/// What went wrong in the first of these runs that failed.
std::optional<Failure> simulate_values(const ProducerProgram& program, RunCount runs);

} // namespace aqlsim::test

#include "fuzz.hpp"

#include <aqlsim/sim/check.hpp>
#include <aqlsim/traces/witness_file.hpp>

void aqlsim::test::fuzz(std::string_view bytes) {
  const Witness witness = parse_witness(bytes);
  const std::string text = witness_text(witness);
  if (witness_text(parse_witness(text)) != text) {
    throw std::logic_error("the witness changed on its way through a file");
  }
  const CheckResult result{{replay(witness)}};
  if (result.clean() || result.report().empty()) {
    throw std::logic_error("a replay must give a report, and never a clean one");
  }
}

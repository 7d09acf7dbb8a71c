// Any trace file. Each folder of its corpus leads to another parser.
#include "fuzz.hpp"
#include "trace_checks.hpp"

void aqlsim::test::fuzz(std::string_view bytes) { consume_trace(bytes); }

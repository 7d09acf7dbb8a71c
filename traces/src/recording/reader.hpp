#pragma once

#include "input/input.hpp"

namespace aqlsim::trace {

/// `head` is the file's first bytes.
bool starts_like_recording(std::string_view head);
void read_recording(Input& input, Sink& sink);

} // namespace aqlsim::trace

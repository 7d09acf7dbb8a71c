// The readers of other tools' formats. Each `starts_like` function takes the file's first bytes.
#pragma once

#include "input/input.hpp"

namespace aqlsim::trace {

bool starts_like_profile_json(std::string_view head);
void read_profile_json(Input& input, Sink& sink);

bool starts_like_profile_csv(std::string_view head);
void read_profile_csv(Input& input, Sink& sink);

/// A log may start with anything. Throws InputError if it turns out to hold no line of HIP's.
void read_hip_log(Input& input, Sink& sink);

} // namespace aqlsim::trace

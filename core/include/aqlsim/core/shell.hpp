#pragma once

#include <string>
#include <string_view>

namespace aqlsim {

/// `word` as a shell reads it back, for commands that a report suggests.
std::string shell_word(std::string_view word);

} // namespace aqlsim

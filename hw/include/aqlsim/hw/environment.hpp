#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace aqlsim {

/// Variables to set for a program, on top of this process's own.
using Environment = std::map<std::string, std::string>;

/// Puts `library` first in a space-separated list such as LD_PRELOAD, keeping what the list holds already.
void prepend_library(Environment& environment, const std::string& list, const std::filesystem::path& library);

} // namespace aqlsim

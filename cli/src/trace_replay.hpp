// The half of `replay` for every file that is not a witness.
#pragma once

#include "command.hpp"

namespace aqlsim::cli {

class TraceReplay {
public:
  void declare(const Command&) {}
  [[nodiscard]] ExitStatus run(const std::filesystem::path& file, const Console&) const {
    throw InputError(file.string() + " is not a witness");
  }
};

} // namespace aqlsim::cli

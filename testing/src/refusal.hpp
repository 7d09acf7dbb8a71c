#pragma once

#include <aqlsim/core/error.hpp>
#include <aqlsim/core/finding.hpp>

namespace aqlsim {

inline std::string cannot_be_checked(std::string_view what, const InputError& error) {
  return printable(what) + " cannot be checked: " + printable(error.what()) + '\n';
}

} // namespace aqlsim

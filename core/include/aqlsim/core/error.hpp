#pragma once

#include <stdexcept>

namespace aqlsim {

/// Bad input or usage. The message names the cause and, for a file, the place.
class InputError : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// The hardware or runtime that was asked for is absent. The message is one helpful line.
class Unavailable : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

} // namespace aqlsim

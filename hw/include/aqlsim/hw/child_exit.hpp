#pragma once

#include <string>

namespace aqlsim {

/// How a process ended.
struct ChildExit {
  /// The exit status, or the number of the signal.
  int code = 0;
  bool by_signal = false;
};

/// "exited with status 3" or "was killed by SIGSEGV".
std::string describe(ChildExit exit);

} // namespace aqlsim

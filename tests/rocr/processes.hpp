#pragma once

#include <sys/wait.h>

#include <cerrno>
#include <cstdlib>
#include <string>

/// Whether this process has no child, running or unreaped.
inline bool no_child_left() { return waitpid(-1, nullptr, WNOHANG) < 0 && errno == ECHILD; }

/// AQLSIM_TEST_PROGRAMS names a folder of the same programs, linked to another ROCm.
inline std::string program_named(const std::string& program) {
  const char* folder = std::getenv("AQLSIM_TEST_PROGRAMS");
  return std::string{folder != nullptr ? folder : AQLSIM_PROGRAMS} + "/" + program;
}

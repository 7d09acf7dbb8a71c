#pragma once

#include <sys/wait.h>

#include <cerrno>

/// Whether this process has no child, running or unreaped.
inline bool no_child_left() { return waitpid(-1, nullptr, WNOHANG) < 0 && errno == ECHILD; }

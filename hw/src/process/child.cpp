#include "process/child.hpp"

#include <fmt/core.h>

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <system_error>

namespace aqlsim {
namespace {

[[noreturn]] void live_as_child(pid_t parent, const std::function<void()>& body) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() == parent) {
    body();
  }
  _exit(0);
}

} // namespace

std::string describe(ChildExit exit) {
  if (!exit.by_signal) {
    return fmt::format("exited with status {}", exit.code);
  }
  const char* known = sigabbrev_np(exit.code);
  return known != nullptr ? fmt::format("was killed by SIG{}", known)
                          : fmt::format("was killed by signal {}", exit.code);
}

Child::Child(const std::function<void()>& body) {
  std::fflush(nullptr); // or the child could write our buffered output again
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) {
    throw std::system_error(errno, std::generic_category(), "cannot start a process");
  }
  if (pid_ == 0) {
    live_as_child(parent, body);
  }
}

Child::~Child() { kill(); }

std::optional<ChildExit> Child::ended() {
  reap(WNOHANG);
  return exit_;
}

void Child::send_signal(int number) const {
  if (!exit_) {
    ::kill(pid_, number);
  }
}

ChildExit Child::kill() {
  if (!exit_) {
    ::kill(-pid_, SIGKILL);
    send_signal(SIGKILL);
    reap(0);
  }
  return *exit_;
}

void Child::reap(int flags) {
  int status = 0;
  // Where SIGCHLD is ignored the call fails once the child is gone, and its status is lost.
  if (!exit_ && TEMP_FAILURE_RETRY(waitpid(pid_, &status, flags)) != 0) {
    exit_ = WIFSIGNALED(status) ? ChildExit{WTERMSIG(status), true} : ChildExit{WEXITSTATUS(status)};
  }
}

} // namespace aqlsim

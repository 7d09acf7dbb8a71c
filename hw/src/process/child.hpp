#pragma once

#include <aqlsim/hw/child_exit.hpp>

#include <functional>
#include <optional>

namespace aqlsim {

/// A forked process that outlives neither this object nor the thread that made it.
class Child {
public:
  /// The child exits when `body` returns, without running this process's exit handlers.
  explicit Child(const std::function<void()>& body);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] int pid() const { return pid_; }
  /// Empty while it runs.
  std::optional<ChildExit> ended();
  void send_signal(int number) const;
  /// Kills it, and the process group that it leads if there is one.
  ChildExit kill();

private:
  void reap(int flags);

  int pid_;
  std::optional<ChildExit> exit_;
};

} // namespace aqlsim

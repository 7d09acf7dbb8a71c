// A child process that sends messages to its parent.
#pragma once

#include "process/child.hpp"

#include <chrono>
#include <cstdint>
#include <string_view>

namespace aqlsim {

/// The worker's end of the line.
class ParentLine {
public:
  static constexpr std::size_t longest_message = 1U << 16U;

  explicit ParentLine(int socket) : socket_(socket) {}

  /// Arrives whole. Safe on any thread and in a signal handler.
  void send(std::string_view message) const;
  /// Waits up to `longest` for the parent to ask for a stop.
  [[nodiscard]] bool asked_to_stop(std::chrono::milliseconds longest) const;

private:
  int socket_;
};

enum class WorkerOrder : std::uint8_t { go_on, stop, die };

/// Runs `work` in a child, and passes on its messages until it ends. `decide` is asked every few milliseconds.
/// Afterwards nothing is left of the child or of the processes that it started.
ChildExit run_worker(const std::function<void(ParentLine)>& work,
                     const std::function<void(std::string_view)>& on_message,
                     const std::function<WorkerOrder()>& decide);

} // namespace aqlsim

#include "process/inquiry.hpp"

#include "process/worker.hpp"

#include <aqlsim/core/error.hpp>

#include <fmt/core.h>

namespace aqlsim {

std::string inquire_as_bytes(std::string_view runtime, const std::function<std::string()>& question) {
  const auto ask = [&question](ParentLine parent) {
    try {
      parent.send(to_wire(true, question()));
    } catch (const std::exception& error) {
      parent.send(to_wire(false, std::string{error.what()}));
    }
  };
  bool answered = false;
  std::string text;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{30};
  const auto late = [deadline] { return std::chrono::steady_clock::now() > deadline; };
  const ChildExit exit = run_worker(
      ask, [&](std::string_view message) { WireReader{message}(answered, text); },
      [&late] { return late() ? WorkerOrder::die : WorkerOrder::go_on; });
  if (answered) {
    return text;
  }
  throw Unavailable(!text.empty() ? text
                                  : fmt::format("{} {} while starting", runtime, late() ? "hung" : describe(exit)));
}

} // namespace aqlsim

#include "agents/surroundings.hpp"

#include <fmt/core.h>

namespace aqlsim::sim {

void throw_unmodelled(std::string_view what, const Op& op) {
  throw Undecided(fmt::format("not modelled: {}, at {}", what, to_string(op.event.site)));
}

bool fails_at(const Observers& observers, ThreadId thread, const Op& op) {
  if (op.trouble == Trouble::unmodelled) {
    throw_unmodelled(op.why, op);
  }
  if (op.kind != EventKind::fail && op.trouble == Trouble::none) {
    return false;
  }
  observers.step(Action::execute, thread.value);
  observers.on_failure(thread, op);
  return true;
}

} // namespace aqlsim::sim

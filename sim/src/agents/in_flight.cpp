#include "agents/in_flight.hpp"

#include <algorithm>

namespace aqlsim::sim {

void trim(IssueWindow& window) { window.erase(window.begin(), std::ranges::find_if(window, &Issued::is_in_flight)); }

bool is_full(const IssueWindow& window) {
  // vmcnt has six bits.
  constexpr std::ptrdiff_t most_outstanding = 63;
  return std::ssize(window) >= most_outstanding && std::ranges::count_if(window, [](const Issued& entry) {
                                                     return entry.is_in_flight() || is_store(entry.op->kind);
                                                   }) >= most_outstanding;
}

std::optional<std::size_t> find_in_flight(const IssueWindow& window, std::size_t position) {
  for (std::size_t index = 0; index < window.size(); ++index) {
    if (window[index].is_in_flight() && position-- == 0) {
      return index;
    }
  }
  return std::nullopt;
}

std::optional<Position> retrace(Programs& programs, IssueWindow& window, std::size_t first) {
  Position at = window[first].at;
  for (Issued& entry : std::span{window}.subspan(first)) {
    if (programs.op_at(at) != entry.op) {
      return std::nullopt;
    }
    entry.at = at;
    at = programs.past(at, entry.value);
  }
  return at;
}

bool differs_with(Programs& programs, IssueWindow window, std::size_t index, std::uint64_t value, NextOp next) {
  window[index].value = value;
  const std::optional<Position> reached = retrace(programs, window, index);
  return !reached || (next && programs.op_at(*reached) != *next);
}

// Only near values, since a body may index its own arrays with one. They show sums, and tests for zero, for a given
// count and for the success of a compare-exchange.
bool uses_result(Programs& programs, const IssueWindow& window, std::size_t index, NextOp next) {
  const Event& event = window[index].op->event;
  const std::uint64_t given = window[index].value;
  const std::uint64_t expected =
      event.kind == EventKind::compare_exchange ? static_cast<std::uint64_t>(event.condition.operand) : given;
  const std::array others{expected, given - (given != 0 ? 1 : 0), std::uint64_t{0},
                          (given + 1) & width_mask(event.width)};
  return yields_value(event.kind) && std::ranges::any_of(others, [&](std::uint64_t other) {
           return other != given && differs_with(programs, window, index, other, next);
         });
}

} // namespace aqlsim::sim

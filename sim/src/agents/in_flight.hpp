// A wavefront's loads and atomics that it has issued and not waited for.
//
// A body is given a value at once, and hardware waits only where the value is used. So an access may be served late
// as long as the wavefront would have done the same since with any other value. That is tested with the value that it
// then gets, and with a few near the one that it was given.
#pragma once

#include "program/programs.hpp"

namespace aqlsim::sim {

enum class Flight : std::uint16_t {
  /// It is over, or was never in flight.
  done,
  /// A load that has read its word, and may instead read it later.
  loaded,
  /// It has not happened. Its value is what it would have returned at its issue.
  unserved,
};

struct Issued {
  const Op* op = nullptr;
  std::uint64_t value = 0;
  /// Where the wavefront was before it.
  Position at;
  Flight flight = Flight::done;
  /// A workgroup fence has followed it, so the workgroup's later accesses to its bytes stay behind it.
  std::uint16_t fenced = 0;
  /// It stays behind the workgroup's fenced accesses to its bytes that have a lower turn.
  std::uint32_t turn = 0;

  [[nodiscard]] bool is_in_flight() const { return flight != Flight::done; }
  void end_flight() { *this = {op, value, at}; }
  friend bool operator==(const Issued&, const Issued&) = default;
};

/// All that a wavefront has done, from its oldest access in flight on.
using IssueWindow = std::vector<Issued>;

/// Drops what lies before the oldest access in flight.
void trim(IssueWindow& window);

/// Whether the counter of outstanding accesses is at its limit, so that the next must wait for the oldest.
bool is_full(const IssueWindow& window);

/// The index of the access in flight that has `position` others before it.
std::optional<std::size_t> find_in_flight(const IssueWindow& window, std::size_t position);

/// Follows the code along the window, from entry `first` on and with the values that it holds now, and mends the
/// positions. Returns where that leads, unless the code does something else on the way.
std::optional<Position> retrace(Programs& programs, IssueWindow& window, std::size_t first);

/// The op that must come after the window, null for the end of the body; empty if any may.
using NextOp = std::optional<const Op*>;

/// Whether the wavefront would have done otherwise if entry `index` had returned `value`.
bool differs_with(Programs& programs, IssueWindow window, std::size_t index, std::uint64_t value, NextOp next);

/// The same for some value near the one that it holds.
bool uses_result(Programs& programs, const IssueWindow& window, std::size_t index, NextOp next);

} // namespace aqlsim::sim

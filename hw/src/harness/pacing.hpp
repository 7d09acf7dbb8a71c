// How a thread is held up in one run. Delays, prefetches and private stores change what is likely, never what is
// possible.
#pragma once

#include "harness/spin.hpp"

#include <vector>

namespace aqlsim {

/// A point in a thread: tick 2n+1 is before its nth store, fence or locked operation (from 0), and 2n+2 after it.
/// Tick 0 is its start.
using Tick = Strong<struct TickTag, std::uint64_t>;

inline constexpr std::uint32_t longest_backlog = 12;

struct Stall {
  Tick at;
  Cycles length;
  /// Also lets the other threads of its core run, which drains its stores.
  bool gives_way = false;
  /// Then stores to this many private lines that no cache holds. The thread's next ordinary stores queue behind them.
  std::uint32_t backlog = 0;
};

struct Pacing {
  /// In order of their ticks.
  std::vector<Stall> stalls;
  /// Cache lines that the thread's core reads, or takes for writing, before it starts.
  std::vector<Address> shared_lines;
  std::vector<Address> owned_lines;
};

} // namespace aqlsim

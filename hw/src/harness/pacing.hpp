// How a thread is held up in one run. Delays and prefetches change what is likely, never what is possible.
#pragma once

#include "harness/spin.hpp"

#include <vector>

namespace aqlsim {

/// A point in a thread: tick 2n+1 is before its nth store, fence or locked operation (from 0), and 2n+2 after it.
/// Tick 0 is its start.
using Tick = Strong<struct TickTag, std::uint64_t>;

struct Stall {
  Tick at;
  Cycles length;
  /// Also lets the other threads of its core run, which drains its stores.
  bool gives_way = false;
};

struct Pacing {
  /// In order of their ticks.
  std::vector<Stall> stalls;
  /// Cache lines that the thread's core reads, or takes for writing, before it starts.
  std::vector<Address> shared_lines;
  std::vector<Address> owned_lines;
};

} // namespace aqlsim

// Waiting for moments far shorter than the kernel can time.
#pragma once

#include <aqlsim/core/types.hpp>

#include <chrono>
#include <thread>

namespace aqlsim {

/// Of the time-stamp counter: two to four in a nanosecond.
using Cycles = Strong<struct CyclesTag, std::uint64_t>;

inline Cycles cycles_now() { return Cycles{__builtin_ia32_rdtsc()}; }
inline Cycles cycles_since(Cycles start) { return Cycles{cycles_now().value - start.value}; }

/// RDTSC is no fence, so pending stores stay pending.
inline void spin_for(Cycles length) {
  if (length.value != 0) {
    for (const Cycles start = cycles_now(); cycles_since(start) < length;) {
    }
  }
}

/// For a loop that polls another thread. If that one has lost its CPU, this one naps. It spins for longer than it
/// naps, so that two such threads soon run at the same time again.
class Backoff {
public:
  void idle() {
    if (++polls_ % polls_per_look != 0) {
      return;
    }
    if (polls_ == polls_per_look) {
      since_ = cycles_now();
    } else if (cycles_since(since_) > longest_spin) {
      std::this_thread::sleep_for(nap);
      reset();
    }
  }
  void reset() { polls_ = 0; }

private:
  static constexpr unsigned polls_per_look = 64;
  static constexpr Cycles longest_spin{500'000};
  static constexpr std::chrono::microseconds nap{20};

  unsigned polls_ = 0;
  Cycles since_;
};

} // namespace aqlsim

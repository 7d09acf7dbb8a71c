// Small seeded scenarios, for comparing one search with another.
#pragma once

#include <aqlsim/core/scenario.hpp>

#include <random>

namespace aqlsim::test {

class Dice {
public:
  explicit Dice(Seed seed) : engine_(seed.value) {}

  std::uint32_t below(std::size_t bound) { return static_cast<std::uint32_t>(engine_() % bound); }
  bool one_in(std::size_t odds) { return below(odds) == 0; }
  template <class T> T pick(std::initializer_list<T> choices) { return choices.begin()[below(choices.size())]; }

private:
  std::mt19937_64 engine_;
};

/// Host threads on words of every memory type: stores, loads, locked operations, fences, branches and spins.
Scenario random_memory_program(Seed seed);
/// Writers that are mostly right, with every way of reserving, writing and ringing.
Scenario random_queue_program(Seed seed);
/// Wavefronts on one or two GPUs, with the host looking on.
Scenario random_device_program(Seed seed);

} // namespace aqlsim::test

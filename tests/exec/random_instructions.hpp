// Seeded machine code that is safe to run natively.
#pragma once

#include <array>
#include <cstdint>
#include <random>
#include <set>
#include <string>
#include <vector>

namespace aqlsim::test {

/// All that a sequence can change. The code takes a pointer to it.
struct alignas(64) CpuState {
  std::array<std::array<std::uint64_t, 8>, 32> vectors;
  std::array<std::uint64_t, 8> masks;
  /// RSP and R15, which points to this, are left out.
  std::array<std::uint64_t, 16> general;
  std::array<std::uint64_t, 8> flags;
  std::array<std::uint64_t, 128> data;
};

struct Sequence {
  std::vector<std::uint8_t> code;
  std::string listing;
};

class InstructionSource {
public:
  /// Loads the registers, runs `length` instructions, and stores the registers.
  Sequence sequence(std::size_t length);
  CpuState state();

  /// Those used so far.
  std::set<std::string> mnemonics;

private:
  std::uint64_t below(std::uint64_t bound) { return random_() % bound; }
  std::vector<std::uint8_t> random_bytes();
  bool add_computation(Sequence& sequence);
  void add_string(Sequence& sequence);
  void add_stack_use(Sequence& sequence);
  void add_division(Sequence& sequence);

  std::mt19937_64 random_{1};
};

} // namespace aqlsim::test

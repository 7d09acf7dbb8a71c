#pragma once

#include "engine.hpp"
#include "events.hpp"
#include "memory.hpp"

namespace aqlsim::emulator {

/// One SDMA queue, with the commands that ROCr sends to gfx9. Its indices count bytes.
class CopyEngine final : public Engine {
public:
  CopyEngine(const Ring& ring, Events& events, Memory& memory) : Engine(ring), events_(events), memory_(memory) {}

  bool step() override;

private:
  /// Returns the command's length in dwords, or zero if it has to wait.
  std::uint32_t execute();
  void copy_rectangle();
  void fill();
  [[nodiscard]] bool poll_satisfied() const;

  [[nodiscard]] std::uint32_t dword(std::size_t index) const;
  [[nodiscard]] std::uint32_t bits(std::size_t index, unsigned first, unsigned count) const;
  [[nodiscard]] std::uint64_t qword(std::size_t index) const;
  [[nodiscard]] std::byte* operand(std::size_t index) const;

  Events& events_;
  Memory& memory_;
  Bytes next_;
};

} // namespace aqlsim::emulator

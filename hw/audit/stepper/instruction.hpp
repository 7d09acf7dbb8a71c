// What one x86-64 instruction is about to do to memory.
#pragma once

#include "registers.hpp"

#include <aqlsim/core/event.hpp>
#include <aqlsim/core/packet_rules.hpp>

#include <Zydis/DecoderTypes.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <span>

namespace aqlsim::stepper {

/// The bytes that a memory operand names.
struct Operand {
  Address address;
  Bytes size;
  /// Which of the first 64 are accessed.
  ByteMask active = 0;
  bool read = false;
  bool written = false;
};

/// A MOVS, STOS or MOVDIR64B, repeats included.
struct BlockMove {
  Address to;
  /// Empty for a fill.
  std::optional<Address> from;
  Bytes size;
  Bytes element;
};

class Instruction {
public:
  /// The one at `registers.next()`.
  explicit Instruction(const Registers& registers);

  [[nodiscard]] Address address() const { return address_; }
  [[nodiscard]] Address end() const { return address_ + Bytes{decoded_.length}; }
  [[nodiscard]] ZydisMnemonic mnemonic() const { return decoded_.mnemonic; }

  /// A serializing instruction counts as an MFENCE, and so does a compiler's locked operation that changes nothing.
  [[nodiscard]] std::optional<EventKind> fence() const;
  [[nodiscard]] bool locked() const;
  /// How it stores, if it does.
  [[nodiscard]] EventKind store_kind() const;
  /// A prefetch, a cache flush or a long NOP: it has an address, but reads and writes nothing.
  [[nodiscard]] bool hint() const;
  /// It is unknown, or stores to addresses that `operands` does not give.
  [[nodiscard]] bool opaque() const;

  /// Explicit and implicit. One that is absent has no active byte.
  [[nodiscard]] std::array<Operand, 2> operands() const;

  /// The bytes that it stores, if that is all it does and they come straight from a register or an immediate.
  [[nodiscard]] std::optional<Vector> stored_bytes(const Operand& target) const;

  /// Empty for other instructions, and for a move that runs downwards or onto itself.
  [[nodiscard]] std::optional<BlockMove> block_move() const;
  /// Leaves the registers as `move` would.
  void retire(const BlockMove& move, Registers& registers) const;

  /// Writes a copy at `code` that has its memory operand at `data`. False if there can be none.
  [[nodiscard]] bool relocate(Address code, Address data) const;

private:
  [[nodiscard]] std::span<const ZydisDecodedOperand> decoded_operands() const {
    return {operands_.data(), decoded_.operand_count};
  }
  [[nodiscard]] Operand locate(const ZydisDecodedOperand& operand) const;
  [[nodiscard]] ByteMask active_bytes(const ZydisDecodedOperand& operand) const;

  const Registers* registers_;
  Address address_;
  ZydisDecodedInstruction decoded_{};
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands_{};
};

constexpr ByteMask first_bytes(std::uint64_t count) { return count >= 64 ? ~ByteMask{0} : (ByteMask{1} << count) - 1; }

/// Removes from `bytes`, which counts from `start`, its first run that stays within an aligned 8 bytes.
constexpr std::pair<Bytes, std::uint8_t> take_piece(ByteMask& bytes, Address start) {
  const auto offset = static_cast<unsigned>(std::countr_zero(bytes));
  const auto run = static_cast<std::uint64_t>(std::countr_one(bytes >> offset));
  const std::uint64_t width = std::min(run, 8 - (start.value + offset) % 8);
  bytes &= ~(first_bytes(width) << offset);
  return {Bytes{offset}, static_cast<std::uint8_t>(width)};
}

} // namespace aqlsim::stepper

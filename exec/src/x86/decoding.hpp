// An instruction as Zydis describes it.
#pragma once

#include "x86/instruction.hpp"

#include <Zydis/Zydis.h>

#include <algorithm>

namespace aqlsim::x86 {

struct Decoding {
  ZydisDecodedInstruction info;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> all_operands;
  std::span<const std::uint8_t> bytes;

  [[nodiscard]] std::span<const ZydisDecodedOperand> operands() const {
    return {all_operands.data(), info.operand_count};
  }
  [[nodiscard]] const ZydisDecodedOperand& operator[](std::size_t index) const { return all_operands[index]; }
  [[nodiscard]] bool is(std::initializer_list<ZydisMnemonic> mnemonics) const {
    return std::ranges::find(mnemonics, info.mnemonic) != mnemonics.end();
  }
  [[nodiscard]] bool is_legacy() const { return info.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY; }
  [[nodiscard]] bool is_evex() const { return info.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX; }
  [[nodiscard]] bool has(ZydisInstructionAttributes attributes) const { return (info.attributes & attributes) != 0; }
  [[nodiscard]] bool has_mask() const {
    return info.avx.mask.reg > ZYDIS_REGISTER_K0 && info.avx.mask.reg <= ZYDIS_REGISTER_K7;
  }
  [[nodiscard]] bool stores_masked_bytes() const { return is({ZYDIS_MNEMONIC_MASKMOVDQU, ZYDIS_MNEMONIC_VMASKMOVDQU}); }
};

struct RegisterPlace {
  enum class File : std::uint8_t { general, vector, mask, other };

  File file = File::other;
  std::uint32_t number = 0;
  Cell cells;
  std::uint32_t size = 0;
};

RegisterPlace place_of(ZydisRegister name);
inline RegisterPlace place_of(const ZydisDecodedOperand& operand) {
  return operand.type == ZYDIS_OPERAND_TYPE_REGISTER ? place_of(operand.reg.value) : RegisterPlace{};
}
inline bool is_read(const ZydisDecodedOperand& operand) {
  return (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0;
}
inline bool is_written(const ZydisDecodedOperand& operand) {
  return (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
}

/// The flags that get a defined value.
std::vector<Flag> flags_written(const Decoding& decoding);

/// Whether this CPU has the instruction, and it acts on nothing but its operands.
bool runs_here(const Decoding& decoding);

/// Fills in `flows`, `sum` and what the stub must load.
void describe_computation(const Decoding& decoding, Instruction& instruction);

/// Null if the instruction cannot be rewritten. One thread at a time may call it. Throws Unavailable.
Stub make_stub(const Decoding& decoding, const Instruction& instruction);

} // namespace aqlsim::x86

#include "instruction.hpp"

#include <Zydis/Decoder.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace aqlsim::stepper {
namespace {

constexpr std::array non_temporal_moves{ZYDIS_MNEMONIC_MOVNTI,  ZYDIS_MNEMONIC_MOVNTQ,   ZYDIS_MNEMONIC_MOVNTDQ,
                                        ZYDIS_MNEMONIC_MOVNTPS, ZYDIS_MNEMONIC_MOVNTPD,  ZYDIS_MNEMONIC_MOVNTSS,
                                        ZYDIS_MNEMONIC_MOVNTSD, ZYDIS_MNEMONIC_VMOVNTDQ, ZYDIS_MNEMONIC_VMOVNTPS,
                                        ZYDIS_MNEMONIC_VMOVNTPD};
/// Non-temporal too. They store to [rdi] the bytes whose sign bit is set in a second register.
constexpr std::array byte_masked_moves{ZYDIS_MNEMONIC_MASKMOVQ, ZYDIS_MNEMONIC_MASKMOVDQU, ZYDIS_MNEMONIC_VMASKMOVDQU};
constexpr std::array sign_masked_moves{ZYDIS_MNEMONIC_VMASKMOVPS, ZYDIS_MNEMONIC_VMASKMOVPD, ZYDIS_MNEMONIC_VPMASKMOVD,
                                       ZYDIS_MNEMONIC_VPMASKMOVQ};
constexpr std::array compressing_moves{ZYDIS_MNEMONIC_VCOMPRESSPS, ZYDIS_MNEMONIC_VCOMPRESSPD,
                                       ZYDIS_MNEMONIC_VPCOMPRESSB, ZYDIS_MNEMONIC_VPCOMPRESSW,
                                       ZYDIS_MNEMONIC_VPCOMPRESSD, ZYDIS_MNEMONIC_VPCOMPRESSQ};
/// These and the next store the low bytes of their last operand.
constexpr std::array unaligned_moves{ZYDIS_MNEMONIC_MOV,       ZYDIS_MNEMONIC_MOVDIRI,  ZYDIS_MNEMONIC_MOVD,
                                     ZYDIS_MNEMONIC_MOVQ,      ZYDIS_MNEMONIC_VMOVD,    ZYDIS_MNEMONIC_VMOVQ,
                                     ZYDIS_MNEMONIC_MOVUPS,    ZYDIS_MNEMONIC_VMOVUPS,  ZYDIS_MNEMONIC_MOVDQU,
                                     ZYDIS_MNEMONIC_VMOVDQU,   ZYDIS_MNEMONIC_VMOVDQU8, ZYDIS_MNEMONIC_VMOVDQU32,
                                     ZYDIS_MNEMONIC_VMOVDQU64, ZYDIS_MNEMONIC_MOVNTI};
constexpr std::array aligned_moves{ZYDIS_MNEMONIC_MOVAPS, ZYDIS_MNEMONIC_VMOVAPS, ZYDIS_MNEMONIC_MOVDQA,
                                   ZYDIS_MNEMONIC_VMOVDQA, ZYDIS_MNEMONIC_VMOVDQA64};
constexpr std::array cache_hints{ZYDIS_MNEMONIC_NOP, ZYDIS_MNEMONIC_CLFLUSH, ZYDIS_MNEMONIC_CLFLUSHOPT,
                                 ZYDIS_MNEMONIC_CLWB, ZYDIS_MNEMONIC_CLDEMOTE};
constexpr std::array opaque_stores{ZYDIS_MNEMONIC_INVALID, ZYDIS_MNEMONIC_CLZERO, ZYDIS_MNEMONIC_ENQCMD,
                                   ZYDIS_MNEMONIC_TILESTORED};

bool among(ZydisMnemonic mnemonic, std::span<const ZydisMnemonic> list) {
  return std::ranges::find(list, mnemonic) != list.end();
}

bool is_memory(const ZydisDecodedOperand& operand) {
  return operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.type == ZYDIS_MEMOP_TYPE_MEM;
}

bool is_written(const ZydisDecodedOperand& operand) { return (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0; }

} // namespace

Instruction::Instruction(const Registers& registers) : registers_(&registers), address_(registers.next()) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  // It reads no further than the instruction goes.
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, pointer_to<const void>(address_), ZYDIS_MAX_INSTRUCTION_LENGTH,
                                           &decoded_, operands_.data()))) {
    decoded_ = {};
  }
}

std::optional<EventKind> Instruction::fence() const {
  switch (mnemonic()) {
  case ZYDIS_MNEMONIC_SFENCE: return EventKind::sfence;
  case ZYDIS_MNEMONIC_LFENCE: return EventKind::lfence;
  case ZYDIS_MNEMONIC_MFENCE:
  case ZYDIS_MNEMONIC_CPUID:
  case ZYDIS_MNEMONIC_SERIALIZE: return EventKind::mfence;
  case ZYDIS_MNEMONIC_ADD:
  case ZYDIS_MNEMONIC_OR: {
    const bool idle = locked() && operands_[0].mem.base == ZYDIS_REGISTER_RSP &&
                      operands_[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operands_[1].imm.value.u == 0;
    return idle ? std::optional{EventKind::mfence} : std::nullopt;
  }
  default: return std::nullopt;
  }
}

bool Instruction::locked() const {
  return (decoded_.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0 ||
         (mnemonic() == ZYDIS_MNEMONIC_XCHG && std::ranges::any_of(decoded_operands(), is_memory));
}

EventKind Instruction::store_kind() const {
  if (locked()) {
    return EventKind::exchange;
  }
  if (mnemonic() == ZYDIS_MNEMONIC_MOVDIRI || mnemonic() == ZYDIS_MNEMONIC_MOVDIR64B) {
    return EventKind::store_direct;
  }
  return among(mnemonic(), non_temporal_moves) || among(mnemonic(), byte_masked_moves) ? EventKind::store_nt
                                                                                       : EventKind::store;
}

bool Instruction::hint() const {
  return among(mnemonic(), cache_hints) || decoded_.meta.category == ZYDIS_CATEGORY_PREFETCH;
}

bool Instruction::opaque() const {
  return among(mnemonic(), opaque_stores) || std::ranges::any_of(decoded_operands(), [](const auto& operand) {
           return operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.type == ZYDIS_MEMOP_TYPE_VSIB &&
                  is_written(operand);
         });
}

std::array<Operand, 2> Instruction::operands() const {
  std::array<Operand, 2> found{};
  std::size_t count = 0;
  for (const ZydisDecodedOperand& operand : decoded_operands()) {
    // Thread-local storage is never a GPU's to read.
    if (is_memory(operand) && operand.mem.segment != ZYDIS_REGISTER_FS && operand.mem.segment != ZYDIS_REGISTER_GS &&
        count < found.size()) {
      found.at(count++) = locate(operand);
    }
  }
  return found;
}

Operand Instruction::locate(const ZydisDecodedOperand& operand) const {
  const bool relative = ZydisRegisterGetClass(operand.mem.base) == ZYDIS_REGCLASS_IP;
  std::uint64_t address = (relative ? end().value : registers_->general(operand.mem.base)) +
                          registers_->general(operand.mem.index) * operand.mem.scale +
                          static_cast<std::uint64_t>(operand.mem.disp.value);
  const Bytes size{operand.size / 8U};
  if (operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN && operand.mem.base == ZYDIS_REGISTER_RSP &&
      is_written(operand)) {
    address -= size.value; // a push
  }
  return {Address{address & width_mask(decoded_.address_width / 8)}, size, active_bytes(operand),
          (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0, is_written(operand)};
}

ByteMask Instruction::active_bytes(const ZydisDecodedOperand& operand) const {
  const ByteMask all = first_bytes(operand.size / 8U);
  const bool by_byte = among(mnemonic(), byte_masked_moves);
  const bool by_sign = by_byte || among(mnemonic(), sign_masked_moves);
  const bool by_register = decoded_.avx.mask.reg > ZYDIS_REGISTER_K0 && decoded_.avx.mask.reg <= ZYDIS_REGISTER_K7;
  if (!by_sign && !by_register) {
    return all;
  }
  const bool quadwords = mnemonic() == ZYDIS_MNEMONIC_VMASKMOVPD || mnemonic() == ZYDIS_MNEMONIC_VPMASKMOVQ;
  const unsigned element = by_register ? operand.element_size / 8U : by_byte ? 1 : quadwords ? 8 : 4;
  const unsigned elements = operand.size / 8U / element;
  const Vector mask = registers_->contents(by_sign ? operands_[1].reg.value : decoded_.avx.mask.reg);
  ByteMask active = 0;
  for (unsigned index = 0; index < elements; ++index) {
    const unsigned bit = by_sign ? (index + 1) * element * 8 - 1 : index;
    if ((std::to_integer<unsigned>(mask.at(bit / 8)) >> bit % 8 & 1U) != 0) {
      active |= first_bytes(element) << index * element;
    }
  }
  if (among(mnemonic(), compressing_moves)) {
    return first_bytes(static_cast<unsigned>(std::popcount(active)));
  }
  // A mask picks the elements that a store or a plain load touches; other instructions may read any of them.
  return is_written(operand) || decoded_.meta.category == ZYDIS_CATEGORY_DATAXFER || by_sign ? active : all;
}

std::optional<Vector> Instruction::stored_bytes(const Operand& target) const {
  if (among(mnemonic(), byte_masked_moves)) {
    return registers_->contents(operands_[0].reg.value);
  }
  const bool aligned = target.address.value % target.size.value == 0;
  const bool known = among(mnemonic(), unaligned_moves) ||
                     (aligned && (among(mnemonic(), aligned_moves) || among(mnemonic(), non_temporal_moves)));
  if (!known || !target.written) {
    return std::nullopt;
  }
  const ZydisDecodedOperand& source = operands_.at(decoded_.operand_count_visible - 1U);
  if (source.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    Vector bytes{};
    std::memcpy(bytes.data(), &source.imm.value, sizeof source.imm.value);
    return bytes;
  }
  if (ZydisRegisterGetClass(source.reg.value) == ZYDIS_REGCLASS_SEGMENT) {
    return std::nullopt;
  }
  return registers_->contents(source.reg.value);
}

std::optional<BlockMove> Instruction::block_move() const {
  const bool direct = mnemonic() == ZYDIS_MNEMONIC_MOVDIR64B;
  if (!direct && (decoded_.meta.category != ZYDIS_CATEGORY_STRINGOP || registers_->downwards())) {
    return std::nullopt;
  }
  auto [target, source] = operands();
  if (source.written) {
    std::swap(target, source);
  }
  const bool fill = !direct && operands_[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
  if (!target.written || (!fill && source.active == 0) || (direct && target.address.value % packet_size.value != 0)) {
    return std::nullopt;
  }
  const bool repeated = (decoded_.attributes & ZYDIS_ATTRIB_HAS_REP) != 0;
  const Bytes size{target.size.value * (repeated ? registers_->general(ZYDIS_REGISTER_RCX) : 1)};
  if (!fill && !direct && target.address - source.address < size) {
    return std::nullopt;
  }
  return BlockMove{target.address, fill ? std::nullopt : std::optional{source.address}, size, target.size};
}

void Instruction::retire(const BlockMove& move, Registers& registers) const {
  if (mnemonic() != ZYDIS_MNEMONIC_MOVDIR64B) {
    registers.add(ZYDIS_REGISTER_RDI, move.size.value);
    registers.add(ZYDIS_REGISTER_RSI, move.from ? move.size.value : 0);
    if ((decoded_.attributes & ZYDIS_ATTRIB_HAS_REP) != 0) {
      registers.add(ZYDIS_REGISTER_RCX, -registers.general(ZYDIS_REGISTER_RCX));
    }
  }
  registers.jump(end());
}

bool Instruction::relocate(Address code, Address data) const {
  const auto first = std::ranges::find_if(decoded_operands(), is_memory);
  if ((decoded_.attributes & ZYDIS_ATTRIB_HAS_MODRM) == 0 || decoded_.address_width != 64 ||
      decoded_.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE || first->visibility != ZYDIS_OPERAND_VISIBILITY_EXPLICIT) {
    return false;
  }
  // Everything up to the ModRM byte stays. That byte then says "relative to the next instruction".
  const auto* original = pointer_to<const std::uint8_t>(address_);
  auto* copy = std::copy_n(original, decoded_.raw.modrm.offset, pointer_to<std::uint8_t>(code));
  *copy++ = static_cast<std::uint8_t>(unsigned{decoded_.raw.modrm.reg} << 3U | 5U);
  const std::size_t immediate = decoded_.raw.imm[0].size / 8U;
  const Address copy_end = address_of(copy) + Bytes{sizeof(std::int32_t) + immediate};
  const auto displacement = static_cast<std::int32_t>((data - copy_end).value);
  std::memcpy(copy, &displacement, sizeof displacement);
  std::copy_n(original + decoded_.length - immediate, immediate, copy + sizeof displacement);
  return true;
}

} // namespace aqlsim::stepper

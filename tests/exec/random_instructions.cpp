// Instructions are drawn as random bytes, so that no list of the executor's own decides what is tested.
#include "random_instructions.hpp"

#include <Zydis/Zydis.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

namespace aqlsim::test {
namespace {

using Code = std::vector<std::uint8_t>;

constexpr unsigned rcx = 1;
constexpr unsigned rsp = 4;
constexpr unsigned rsi = 6;
constexpr unsigned rdi = 7;
constexpr unsigned r15 = 15;

bool has_avx() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("fma");
}
bool has_avx512() { return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"); }

void put(Code& code, std::initializer_list<std::size_t> bytes) {
  for (const std::size_t byte : bytes) {
    code.push_back(static_cast<std::uint8_t>(byte));
  }
}

/// The ModRM byte and displacement of [r15 + offset].
void put_field(Code& code, unsigned reg, std::size_t offset) {
  put(code, {0x87U | (reg & 7U) << 3U, offset & 0xFFU, offset >> 8U, 0, 0});
}

void put_general(Code& code, unsigned opcode, unsigned reg, std::size_t offset) {
  put(code, {0x49U | (reg & 8U) >> 1U, opcode});
  put_field(code, reg, offset);
}

void put_data_address(Code& code, unsigned reg, std::size_t offset) {
  put_general(code, 0x8D, reg, offsetof(CpuState, data) + offset);
}

void move_all_registers(Code& code, bool store) {
  const unsigned opcode = store ? 0x11 : 0x10;
  for (unsigned number = 0; number < (has_avx512() ? 32U : 16U); ++number) {
    const unsigned extension = (~number & 8U) << 4U | 0x41U;
    has_avx512() ? put(code, {0x62, extension | (~number & 16U), 0x7C, 0x48, opcode})
    : has_avx()  ? put(code, {0xC4, extension, 0x7C, opcode})
                 : put(code, {0x41U | (number & 8U) >> 1U, 0x0F, opcode});
    put_field(code, number, offsetof(CpuState, vectors) + std::size_t{64} * number);
  }
  for (unsigned number = 0; has_avx512() && number < 8; ++number) {
    put(code, {0xC4, 0xC1, 0xF8, store ? 0x91U : 0x90U});
    put_field(code, number, offsetof(CpuState, masks) + std::size_t{8} * number);
  }
  for (unsigned number = 0; number < r15; ++number) {
    if (number != rsp) {
      put_general(code, store ? 0x89 : 0x8B, number, offsetof(CpuState, general) + std::size_t{8} * number);
    }
  }
}

/// cmp r8, r9
void define_flags(Code& code) { put(code, {0x4D, 0x39, 0xC8}); }

/// Stores those of the five flags that are defined.
void store_flags(Code& code, ZydisAccessedFlagsMask undefined, bool accumulate) {
  constexpr std::array<std::pair<unsigned, unsigned>, 5> setters{{{ZYDIS_CPUFLAG_CF, 0x92},
                                                                  {ZYDIS_CPUFLAG_ZF, 0x94},
                                                                  {ZYDIS_CPUFLAG_SF, 0x98},
                                                                  {ZYDIS_CPUFLAG_OF, 0x90},
                                                                  {ZYDIS_CPUFLAG_PF, 0x9A}}};
  for (std::size_t offset = offsetof(CpuState, flags) + (accumulate ? code.size() % 7 * 8 + 8 : 0);
       const auto& [flag, opcode] : setters) {
    if ((undefined & flag) == 0) {
      put(code, {0x41, 0x0F, opcode});
      put_field(code, 0, offset++);
    }
  }
}

bool is_common(const ZydisDecodedInstruction& info) {
  const std::string_view set = ZydisISASetGetString(info.meta.isa_set);
  const auto among = [set](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, set) != 0;
  };
  const bool old =
      among({"I86", "I186", "I386", "I486REAL", "PENTIUMREAL", "LONGMODE", "CMOV", "CMPXCHG16B", "SSE", "SSE2"});
  const bool recent =
      among({"SSE3", "SSSE3", "SSE4", "SSE42", "POPCNT", "LZCNT", "MOVBE", "AVX", "AVX2", "FMA", "BMI1", "BMI2"});
  const bool wide = set.starts_with("AVX512F_") || set.starts_with("AVX512BW_") || set.starts_with("AVX512DQ_") ||
                    set.starts_with("AVX512CD_");
  return old || (recent && has_avx()) || (wide && has_avx512());
}

bool is_safe(const ZydisDecodedInstruction& info) {
  constexpr std::array categories{ZYDIS_CATEGORY_SYSTEM,    ZYDIS_CATEGORY_SYSCALL,    ZYDIS_CATEGORY_SYSRET,
                                  ZYDIS_CATEGORY_IO,        ZYDIS_CATEGORY_IOSTRINGOP, ZYDIS_CATEGORY_STRINGOP,
                                  ZYDIS_CATEGORY_INTERRUPT, ZYDIS_CATEGORY_GATHER,     ZYDIS_CATEGORY_SCATTER};
  // These trap, change a mode, show the auxiliary carry, or have results that the manuals leave open.
  constexpr std::array mnemonics{ZYDIS_MNEMONIC_DIV,      ZYDIS_MNEMONIC_IDIV,     ZYDIS_MNEMONIC_UD0,
                                 ZYDIS_MNEMONIC_UD1,      ZYDIS_MNEMONIC_UD2,      ZYDIS_MNEMONIC_CLI,
                                 ZYDIS_MNEMONIC_STI,      ZYDIS_MNEMONIC_STD,      ZYDIS_MNEMONIC_LDMXCSR,
                                 ZYDIS_MNEMONIC_VLDMXCSR, ZYDIS_MNEMONIC_VSTMXCSR, ZYDIS_MNEMONIC_CPUID,
                                 ZYDIS_MNEMONIC_XLAT};
  const bool open =
      info.operand_width == 16 && (info.mnemonic == ZYDIS_MNEMONIC_SHLD || info.mnemonic == ZYDIS_MNEMONIC_SHRD ||
                                   info.mnemonic == ZYDIS_MNEMONIC_BSWAP);
  return is_common(info) && !open && (info.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) == 0 &&
         info.meta.branch_type == ZYDIS_BRANCH_TYPE_NONE && std::ranges::count(categories, info.meta.category) == 0 &&
         std::ranges::count(mnemonics, info.mnemonic) == 0;
}

/// Empty unless it is one of the registers that a sequence may use for an address.
std::optional<unsigned> free_number(ZydisRegister name) {
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
  const auto number = static_cast<unsigned>(whole - ZYDIS_REGISTER_RAX);
  return number < r15 && number != rsp ? std::optional{number} : std::nullopt;
}

bool may_name(ZydisRegister name) {
  switch (ZydisRegisterGetClass(name)) {
  case ZYDIS_REGCLASS_XMM:
  case ZYDIS_REGCLASS_YMM:
  case ZYDIS_REGCLASS_ZMM:
  case ZYDIS_REGCLASS_MASK:
  case ZYDIS_REGCLASS_FLAGS: return true;
  default: return name == ZYDIS_REGISTER_MXCSR || free_number(name);
  }
}

} // namespace

Code InstructionSource::random_bytes() {
  Code bytes;
  const auto sometimes = [&](std::uint64_t one_in, std::size_t byte) {
    if (below(one_in) == 0) {
      put(bytes, {byte});
    }
  };
  // An unused field of VEX and EVEX must be all ones.
  const std::size_t spare = below(2) * 0x78;
  switch (const std::uint64_t encoding = below(12)) {
  case 0:
  case 1: put(bytes, {0xC4, below(8) << 5U | (1 + below(3)), below(256) | spare}); break;
  case 2: put(bytes, {0xC5, below(256) | spare}); break;
  case 3:
  case 4:
  case 5:
  case 6:
  case 7:
    put(bytes, {0x62, below(16) << 4U | (1 + below(3)), below(256) | spare | 4U, below(256) | (spare & 8U)});
    break;
  default:
    sometimes(8, 0xF0);
    sometimes(2, std::array{0x66U, 0x66U, 0xF2U, 0xF3U}.at(below(4)));
    sometimes(2, 0x40 + below(16));
    if (encoding > 8) {
      put(bytes, {0x0F});
      sometimes(3, 0x38 + 2 * below(2));
    }
  }
  put(bytes, {below(256), below(256) | below(2) * 0xC0});
  std::generate_n(std::back_inserter(bytes), 12, [this] { return static_cast<std::uint8_t>(below(256)); });
  return bytes;
}

bool InstructionSource::add_computation(Sequence& sequence) {
  const Code bytes = random_bytes();
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecodedInstruction info;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> all{};
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes.data(), bytes.size(), &info, all.data())) ||
      !is_safe(info)) {
    return false;
  }
  Code before;
  for (const ZydisDecodedOperand& operand : std::span{all}.first(info.operand_count)) {
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER && !may_name(operand.reg.value)) {
      return false;
    }
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY) {
      continue;
    }
    const std::optional<unsigned> base = free_number(operand.mem.base);
    const std::optional<unsigned> index = free_number(operand.mem.index);
    const bool indexes_bits = info.meta.category == ZYDIS_CATEGORY_BITBYTE &&
                              all[1].type == ZYDIS_OPERAND_TYPE_REGISTER && info.operand_count_visible == 2;
    const std::optional<unsigned> bit = indexes_bits ? free_number(all[1].reg.value) : std::nullopt;
    if (!base || base == index || base == bit || (!index && operand.mem.index != ZYDIS_REGISTER_NONE) ||
        (bit && bit == index) || info.address_width != 64 || operand.mem.segment == ZYDIS_REGISTER_FS ||
        operand.mem.segment == ZYDIS_REGISTER_GS) {
      return false;
    }
    const std::size_t size = std::max(operand.size / 8U, 1U);
    const std::string_view name = ZydisMnemonicGetString(info.mnemonic);
    // A locked operation that crosses a line stalls the whole machine.
    const bool any_place = (size < 16 || name.starts_with("vp") || name.find("movdqu") != std::string_view::npos) &&
                           (info.attributes & ZYDIS_ATTRIB_HAS_LOCK) == 0 && name != "xchg";
    const std::size_t offset = 128 + (any_place ? below(512) : below(512 / size) * size);
    const std::size_t steps = index ? below(8) : 0;
    const auto set = [&before](unsigned number, std::uint64_t value) {
      put(before, {0x48U | number >> 3U, 0xC7, 0xC0U | (number & 7U), value & 0xFFU, value >> 8U & 0xFFU,
                   value >> 16U & 0xFFU, value >> 24U & 0xFFU});
    };
    if (index) {
      set(*index, steps);
    }
    if (bit) {
      set(*bit, below(1024) - 512);
    }
    const std::uint64_t distance = offsetof(CpuState, data) + offset - steps * operand.mem.scale -
                                   static_cast<std::uint64_t>(operand.mem.disp.value);
    if (static_cast<std::int32_t>(distance) != static_cast<std::int64_t>(distance)) {
      return false;
    }
    put(before, {0x49U | (*base & 8U) >> 1U, 0x8D, 0x87U | (*base & 7U) << 3U, distance & 0xFFU, distance >> 8U & 0xFFU,
                 distance >> 16U & 0xFFU, distance >> 24U & 0xFFU});
  }
  Code& code = sequence.code;
  code.insert(code.end(), before.begin(), before.end());
  code.insert(code.end(), bytes.begin(), bytes.begin() + info.length);
  const ZydisAccessedFlagsMask undefined = info.cpu_flags != nullptr ? info.cpu_flags->undefined : 0;
  if ((info.attributes & ZYDIS_ATTRIB_CPUFLAG_ACCESS) != 0) {
    const bool shifts = info.meta.category == ZYDIS_CATEGORY_SHIFT || info.meta.category == ZYDIS_CATEGORY_ROTATE;
    store_flags(code, undefined | (shifts ? ZYDIS_CPUFLAG_OF : 0), true);
    if (shifts || (undefined & ~ZYDIS_CPUFLAG_AF) != 0) {
      define_flags(code);
    }
  }
  ZydisFormatter formatter;
  ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
  std::array<char, 128> text{};
  ZydisFormatterFormatInstruction(&formatter, &info, all.data(), info.operand_count_visible, text.data(), text.size(),
                                  0, nullptr);
  sequence.listing += std::string{text.data()} + "; ";
  mnemonics.insert(ZydisMnemonicGetString(info.mnemonic));
  return true;
}

void InstructionSource::add_string(Sequence& sequence) {
  Code& code = sequence.code;
  const std::size_t opcode = std::array{0xA4U, 0xA6U, 0xAAU, 0xACU, 0xAEU}.at(below(5)) + below(2);
  const std::size_t source = 400 + below(200);
  put_data_address(code, rsi, source);
  put_data_address(code, rdi, below(2) == 0 ? source + below(20) - 10 : 400 + below(200));
  put(code, {0xB8 + rcx, below(40), 0, 0, 0});
  put(code, {below(4) == 0 ? 0xFDU : 0xFCU}); // std or cld
  const bool compares = (opcode & 6U) == 6;
  if (below(4) != 0) {
    put(code, {compares ? 0xF2 + below(2) : 0xF3});
  }
  put(code, {std::array{0x66U, 0x40U, 0x48U}.at(below(3)), opcode, 0xFC});
  sequence.listing += "string instruction " + std::to_string(opcode) + "; ";
}

void InstructionSource::add_stack_use(Sequence& sequence) {
  const std::size_t target = below(4);
  switch (below(4)) {
  case 0: put(sequence.code, {0x50 + below(4), 0x6A, below(256), 0x58 + target, 0x41, 0x58 + below(7)}); break;
  // A frame that is aligned, used and left.
  case 1:
    put(sequence.code, {0x55,
                        0x48,
                        0x89,
                        0xE5,
                        0x48,
                        0x83,
                        0xE4,
                        0xE0,
                        0x48,
                        0x83,
                        0xEC,
                        0x20,
                        0x48,
                        0x89,
                        0x0C,
                        0x24,
                        0x48,
                        0x03,
                        0x04U | target << 3U,
                        0x24,
                        0xC9});
    break;
  // A conditional jump over an increment.
  case 2: put(sequence.code, {0x70 + below(16), 3, 0x48, 0xFF, 0xC0 + target}); break;
  // A call of an increment.
  default: put(sequence.code, {0xEB, 4, 0x48, 0xFF, 0xC0 + target, 0xC3, 0xE8, 0xF7, 0xFF, 0xFF, 0xFF}); break;
  }
  sequence.listing += "stack or jump; ";
}

void InstructionSource::add_division(Sequence& sequence) {
  const std::size_t prefix = std::array{0x66U, 0x40U, 0x48U}.at(below(3));
  put(sequence.code, {0xB8 + rcx, 1 + below(255), 0, 0, 0});
  // cdq and idiv, or xor edx, edx and div.
  below(2) == 0 ? put(sequence.code, {prefix, 0x99, prefix, 0xF7, 0xF9})
                : put(sequence.code, {0x31, 0xD2, prefix, 0xF7, 0xF1});
  define_flags(sequence.code);
  sequence.listing += "division; ";
}

Sequence InstructionSource::sequence(std::size_t length) {
  Sequence made;
  put(made.code, {0x53, 0x55, 0x41, 0x54, 0x41, 0x55, 0x41, 0x56, 0x41, 0x57, 0x49, 0x89, 0xFF}); // save; mov r15, rdi
  move_all_registers(made.code, false);
  define_flags(made.code);
  for (std::size_t count = 0; count < length; ++count) {
    switch (below(24)) {
    case 0:
    case 1: add_string(made); break;
    case 2: add_stack_use(made); break;
    case 3: add_division(made); break;
    default:
      while (!add_computation(made)) {
      }
    }
  }
  store_flags(made.code, 0, false);
  move_all_registers(made.code, true);
  if (has_avx()) {
    put(made.code, {0xC5, 0xF8, 0x77}); // vzeroupper
  }
  put(made.code, {0x41, 0x5F, 0x41, 0x5E, 0x41, 0x5D, 0x41, 0x5C, 0x5D, 0x5B, 0xC3});
  return made;
}

CpuState InstructionSource::state() {
  std::array<std::uint64_t, sizeof(CpuState) / 8> words{};
  std::ranges::generate(words, [this] {
    const std::uint64_t kind = below(8);
    return kind == 0 ? 0 : kind == 1 ? below(70) : kind == 2 ? -below(3) : random_();
  });
  return std::bit_cast<CpuState>(words);
}

} // namespace aqlsim::test

// Which cells a computing instruction reads and writes. An input too many is safe, and one too few is not.
#include "x86/decoding.hpp"

namespace aqlsim::x86 {
namespace {

constexpr std::array<std::pair<Flag, ZydisAccessedFlagsMask>, 5> flag_bits{{{Flag::carry, ZYDIS_CPUFLAG_CF},
                                                                            {Flag::zero, ZYDIS_CPUFLAG_ZF},
                                                                            {Flag::sign, ZYDIS_CPUFLAG_SF},
                                                                            {Flag::overflow, ZYDIS_CPUFLAG_OF},
                                                                            {Flag::parity, ZYDIS_CPUFLAG_PF}}};

std::vector<Flag> flags_among(ZydisAccessedFlagsMask bits) {
  std::vector<Flag> flags;
  for (const auto& [flag, bit] : flag_bits) {
    if ((bits & bit) != 0) {
      flags.push_back(flag);
    }
  }
  return flags;
}

bool shifts(const Decoding& decoding) {
  const ZydisInstructionCategory category = decoding.info.meta.category;
  return category == ZYDIS_CATEGORY_SHIFT || category == ZYDIS_CATEGORY_ROTATE;
}

/// A shift by nothing leaves the flags as they were.
bool may_keep_flags(const Decoding& decoding) {
  if (!shifts(decoding)) {
    return false;
  }
  const ZydisDecodedOperand& count = decoding[decoding.is({ZYDIS_MNEMONIC_SHLD, ZYDIS_MNEMONIC_SHRD}) ? 2 : 1];
  return count.type != ZYDIS_OPERAND_TYPE_IMMEDIATE || count.imm.value.u % 32 == 0 ||
         decoding.info.meta.category == ZYDIS_CATEGORY_ROTATE;
}

std::vector<Flag> flags_read(const Decoding& decoding) {
  const ZydisAccessedFlags* flags = decoding.info.cpu_flags;
  return flags_among(may_keep_flags(decoding) ? ~0U : flags != nullptr ? flags->tested : 0);
}

/// XOR of a register with itself, and its like.
bool ignores_its_operands(const Decoding& decoding) {
  if (decoding.has_mask() ||
      !decoding.is({ZYDIS_MNEMONIC_XOR, ZYDIS_MNEMONIC_SUB, ZYDIS_MNEMONIC_SBB, ZYDIS_MNEMONIC_PXOR,
                    ZYDIS_MNEMONIC_XORPS, ZYDIS_MNEMONIC_XORPD, ZYDIS_MNEMONIC_VPXOR, ZYDIS_MNEMONIC_VPXORD,
                    ZYDIS_MNEMONIC_VPXORQ, ZYDIS_MNEMONIC_VXORPS, ZYDIS_MNEMONIC_VXORPD, ZYDIS_MNEMONIC_PCMPEQD,
                    ZYDIS_MNEMONIC_VPCMPEQD})) {
    return false;
  }
  const ZydisDecodedOperand& last = decoding[decoding.info.operand_count_visible - 1U];
  const ZydisDecodedOperand& other = decoding[decoding.info.operand_count_visible - 2U];
  return last.type == ZYDIS_OPERAND_TYPE_REGISTER && other.type == last.type && other.reg.value == last.reg.value;
}

/// Whether something of the register's old value can survive a write to it.
bool may_keep_old_value(const Decoding& decoding, const ZydisDecodedOperand& operand) {
  const RegisterPlace place = place_of(operand);
  const bool partial = place.file == RegisterPlace::File::vector && decoding.is_legacy() && operand.size < 128;
  return (operand.actions & ZYDIS_OPERAND_ACTION_CONDWRITE) != 0 || partial ||
         decoding.is({ZYDIS_MNEMONIC_BSF, ZYDIS_MNEMONIC_BSR});
}

/// The bytes of an operand that an AND or TEST with a constant does not mask out.
std::uint32_t bytes_that_count(const Decoding& decoding, std::uint32_t size) {
  if (decoding.is({ZYDIS_MNEMONIC_AND, ZYDIS_MNEMONIC_TEST}) && decoding[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    while (size > 1 && decoding[1].imm.value.u >> (8 * (size - 1)) == 0) {
      --size;
    }
  }
  return size;
}

std::optional<Sum> sum_of(const Decoding& decoding, const Instruction& instruction) {
  const auto term = [&](std::size_t index, std::int8_t factor) {
    const ZydisDecodedOperand& operand = decoding[index];
    return Sum::Term{operand.type == ZYDIS_OPERAND_TYPE_MEMORY ? cells::operand : place_of(operand).cells,
                     static_cast<std::uint8_t>(operand.size / 8), factor};
  };
  if (decoding.info.operand_count == 0 || ignores_its_operands(decoding)) {
    return std::nullopt;
  }
  const Sum::Term first = term(0, 1);
  Sum sum{.terms = {first}, .size = first.size, .result = first.cells, .parity = cells::of(Flag::parity)};
  sum.size_kept = is_written(decoding[0]) ? sum.size : 0;
  const MemoryOperand& memory = instruction.memory;
  if (decoding.is({ZYDIS_MNEMONIC_ADD, ZYDIS_MNEMONIC_SUB, ZYDIS_MNEMONIC_CMP})) {
    const std::int8_t factor = decoding.is({ZYDIS_MNEMONIC_ADD}) ? 1 : -1;
    if (decoding[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      sum.constant = decoding[1].imm.value.u * static_cast<std::uint64_t>(factor);
    } else {
      sum.terms[1] = term(1, factor);
    }
  } else if (decoding.is({ZYDIS_MNEMONIC_INC, ZYDIS_MNEMONIC_DEC})) {
    sum.constant = decoding.is({ZYDIS_MNEMONIC_INC}) ? 1 : ~std::uint64_t{0};
  } else if (decoding.is({ZYDIS_MNEMONIC_NEG})) {
    sum.terms[0].factor = -1;
  } else if (decoding.is({ZYDIS_MNEMONIC_MOVSX, ZYDIS_MNEMONIC_MOVSXD, ZYDIS_MNEMONIC_CDQE})) {
    sum.terms[0] = term(1, 1);
  } else if (decoding.is({ZYDIS_MNEMONIC_LEA}) && !memory.relative && !memory.short_address) {
    const auto address_term = [&sum](std::optional<Register> name, std::uint8_t factor) {
      return name ? Sum::Term{cells::of(*name), sum.size, static_cast<std::int8_t>(factor)} : Sum::Term{};
    };
    sum.terms = {address_term(memory.base, 1), address_term(memory.index, memory.scale)};
    sum.constant = memory.displacement;
  } else if (!decoding.is({ZYDIS_MNEMONIC_TEST}) || decoding[1].type != ZYDIS_OPERAND_TYPE_REGISTER ||
             term(1, 1).cells != first.cells) {
    return std::nullopt;
  }
  return sum;
}

class Description {
public:
  Description(const Decoding& decoding, Instruction& instruction) : decoding_(decoding), instruction_(instruction) {}

  void write() {
    instruction_.sum = sum_of(decoding_, instruction_);
    instruction_.flows = {{instruction_.sum ? Flow::Kind::sum : Flow::Kind::compute}};
    for (const ZydisDecodedOperand& operand : decoding_.operands()) {
      if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
        add_register(operand);
      } else if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
        add_memory(operand);
      }
    }
    for (const Flag flag : flags_read(decoding_)) {
      instruction_.reads_flags = true;
      add(Flow::Kind::input, cells::of(flag), 1);
    }
    for (const Flag flag : flags_written(decoding_)) {
      add(Flow::Kind::output, cells::of(flag), 1);
    }
    add_modes();
    // Inputs, outputs, and then what depends on nothing.
    std::ranges::sort(instruction_.flows, {}, [](const Flow& flow) {
      return std::tuple{flow.kind == Flow::Kind::constant, flow.kind, flow.cells};
    });
    join_neighbours();
  }

private:
  void add(Flow::Kind kind, Cell first, std::uint32_t size) {
    kind = kind == Flow::Kind::input && instruction_.sum ? Flow::Kind::addend : kind;
    instruction_.flows.push_back({kind, static_cast<std::uint16_t>(size), first});
  }

  void add_register(const ZydisDecodedOperand& operand) {
    const RegisterPlace place = place_of(operand);
    const bool no_mask = operand.encoding == ZYDIS_OPERAND_ENCODING_MASK && !decoding_.has_mask();
    if (place.file == RegisterPlace::File::other || no_mask) {
      return;
    }
    const bool general = place.file == RegisterPlace::File::general;
    const bool keeps = is_written(operand) && may_keep_old_value(decoding_, operand);
    // Whether the upper half is zeroed may depend on the values too.
    const bool whole =
        general && place.size == 4 && is_written(operand) &&
        (keeps || (may_keep_flags(decoding_) && decoding_.is({ZYDIS_MNEMONIC_SHLD, ZYDIS_MNEMONIC_SHRD})));
    if (keeps || (is_read(operand) && !ignores_its_operands(decoding_))) {
      add(Flow::Kind::input, place.cells, bytes_that_count(decoding_, place.size));
    }
    if (!is_written(operand)) {
      return;
    }
    add(Flow::Kind::output, place.cells, place.size);
    if (general && place.size == 4) {
      add(whole ? Flow::Kind::update : Flow::Kind::constant, place.cells + 4, 4);
    } else if (place.file == RegisterPlace::File::vector && !decoding_.is_legacy() && place.size < line_size) {
      instruction_.zeroed.emplace_back(place.cells + place.size, line_size - place.size);
    }
    instruction_.writes_stack_pointer |= general && place.number == static_cast<std::uint32_t>(Register::rsp);
  }

  void add_memory(const ZydisDecodedOperand& operand) {
    const MemoryOperand& memory = instruction_.memory;
    if (operand.mem.type == ZYDIS_MEMOP_TYPE_AGEN) {
      for (const std::optional<Register> name : {memory.base, memory.index}) {
        if (name) {
          add(Flow::Kind::input, cells::of(*name), decoding_[0].size / 8U);
        }
      }
      return;
    }
    if (memory.read) {
      add(Flow::Kind::input, cells::operand, bytes_that_count(decoding_, memory.size));
    }
    if (memory.written) {
      add(Flow::Kind::output, cells::operand, memory.size);
    }
  }

  void add_modes() {
    const auto has_operand = [this](auto&& matches) { return std::ranges::any_of(decoding_.operands(), matches); };
    instruction_.uses_mxcsr = has_operand([](const ZydisDecodedOperand& operand) {
      return operand.element_type >= ZYDIS_ELEMENT_TYPE_FLOAT16 && operand.element_type <= ZYDIS_ELEMENT_TYPE_FLOAT64;
    });
    if (instruction_.uses_mxcsr) {
      add(Flow::Kind::input, cells::mxcsr_control, 4);
      add(Flow::Kind::update, cells::mxcsr_status, 1);
    }
    instruction_.uses_x87 = decoding_.info.meta.isa_ext == ZYDIS_ISA_EXT_X87 || decoding_.is({ZYDIS_MNEMONIC_EMMS}) ||
                            has_operand([](const ZydisDecodedOperand& operand) {
                              return operand.type == ZYDIS_OPERAND_TYPE_REGISTER &&
                                     (ZydisRegisterGetClass(operand.reg.value) == ZYDIS_REGCLASS_X87 ||
                                      ZydisRegisterGetClass(operand.reg.value) == ZYDIS_REGCLASS_MMX);
                            });
    for (std::uint32_t offset = 0; instruction_.uses_x87 && offset < 2 * line_size; offset += line_size) {
      add(Flow::Kind::input, cells::x87 + offset, line_size);
      add(Flow::Kind::output, cells::x87 + offset, line_size);
    }
  }

  /// Only the flags, which make most of a trace.
  void join_neighbours() {
    std::vector<Flow> joined;
    for (const Flow& flow : instruction_.flows) {
      const bool flag = flow.cells > cells::of(Flag::carry) && flow.cells <= cells::of(Flag::parity);
      if (flag && joined.back().kind == flow.kind && joined.back().cells + joined.back().size == flow.cells) {
        ++joined.back().size;
      } else {
        joined.push_back(flow);
      }
    }
    instruction_.flows = std::move(joined);
  }

  const Decoding& decoding_;
  Instruction& instruction_;
};

} // namespace

std::vector<Flag> flags_written(const Decoding& decoding) {
  // Zydis 4.0 leaves out some that these clear.
  if (decoding.is({ZYDIS_MNEMONIC_PTEST, ZYDIS_MNEMONIC_VPTEST, ZYDIS_MNEMONIC_VTESTPS, ZYDIS_MNEMONIC_VTESTPD})) {
    return flags_among(~0U);
  }
  const ZydisAccessedFlags* flags = decoding.info.cpu_flags;
  if (flags == nullptr) {
    return {};
  }
  // Whether a shift defines the overflow flag depends on its count.
  const ZydisAccessedFlagsMask sometimes = shifts(decoding) ? flags->undefined & ZYDIS_CPUFLAG_OF : 0;
  return flags_among(flags->modified | flags->set_0 | flags->set_1 | sometimes);
}

void describe_computation(const Decoding& decoding, Instruction& instruction) {
  Description{decoding, instruction}.write();
}

} // namespace aqlsim::x86

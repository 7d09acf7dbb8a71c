#include "x86/decoding.hpp"

#include <deque>
#include <mutex>
#include <unordered_map>

namespace aqlsim::x86 {
namespace {

bool is_non_temporal(const Decoding& decoding) {
  return decoding.stores_masked_bytes() ||
         decoding.is({ZYDIS_MNEMONIC_MOVNTI, ZYDIS_MNEMONIC_MOVNTQ, ZYDIS_MNEMONIC_MOVNTDQ, ZYDIS_MNEMONIC_MOVNTPS,
                      ZYDIS_MNEMONIC_MOVNTPD, ZYDIS_MNEMONIC_MOVNTSS, ZYDIS_MNEMONIC_MOVNTSD, ZYDIS_MNEMONIC_VMOVNTDQ,
                      ZYDIS_MNEMONIC_VMOVNTPS, ZYDIS_MNEMONIC_VMOVNTPD});
}

bool is_aligned_move(const Decoding& decoding) {
  return decoding.is({ZYDIS_MNEMONIC_MOVAPS, ZYDIS_MNEMONIC_MOVAPD, ZYDIS_MNEMONIC_MOVDQA, ZYDIS_MNEMONIC_VMOVAPS,
                      ZYDIS_MNEMONIC_VMOVAPD, ZYDIS_MNEMONIC_VMOVDQA, ZYDIS_MNEMONIC_VMOVDQA32,
                      ZYDIS_MNEMONIC_VMOVDQA64, ZYDIS_MNEMONIC_MOVNTDQ, ZYDIS_MNEMONIC_MOVNTPS, ZYDIS_MNEMONIC_MOVNTPD,
                      ZYDIS_MNEMONIC_VMOVNTDQ, ZYDIS_MNEMONIC_VMOVNTPS, ZYDIS_MNEMONIC_VMOVNTPD});
}

bool is_unaligned_move(const Decoding& decoding) {
  return decoding.is({ZYDIS_MNEMONIC_MOV, ZYDIS_MNEMONIC_MOVZX, ZYDIS_MNEMONIC_MOVNTI, ZYDIS_MNEMONIC_MOVDIRI,
                      ZYDIS_MNEMONIC_MOVD, ZYDIS_MNEMONIC_MOVQ, ZYDIS_MNEMONIC_VMOVD, ZYDIS_MNEMONIC_VMOVQ,
                      ZYDIS_MNEMONIC_MOVUPS, ZYDIS_MNEMONIC_MOVUPD, ZYDIS_MNEMONIC_MOVDQU, ZYDIS_MNEMONIC_VMOVUPS,
                      ZYDIS_MNEMONIC_VMOVUPD, ZYDIS_MNEMONIC_VMOVDQU, ZYDIS_MNEMONIC_VMOVDQU8, ZYDIS_MNEMONIC_VMOVDQU16,
                      ZYDIS_MNEMONIC_VMOVDQU32, ZYDIS_MNEMONIC_VMOVDQU64});
}

bool needs_alignment(const Decoding& decoding, std::uint32_t size) {
  const bool lenient = is_unaligned_move(decoding) || decoding.stores_masked_bytes() ||
                       decoding.is({ZYDIS_MNEMONIC_LDDQU, ZYDIS_MNEMONIC_PCMPESTRI, ZYDIS_MNEMONIC_PCMPESTRM,
                                    ZYDIS_MNEMONIC_PCMPISTRI, ZYDIS_MNEMONIC_PCMPISTRM});
  return is_aligned_move(decoding) || decoding.is({ZYDIS_MNEMONIC_VMOVNTDQA}) ||
         (decoding.is_legacy() && size == 16 && !lenient);
}

Operand operand_of(const ZydisDecodedOperand& operand) {
  if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    return {.kind = Operand::Kind::immediate, .immediate = operand.imm.value.u};
  }
  if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
    return {.kind = Operand::Kind::memory, .cells = cells::operand};
  }
  const RegisterPlace place = place_of(operand);
  return place.file != RegisterPlace::File::other ? Operand{Operand::Kind::cells, place.cells} : Operand{};
}

std::optional<Decoding> decode_bytes(std::span<const std::uint8_t> bytes) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  std::optional<Decoding> decoding{Decoding{.bytes = bytes}};
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes.data(), bytes.size(), &decoding->info,
                                           decoding->all_operands.data()))) {
    decoding.reset();
  }
  return decoding;
}

class Classifier {
public:
  explicit Classifier(const Decoding& decoding) : decoding_(decoding) {}

  Instruction classify() {
    made_.length = decoding_.info.length;
    made_.mnemonic = ZydisMnemonicGetString(decoding_.info.mnemonic);
    made_.size = decoding_.info.operand_width / 8U;
    made_.target = decoding_.info.operand_count > 0 ? operand_of(decoding_[0]) : Operand{};
    made_.source = decoding_.info.operand_count > 1 ? operand_of(decoding_[1]) : Operand{};
    made_.event = is_non_temporal(decoding_) ? EventKind::store_nt : EventKind::store;
    if (decoding_.is({ZYDIS_MNEMONIC_MOVDIRI, ZYDIS_MNEMONIC_MOVDIR64B})) {
      made_.event = EventKind::store_direct;
    }
    made_.form = is_hint() ? Form::nothing : find_memory_operand() ? form() : Form::unsupported;
    return std::move(made_);
  }

private:
  [[nodiscard]] bool is_hint() const {
    const ZydisInstructionCategory category = decoding_.info.meta.category;
    // RDSSP leaves its register alone where there is no shadow stack.
    return category == ZYDIS_CATEGORY_NOP || category == ZYDIS_CATEGORY_WIDENOP ||
           category == ZYDIS_CATEGORY_PREFETCH ||
           decoding_.is({ZYDIS_MNEMONIC_ENDBR64, ZYDIS_MNEMONIC_RDSSPQ, ZYDIS_MNEMONIC_CLFLUSH,
                         ZYDIS_MNEMONIC_CLFLUSHOPT, ZYDIS_MNEMONIC_CLWB, ZYDIS_MNEMONIC_CLDEMOTE});
  }

  bool find_memory_operand() {
    const auto operands = decoding_.operands();
    const auto found = std::ranges::find_if(operands, [this](const ZydisDecodedOperand& operand) {
      return operand.type == ZYDIS_OPERAND_TYPE_MEMORY &&
             (operand.visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT || decoding_.stores_masked_bytes());
    });
    if (found == operands.end()) {
      return true;
    }
    const auto general = [](ZydisRegister name) {
      const RegisterPlace place = place_of(name);
      return place.file == RegisterPlace::File::general ? std::optional{static_cast<Register>(place.number)}
                                                        : std::nullopt;
    };
    const std::uint32_t size = found->size / 8U;
    made_.memory = {.base = general(found->mem.base),
                    .index = general(found->mem.index),
                    .scale = found->mem.scale,
                    .relative = ZydisRegisterGetClass(found->mem.base) == ZYDIS_REGCLASS_IP,
                    .thread_local_ = found->mem.segment == ZYDIS_REGISTER_FS && found->mem.type == ZYDIS_MEMOP_TYPE_MEM,
                    .short_address = decoding_.info.address_width == 32,
                    .read = is_read(*found),
                    .written = is_written(*found),
                    .aligned = needs_alignment(decoding_, size),
                    .size = size,
                    .displacement = static_cast<std::uint64_t>(found->mem.disp.value)};
    find_masking(*found);
    return found->mem.segment != ZYDIS_REGISTER_GS && found->mem.type != ZYDIS_MEMOP_TYPE_VSIB;
  }

  void find_masking(const ZydisDecodedOperand& operand) {
    using enum Masking::Kind;
    if (decoding_.stores_masked_bytes()) {
      made_.masking = {signs, 1, place_of(decoding_[1]).cells};
    } else if (decoding_.is({ZYDIS_MNEMONIC_VMASKMOVPS, ZYDIS_MNEMONIC_VPMASKMOVD})) {
      made_.masking = {signs, 4, place_of(decoding_[1]).cells};
    } else if (decoding_.is({ZYDIS_MNEMONIC_VMASKMOVPD, ZYDIS_MNEMONIC_VPMASKMOVQ})) {
      made_.masking = {signs, 8, place_of(decoding_[1]).cells};
    } else if (decoding_.has_mask()) {
      const ZydisInstructionCategory category = decoding_.info.meta.category;
      const bool moves = is_written(operand) || is_aligned_move(decoding_) || is_unaligned_move(decoding_);
      const bool packs = category == ZYDIS_CATEGORY_COMPRESS || category == ZYDIS_CATEGORY_EXPAND;
      made_.masking = {packs   ? packed
                       : moves ? bits
                               : faults,
                       std::max(operand.element_size / 8U, 1U), place_of(decoding_.info.avx.mask.reg).cells};
    }
  }

  Form form() {
    switch (decoding_.info.mnemonic) {
    case ZYDIS_MNEMONIC_LEA: describe_computation(decoding_, made_); return Form::load_address;
    case ZYDIS_MNEMONIC_PUSH: return on_whole_words(Form::push);
    case ZYDIS_MNEMONIC_POP: return on_whole_words(Form::pop);
    case ZYDIS_MNEMONIC_CALL: return on_whole_words(Form::call);
    case ZYDIS_MNEMONIC_JMP: return on_whole_words(Form::jump);
    case ZYDIS_MNEMONIC_RET: return decoding_.info.opcode == 0xC3 ? Form::return_ : Form::unsupported;
    case ZYDIS_MNEMONIC_LEAVE: return Form::leave;
    case ZYDIS_MNEMONIC_JRCXZ: return Form::jump_if_no_count;
    case ZYDIS_MNEMONIC_MOVDIR64B: return Form::move_line_directly;
    case ZYDIS_MNEMONIC_CLD:
    case ZYDIS_MNEMONIC_STD: made_.condition = decoding_.info.opcode & 1U; return Form::set_direction;
    case ZYDIS_MNEMONIC_VZEROUPPER: return zeroing_vectors(16);
    case ZYDIS_MNEMONIC_VZEROALL: return zeroing_vectors(0);
    case ZYDIS_MNEMONIC_LDMXCSR:
    case ZYDIS_MNEMONIC_VLDMXCSR: return Form::load_mxcsr;
    case ZYDIS_MNEMONIC_STMXCSR:
    case ZYDIS_MNEMONIC_VSTMXCSR: return Form::store_mxcsr;
    case ZYDIS_MNEMONIC_FXSAVE: return saving(Form::save_vectors, false);
    case ZYDIS_MNEMONIC_FXRSTOR: return saving(Form::restore_vectors, false);
    case ZYDIS_MNEMONIC_XSAVE:
    case ZYDIS_MNEMONIC_XSAVEC: return saving(Form::save_vectors, true);
    case ZYDIS_MNEMONIC_XRSTOR: return saving(Form::restore_vectors, true);
    case ZYDIS_MNEMONIC_SFENCE: made_.event = EventKind::sfence; return Form::fence;
    case ZYDIS_MNEMONIC_LFENCE: made_.event = EventKind::lfence; return Form::fence;
    case ZYDIS_MNEMONIC_MFENCE:
    case ZYDIS_MNEMONIC_SERIALIZE: made_.event = EventKind::mfence; return Form::fence;
    case ZYDIS_MNEMONIC_PAUSE: return Form::pause;
    case ZYDIS_MNEMONIC_SYSCALL: return Form::system_call;
    case ZYDIS_MNEMONIC_RDTSCP: made_.zeroed = {{cells::of(Register::rcx), 8}}; return Form::time_stamp;
    case ZYDIS_MNEMONIC_RDTSC: return Form::time_stamp;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT: return Form::trap;
    default: return form_by_category();
    }
  }

  Form form_by_category() {
    const std::uint8_t opcode = decoding_.info.opcode;
    if (decoding_.info.meta.category == ZYDIS_CATEGORY_COND_BR && (opcode >> 4U == 7 || opcode >> 4U == 8)) {
      made_.condition = opcode & 0xFU;
      return Form::jump_if;
    }
    if (decoding_.info.meta.category == ZYDIS_CATEGORY_STRINGOP) {
      return string_form();
    }
    const bool moves = (is_aligned_move(decoding_) || is_unaligned_move(decoding_)) && !decoding_.has_mask();
    return moves && as_copy() ? Form::copy : as_computation() ? Form::compute : Form::unsupported;
  }

  Form on_whole_words(Form form) {
    const bool near = decoding_.info.meta.branch_type != ZYDIS_BRANCH_TYPE_FAR;
    return near && made_.size == 8 && made_.target.kind != Operand::Kind::none ? form : Form::unsupported;
  }

  Form zeroing_vectors(std::uint32_t kept) {
    for (std::uint32_t number = 0; number < 16; ++number) {
      made_.zeroed.emplace_back(cells::vector_register(number) + kept, line_size - kept);
    }
    return Form::zero_vectors;
  }

  Form saving(Form form, bool extended) {
    made_.size = !extended ? 16 : __builtin_cpu_supports("avx512f") ? 64 : __builtin_cpu_supports("avx") ? 32 : 16;
    return form;
  }

  Form string_form() {
    if (decoding_.info.address_width != 64 ||
        decoding_.has(ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS)) {
      return Form::unsupported;
    }
    made_.size = decoding_[0].size / 8U;
    made_.repeat = decoding_.has(ZYDIS_ATTRIB_HAS_REPNE)                         ? Repeat::while_unequal
                   : decoding_.has(ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE) ? Repeat::while_equal
                                                                                 : Repeat::once;
    switch (decoding_.info.opcode & ~1U) {
    case 0xA4: return Form::move_string;
    case 0xAA: return Form::store_string;
    case 0xAC: return Form::load_string;
    default: break;
    }
    // cmp rax, [rdi], at the string's width.
    const std::uint8_t prefix = made_.size == 8 ? 0x48 : made_.size == 2 ? 0x66 : 0x40;
    const std::array<std::uint8_t, 3> bytes{prefix, made_.size == 1 ? std::uint8_t{0x3A} : std::uint8_t{0x3B}, 0x07};
    const Instruction compare = Classifier{*decode_bytes(bytes)}.classify();
    made_.stub = compare.stub;
    made_.flows = compare.flows;
    made_.flows.front().kind = Flow::Kind::compute;
    return (decoding_.info.opcode & ~1U) == 0xA6 ? Form::compare_strings : Form::scan_string;
  }

  bool as_copy() {
    const ZydisDecodedOperand& target = decoding_[0];
    const ZydisDecodedOperand& source = decoding_[decoding_.info.operand_count_visible - 1U];
    made_.source = operand_of(source);
    const bool lacking = !decoding_.is_legacy() && !runs_here(decoding_);
    if (made_.target.kind == Operand::Kind::none || made_.source.kind == Operand::Kind::none || lacking) {
      return false;
    }
    made_.size =
        (made_.source.kind == Operand::Kind::immediate ? target.size : std::min(target.size, source.size)) / 8U;
    // Zydis 4.0 takes one encoding of VMOVQ for a move of the whole register.
    made_.size = decoding_.is({ZYDIS_MNEMONIC_VMOVQ}) ? 8 : made_.size;
    if (made_.target.kind == Operand::Kind::cells) {
      const RegisterPlace place = place_of(target);
      const bool general = place.file == RegisterPlace::File::general;
      const std::uint32_t filled = general                 ? (place.size == 4 ? 8 : place.size)
                                   : decoding_.is_legacy() ? 16
                                                           : line_size;
      if (filled > made_.size) {
        made_.zeroed.emplace_back(place.cells + made_.size, filled - made_.size);
      }
      made_.writes_stack_pointer = place.cells == cells::of(Register::rsp);
    }
    return true;
  }

  bool as_computation() {
    const bool reachable = std::ranges::all_of(decoding_.operands(), [this](const ZydisDecodedOperand& operand) {
      if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
        return made_.memory.size != 0 && made_.memory.size <= line_size;
      }
      const bool named = operand.type == ZYDIS_OPERAND_TYPE_REGISTER;
      const ZydisRegisterClass kind = named ? ZydisRegisterGetClass(operand.reg.value) : ZYDIS_REGCLASS_INVALID;
      return kind != ZYDIS_REGCLASS_SEGMENT && kind != ZYDIS_REGCLASS_IP;
    });
    if (!reachable || !runs_here(decoding_)) {
      return false;
    }
    made_.divides_signed = decoding_.is({ZYDIS_MNEMONIC_IDIV});
    made_.divides = made_.divides_signed || decoding_.is({ZYDIS_MNEMONIC_DIV});
    made_.serialises = decoding_.is({ZYDIS_MNEMONIC_CPUID});
    made_.indexes_bits =
        decoding_.is({ZYDIS_MNEMONIC_BT, ZYDIS_MNEMONIC_BTS, ZYDIS_MNEMONIC_BTR, ZYDIS_MNEMONIC_BTC}) &&
        made_.memory.size != 0 && made_.source.kind == Operand::Kind::cells;
    if (decoding_.has(ZYDIS_ATTRIB_HAS_LOCK) || (decoding_.is({ZYDIS_MNEMONIC_XCHG}) && made_.memory.size != 0)) {
      describe_lock();
    }
    describe_computation(decoding_, made_);
    made_.stub = make_stub(decoding_, made_);
    return made_.stub != nullptr;
  }

  void describe_lock() {
    made_.locked = true;
    if (decoding_.is({ZYDIS_MNEMONIC_INC, ZYDIS_MNEMONIC_DEC})) {
      made_.source = {.kind = Operand::Kind::immediate, .immediate = 1};
    } else if (made_.source.kind == Operand::Kind::memory) {
      std::swap(made_.source, made_.target);
    }
    made_.negates = decoding_.is({ZYDIS_MNEMONIC_SUB, ZYDIS_MNEMONIC_DEC});
    const bool adds = made_.negates || decoding_.is({ZYDIS_MNEMONIC_ADD, ZYDIS_MNEMONIC_XADD, ZYDIS_MNEMONIC_INC});
    made_.event = adds                                     ? EventKind::fetch_add
                  : decoding_.is({ZYDIS_MNEMONIC_XCHG})    ? EventKind::exchange
                  : decoding_.is({ZYDIS_MNEMONIC_CMPXCHG}) ? EventKind::compare_exchange
                                                           : EventKind::load;
  }

  const Decoding& decoding_;
  Instruction made_;
};

} // namespace

RegisterPlace place_of(ZydisRegister name) {
  using enum RegisterPlace::File;
  const std::uint32_t size = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name) / 8U;
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
  if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15) {
    const auto number = static_cast<std::uint32_t>(whole - ZYDIS_REGISTER_RAX);
    const bool high_byte = name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH;
    return {general, number, cells::of(static_cast<Register>(number)) + (high_byte ? 1U : 0U), size};
  }
  if (whole >= ZYDIS_REGISTER_ZMM0 && whole <= ZYDIS_REGISTER_ZMM31) {
    const auto number = static_cast<std::uint32_t>(whole - ZYDIS_REGISTER_ZMM0);
    return {vector, number, cells::vector_register(number), size};
  }
  if (name >= ZYDIS_REGISTER_K0 && name <= ZYDIS_REGISTER_K7) {
    const auto number = static_cast<std::uint32_t>(name - ZYDIS_REGISTER_K0);
    return {mask, number, cells::mask_register(number), 8};
  }
  return {};
}

const Instruction& decoded(Address address, std::span<const std::uint8_t> bytes) {
  struct Cache {
    std::mutex lock;
    std::deque<Instruction> instructions;
    std::unordered_map<std::uint64_t, const Instruction*> by_address;
  };
  // Never destroyed, so that a check may run while the process ends.
  static Cache& cache = *new Cache;
  static const Instruction undefined{.form = Form::unsupported};

  const std::scoped_lock lock{cache.lock};
  const Instruction*& known = cache.by_address[address.value];
  if (known != nullptr && known->length <= bytes.size() &&
      std::ranges::equal(bytes.first(known->length), std::span{known->bytes}.first(known->length))) {
    return *known;
  }
  const std::optional<Decoding> decoding = decode_bytes(bytes);
  if (!decoding) {
    return undefined;
  }
  Instruction& made = cache.instructions.emplace_back(Classifier{*decoding}.classify());
  std::ranges::copy(bytes.first(made.length), made.bytes.begin());
  known = &made;
  return made;
}

} // namespace aqlsim::x86

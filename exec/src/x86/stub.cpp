// A stub loads the registers that an instruction names, runs a copy of it, and stores what it wrote.
#include "x86/decoding.hpp"

#include <aqlsim/exec/x86/mappings.hpp>

#include <sys/mman.h>

#include <cstring>

namespace aqlsim::x86 {
namespace {

using File = RegisterPlace::File;

constexpr std::uint32_t number_of(Register name) { return static_cast<std::uint32_t>(name); }
constexpr std::uint32_t stack_register = number_of(Register::rsp);

Stub install(std::span<const std::uint8_t> code) {
  constexpr std::size_t chunk = 1U << 20U;
  // A sanitizer looks just before a function that is called through a pointer.
  constexpr std::size_t margin = 16;
  static std::span<std::uint8_t> room;
  if (room.size() < code.size()) {
    void* fresh = mmap(nullptr, chunk, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fresh == MAP_FAILED) {
      throw Unavailable("this process may not map executable memory");
    }
    room = std::span{static_cast<std::uint8_t*>(fresh), chunk}.subspan(margin);
  }
  std::uint8_t* const start = room.data();
  std::ranges::copy(code, start);
  room = room.subspan(code.size());
  return reinterpret_cast<Stub>(start);
}

class StubWriter {
public:
  StubWriter(const Decoding& decoding, const Instruction& instruction)
      : decoding_(decoding), instruction_(instruction) {
    code_.reserve(128);
    for (const ZydisDecodedOperand& operand : decoding.operands()) {
      const RegisterPlace place = place_of(operand);
      if (place.file != File::other) {
        named_[index(place.file)] |= 1U << place.number;
        written_[index(place.file)] |= is_written(operand) ? 1U << place.number : 0;
      }
    }
  }

  Stub write() {
    if (!choose_registers()) {
      return nullptr;
    }
    constexpr std::uint32_t kept_for_caller = 0b1111'0000'0010'1000;
    const std::uint32_t saved = (named_[index(File::general)] | 1U << base_ | 1U << stack_stand_in_) & kept_for_caller;
    for (std::uint32_t number = 0; number < 16; ++number) {
      stack_if(saved, 0x50, number);
    }
    emit({0x48U | base_ >> 3U, 0x89, 0xF8U | (base_ & 7U)}); // mov base, rdi
    enter_modes();
    move_registers(named_, false);
    copy_instruction();
    constexpr std::array set_if{0x92U, 0x94U, 0x98U, 0x90U, 0x9AU};
    for (const Flag flag : flags_written(decoding_)) {
      with_cell({0x0F, set_if.at(static_cast<std::size_t>(flag))}, 0, cells::of(flag));
    }
    move_registers(written_, true);
    leave_modes();
    for (std::uint32_t number = 16; number-- > 0;) {
      stack_if(saved, 0x58, number);
    }
    emit({0xC3});
    return install(code_);
  }

private:
  using Sets = std::array<std::uint32_t, 3>;
  static std::size_t index(File file) { return static_cast<std::size_t>(file); }

  /// The real stack pointer must stay as it is, for signals, so a free register takes its place.
  bool choose_registers() {
    std::uint32_t taken = named_[index(File::general)];
    const auto take = [&taken](std::span<const std::uint32_t> numbers) {
      const std::uint32_t free = *std::ranges::find_if(numbers, [taken](auto one) { return (taken >> one & 1U) == 0; });
      taken |= 1U << free;
      return free;
    };
    constexpr std::array low{7U, 6U, 1U, 2U, 0U, 3U};
    constexpr std::array high{8U, 9U, 10U, 11U};
    // The prefix that extends the base register's number stays as it is. MASKMOVDQU stores through RDI, the first.
    const auto& raw = decoding_.info.raw;
    const bool extended = decoding_.is_legacy() ? raw.rex.B != 0 : (decoding_.is_evex() ? raw.evex.B : raw.vex.B) == 0;
    base_ = extended && has_memory_operand() ? take(high) : take(low);
    stack_stand_in_ = (taken >> stack_register & 1U) != 0 ? take(low) : base_;
    return std::ranges::all_of(decoding_.operands(), [](const ZydisDecodedOperand& operand) {
      return !names_stack(operand) || operand.encoding == ZYDIS_OPERAND_ENCODING_MODRM_REG ||
             operand.encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM;
    });
  }

  static bool names_stack(const ZydisDecodedOperand& operand) {
    const RegisterPlace place = place_of(operand);
    return place.file == File::general && place.number == stack_register;
  }
  [[nodiscard]] bool has_memory_operand() const {
    return decoding_.has(ZYDIS_ATTRIB_HAS_MODRM) && decoding_.info.raw.modrm.mod != 3;
  }

  void copy_instruction() {
    const auto& raw = decoding_.info.raw;
    const bool has_modrm = decoding_.has(ZYDIS_ATTRIB_HAS_MODRM);
    const std::size_t head = has_modrm ? raw.modrm.offset : decoding_.info.length;
    for (std::size_t offset = 0; offset < head; ++offset) {
      const std::uint8_t byte = decoding_.bytes[offset];
      const bool about_memory = byte == 0x64 || byte == 0x65 || byte == 0x67 || byte == 0xF0;
      // REX counts only as the last prefix, which it must not become.
      const bool ignored = byte >> 4U == 4 && offset + 1 < raw.prefix_count;
      if (offset >= raw.prefix_count || !(about_memory || ignored)) {
        code_.push_back(byte);
      }
    }
    if (!has_modrm) {
      return;
    }
    std::uint32_t reg = raw.modrm.reg;
    std::uint32_t rm = has_memory_operand() ? base_ & 7U : raw.modrm.rm;
    for (const ZydisDecodedOperand& operand : decoding_.operands()) {
      if (names_stack(operand)) {
        (operand.encoding == ZYDIS_OPERAND_ENCODING_MODRM_REG ? reg : rm) = stack_stand_in_;
      }
    }
    emit({(has_memory_operand() ? 0U : 0xC0U) | reg << 3U | rm});
    const std::size_t tail = head + 1 + (decoding_.has(ZYDIS_ATTRIB_HAS_SIB) ? 1 : 0) + raw.disp.size / 8U;
    std::ranges::copy(decoding_.bytes.first(decoding_.info.length).subspan(tail), std::back_inserter(code_));
  }

  void enter_modes() {
    if (instruction_.uses_mxcsr) {
      with_cell({0x0F, 0xAE}, 3, cells::host_mxcsr);    // stmxcsr
      with_cell({0x0F, 0xAE}, 2, cells::mxcsr_control); // ldmxcsr
    }
    if (instruction_.uses_x87) {
      with_cell({0xD9}, 7, cells::host_x87_control); // fnstcw
      with_cell({0xDD}, 4, cells::x87);              // frstor
    }
    if (instruction_.reads_flags) {
      with_cell({0xFF}, 6, cells::packed_flags); // push
      emit({0x9D});                              // popfq
    }
  }

  void leave_modes() {
    if (instruction_.uses_mxcsr) {
      with_cell({0x0F, 0xAE}, 3, cells::resulting_mxcsr); // stmxcsr
      with_cell({0x0F, 0xAE}, 2, cells::host_mxcsr);      // ldmxcsr
    }
    if (instruction_.uses_x87) {
      with_cell({0xDD}, 6, cells::x87);              // fnsave
      with_cell({0xD9}, 5, cells::host_x87_control); // fldcw
    }
    if (!decoding_.is_legacy() && named_[index(File::vector)] != 0) {
      emit({0xC5, 0xF8, 0x77}); // vzeroupper
    }
  }

  void move_registers(const Sets& sets, bool store) {
    for (std::uint32_t number = 0; number < 32; ++number) {
      if ((sets[index(File::general)] >> number & 1U) != 0) {
        with_cell({store ? 0x89U : 0x8BU}, number == stack_register ? stack_stand_in_ : number,
                  cells::of(static_cast<Register>(number)), true);
      }
      if ((sets[index(File::vector)] >> number & 1U) != 0) {
        move_vector(number, store);
      }
      if ((sets[index(File::mask)] >> number & 1U) != 0) {
        emit({0xC4, extension_bits(number) | 1U, 0xF8, store ? 0x91U : 0x90U}); // kmovq
        address(number, cells::mask_register(number));
      }
    }
  }

  /// MOVUPS, as wide as the instruction's own encoding allows.
  void move_vector(std::uint32_t number, bool store) {
    const std::uint32_t opcode = store ? 0x11 : 0x10;
    if (decoding_.is_legacy()) {
      with_cell({0x0F, opcode}, number, cells::vector_register(number));
      return;
    }
    if (decoding_.is_evex()) {
      emit({0x62, extension_bits(number) | (~number & 0x10U) | 1U, 0x7C, 0x48, opcode});
    } else {
      emit({0xC4, extension_bits(number) | 1U, 0x7C, opcode});
    }
    address(number, cells::vector_register(number));
  }

  /// The inverted R, X and B of a VEX or EVEX prefix.
  [[nodiscard]] std::uint32_t extension_bits(std::uint32_t reg) const {
    return (~reg & 8U) << 4U | 0x40U | (~base_ & 8U) << 2U;
  }
  void with_cell(std::initializer_list<std::uint32_t> opcode, std::uint32_t reg, Cell cell, bool wide = false) {
    emit({(wide ? 0x48U : 0x40U) | (reg & 8U) >> 1U | base_ >> 3U});
    emit(opcode);
    address(reg, cell);
  }
  void address(std::uint32_t reg, Cell cell) {
    emit({0x80U | (reg & 7U) << 3U | (base_ & 7U), cell.value & 0xFFU, cell.value >> 8U, 0, 0});
  }
  void stack_if(std::uint32_t set, std::uint32_t opcode, std::uint32_t number) {
    if ((set >> number & 1U) != 0) {
      emit({0x40U | number >> 3U, opcode | (number & 7U)});
    }
  }
  void emit(std::initializer_list<std::uint32_t> bytes) {
    for (const std::uint32_t byte : bytes) {
      code_.push_back(static_cast<std::uint8_t>(byte));
    }
  }

  const Decoding& decoding_;
  const Instruction& instruction_;
  Sets named_{};
  Sets written_{};
  /// Points at the thread's cells, and so at `cells::operand`.
  std::uint32_t base_ = 0;
  std::uint32_t stack_stand_in_ = 0;
  std::vector<std::uint8_t> code_;
};

} // namespace

Stub make_stub(const Decoding& decoding, const Instruction& instruction) {
  return StubWriter{decoding, instruction}.write();
}

} // namespace aqlsim::x86

// A decoded instruction: all that the executor needs, worked out once.
#pragma once

#include <aqlsim/core/event.hpp>
#include <aqlsim/exec/x86/registers.hpp>

#include <cstddef>
#include <optional>
#include <span>

namespace aqlsim::x86 {

inline constexpr std::size_t longest_instruction = 15;

/// What moves data or control is done by the executor. Everything that computes is done by the CPU.
enum class Form : std::uint8_t {
  nothing,
  copy,
  compute,
  load_address,
  push,
  pop,
  leave,
  call,
  jump,
  jump_if,
  jump_if_no_count,
  return_,
  move_string,
  store_string,
  load_string,
  /// CMPS and SCAS, with a CMP as their stub.
  compare_strings,
  scan_string,
  move_line_directly,
  set_direction,
  zero_vectors,
  load_mxcsr,
  store_mxcsr,
  save_vectors,
  restore_vectors,
  fence,
  pause,
  system_call,
  time_stamp,
  trap,
  unsupported,
};

struct Operand {
  enum class Kind : std::uint8_t { none, cells, memory, immediate };

  Kind kind = Kind::none;
  Cell cells;
  std::uint64_t immediate = 0;
};

struct MemoryOperand {
  std::optional<Register> base;
  std::optional<Register> index;
  std::uint8_t scale = 0;
  bool relative = false;
  bool thread_local_ = false;
  bool short_address = false;
  bool read = false;
  bool written = false;
  bool aligned = false;
  /// Zero if there is no memory operand.
  std::uint32_t size = 0;
  std::uint64_t displacement = 0;
};

/// Which elements of its memory operand a vector instruction touches.
struct Masking {
  enum class Kind : std::uint8_t {
    none,
    /// One bit of a mask register for each element.
    bits,
    /// As many of the first elements as there are bits set.
    packed,
    /// The sign of each element of a vector register.
    signs,
    /// It may read any element, but only those with a bit can fault.
    faults,
  };

  Kind kind = Kind::none;
  std::uint32_t element_size = 0;
  Cell cells;
};

enum class Repeat : std::uint8_t { once, while_equal, while_unequal };

/// Runs one instruction on the registers that start at its argument.
using Stub = void (*)(std::byte*);

struct Instruction {
  Form form = Form::unsupported;
  std::uint8_t length = 0;
  /// The low bits of a conditional jump's opcode.
  std::uint8_t condition = 0;
  Repeat repeat = Repeat::once;
  bool locked = false;
  bool reads_flags = false;
  bool uses_mxcsr = false;
  bool uses_x87 = false;
  bool writes_stack_pointer = false;
  bool divides = false;
  bool divides_signed = false;
  /// BT and its like, whose bit number can reach past the operand.
  bool indexes_bits = false;
  bool serialises = false;
  /// Its stores' kind, its fence, or what it is as a locked operation: `load` if there is no event for that.
  EventKind event = EventKind::store;
  /// A locked subtraction adds the negative of its source.
  bool negates = false;
  /// The bytes that it moves, or its operands' width.
  std::uint32_t size = 0;
  Operand target;
  Operand source;
  MemoryOperand memory;
  Masking masking;
  /// Bytes of registers that become zero.
  std::vector<std::pair<Cell, std::uint32_t>> zeroed;
  Stub stub = nullptr;
  /// Of the computation alone, with `cells::operand` for its memory operand.
  std::vector<Flow> flows;
  std::optional<Sum> sum;
  const char* mnemonic = "an unknown instruction";
  std::array<std::uint8_t, longest_instruction> bytes{};
};

/// The instruction that `bytes` start with. Results are kept for the life of the process, by address, and are used
/// again while the bytes there are the same. Throws Unavailable.
const Instruction& decoded(Address address, std::span<const std::uint8_t> bytes);

} // namespace aqlsim::x86

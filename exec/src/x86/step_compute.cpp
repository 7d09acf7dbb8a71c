// Instructions that the CPU carries out, with a buffer in place of their memory operand.
#include "x86/step.hpp"

#include <bit>

namespace aqlsim::x86 {

bool Step::compute() {
  const Instruction& instruction = *instruction_;
  const MemoryOperand& operand = instruction.memory;
  if (instruction.serialises) {
    emit({.kind = EventKind::mfence});
  }
  if (operand.size == 0) {
    return run_stub();
  }
  Address at = address();
  if (instruction.indexes_bits) {
    const std::int64_t bit = sign_extended(decide(instruction.source.cells, operand.size), operand.size);
    at.value += static_cast<std::uint64_t>(bit >> std::countr_zero(8 * operand.size)) * operand.size;
  }
  if (instruction.masking.kind != Masking::Kind::none) {
    const LineMask active = active_bytes();
    const bool reads_all = instruction.masking.kind == Masking::Kind::faults;
    std::memset(memory_.at(cells::operand), 0, line_size);
    executor_.note(Flow::Kind::constant, cells::operand, line_size);
    return (active == 0 || is_aligned(at, operand.size)) &&
           (!operand.read || load_bytes(at, reads_all ? low_bytes(operand.size) : active, cells::operand, ~active)) &&
           run_stub() && (!operand.written || store_bytes(at, active, cells::operand));
  }
  if (!is_aligned(at, operand.size)) {
    return false;
  }
  if (instruction.locked && watched_bytes(at, operand.size) != 0) {
    return locked_operation(at);
  }
  if (instruction.locked && !code_->counts_coverage) {
    emit({.kind = EventKind::mfence});
  }
  return (!operand.read || load(at, operand.size, cells::operand)) && run_stub() &&
         (!operand.written || store(at, operand.size, cells::operand));
}

void Step::note_computation() {
  Trace& trace = executor_.trace;
  for (const Flow& flow : instruction_->flows) {
    trace.flows.push_back(flow);
  }
  if (trace.is_detailed && instruction_->sum) {
    for (Sum::Term& term : trace.sums.emplace_back(*instruction_->sum).terms) {
      term.value = term.size != 0 ? static_cast<std::uint64_t>(sign_extended(memory_.get(term.cells), term.size)) : 0;
    }
  }
}

bool Step::run_stub() {
  const Instruction& instruction = *instruction_;
  if (instruction.divides && division_faults()) {
    return halt(Stop::crashed, "a division by zero, or one whose result is too large");
  }
  constexpr std::uint64_t x87_exception_masks = 0x3F;
  if (instruction.uses_x87 && (decide(cells::x87, 1) & x87_exception_masks) != x87_exception_masks) {
    return halt(Stop::unsupported, "floating-point exceptions that trap");
  }
  if (instruction.reads_flags) {
    const auto bit = [this](Flag flag, unsigned position) { return peek(cells::of(flag), 1) << position; };
    memory_.set(cells::packed_flags, bit(Flag::carry, 0) | bit(Flag::parity, 2) | bit(Flag::zero, 6) |
                                         bit(Flag::sign, 7) | bit(Flag::overflow, 11));
  }
  note_computation();
  if (instruction.indexes_bits) {
    // The address has taken up the rest of the bit's number.
    const std::uint64_t bit = memory_.get(instruction.source.cells);
    memory_.set(instruction.source.cells, bit % (std::uint64_t{8} * instruction.memory.size));
    instruction.stub(memory_.at({}));
    memory_.set(instruction.source.cells, bit);
  } else {
    instruction.stub(memory_.at({}));
  }
  if (instruction.uses_mxcsr) {
    *memory_.at(cells::mxcsr_status) |= *memory_.at(cells::resulting_mxcsr) & std::byte{0x3F};
  }
  if (instruction.uses_x87) {
    // These say where the stub and its operand were.
    std::memset(memory_.at(cells::x87 + 12), 0, 16);
  }
  zero_rest();
  return true;
}

bool Step::division_faults() {
  __extension__ using Wide = unsigned __int128;
  const std::uint32_t size = instruction_->size;
  const std::uint32_t bits = 8 * size;
  const Cell rax = cells::of(Register::rax);
  Wide divisor = decide(instruction_->target.cells, size);
  Wide dividend = Wide{decide(size == 1 ? rax + 1 : cells::of(Register::rdx), size)} << bits | decide(rax, size);
  Wide largest = (Wide{1} << bits) - 1;
  if (instruction_->divides_signed) {
    const auto strip_sign = [](Wide& value, std::uint32_t width) {
      const bool negative = (value >> (width - 1) & 1U) != 0;
      value = negative ? -value & ~Wide{0} >> (128 - width) : value;
      return negative;
    };
    const bool negative = strip_sign(divisor, bits) != strip_sign(dividend, 2 * bits);
    largest = largest / 2 + (negative ? 1 : 0);
  }
  return divisor == 0 || dividend / divisor > largest;
}

bool Step::locked_operation(Address address) {
  const Instruction& instruction = *instruction_;
  const std::uint32_t size = instruction.memory.size;
  if (address.value % 8 + size > 8 || watched_bytes(address, size) != low_bytes(size)) {
    return halt(Stop::unsupported, "a locked operation on shared memory that crosses an aligned 8 bytes");
  }
  Event event{.kind = instruction.event, .width = static_cast<std::uint8_t>(size), .address = address};
  if (event.kind != EventKind::load) {
    const Operand& source = instruction.source;
    const std::uint64_t value = source.kind == Operand::Kind::immediate ? source.immediate : decide(source.cells, size);
    event.value = (instruction.negates ? -value : value) & width_mask(event.width);
  }
  if (event.kind == EventKind::compare_exchange) {
    event.condition = equal_to(static_cast<std::int64_t>(decide(cells::of(Register::rax), size)));
  }
  const std::optional<Cell> old = ask(event);
  if (!old) {
    return false;
  }
  // Any other operation is a load, and then a compare-exchange with the result until that succeeds.
  for (const bool retries = event.kind == EventKind::load; retries;) {
    constexpr std::size_t general_state = 3 * std::size_t{line_size};
    std::array<std::byte, general_state> before{};
    std::memcpy(before.data(), memory_.at(cells::of(Register::rax)), before.size());
    const std::size_t flows = executor_.trace.flows.size();
    const std::size_t sums = executor_.trace.sums.size();
    move(cells::operand, *old, size);
    run_stub();
    std::memcpy(memory_.at(cells::of(Register::rax)), before.data(), before.size());
    executor_.trace.flows.resize(flows);
    executor_.trace.sums.resize(sums);
    for (const Flow& flow : instruction.flows) {
      if (is_input(flow.kind) && flow.cells != cells::operand) {
        executor_.note(Flow::Kind::decide, flow.cells, flow.size);
      }
    }
    const std::uint64_t expected = decide(*old, size);
    event.kind = EventKind::compare_exchange;
    event.value = peek(cells::operand, size);
    event.condition = equal_to(static_cast<std::int64_t>(expected));
    const std::optional<Cell> found = ask(event);
    if (!found) {
      return false;
    }
    if (decide(*found, size) == expected) {
      break;
    }
    move(*old, *found, 8);
    put(*found, 0);
    put(cells::answer_count, answers_used_ = 1, 1);
  }
  move(cells::operand, *old, size);
  return run_stub();
}

LineMask Step::active_bytes() {
  const Masking& masking = instruction_->masking;
  const std::uint32_t size = instruction_->memory.size;
  const std::uint32_t elements = size / masking.element_size;
  const bool by_sign = masking.kind == Masking::Kind::signs;
  const std::uint64_t bits = by_sign ? 0 : decide(masking.cells);
  LineMask active = 0;
  for (std::uint32_t index = 0; index < elements; ++index) {
    const std::uint32_t offset = index * masking.element_size;
    if (by_sign ? decide(masking.cells + (offset + masking.element_size - 1), 1) >= 0x80 : (bits >> index & 1U) != 0) {
      active |= low_bytes(masking.element_size) << offset;
    }
  }
  return masking.kind == Masking::Kind::packed ? low_bytes(static_cast<std::uint32_t>(std::popcount(active))) : active;
}

} // namespace aqlsim::x86

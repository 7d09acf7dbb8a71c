// Instructions that move data or control.
#include "x86/step.hpp"

#include <fmt/core.h>

namespace aqlsim::x86 {

bool Step::perform(const Executor::Code& code) {
  code_ = &code;
  instruction_ = code.instruction;
  has_stored_ = false;
  next = code.address + Bytes{instruction_->length};
  if (!perform_form()) {
    return false;
  }
  if (answers_used_ != 0) {
    forget_answers();
  }
  if (instruction_->writes_stack_pointer) {
    decide(cells::of(Register::rsp));
  }
  return executor_.diverted.empty();
}

bool Step::perform_form() {
  const auto stop_after = [this](Stop why) {
    zero_rest();
    stop = why;
    return false;
  };
  switch (instruction_->form) {
  case Form::nothing: return true;
  case Form::copy: return copy();
  case Form::compute: return compute();
  case Form::load_address: return load_address();
  case Form::push: return push(instruction_->target);
  case Form::pop: return pop(instruction_->target);
  case Form::leave:
    put(cells::of(Register::rsp), decide(cells::of(Register::rbp)));
    return pop({Operand::Kind::cells, cells::of(Register::rbp)});
  case Form::call:
  case Form::jump:
  case Form::jump_if:
  case Form::jump_if_no_count:
  case Form::return_: return branch();
  case Form::move_string:
  case Form::store_string:
  case Form::load_string:
  case Form::compare_strings:
  case Form::scan_string: return string();
  case Form::move_line_directly: return move_line_directly();
  case Form::set_direction: put(cells::of(Flag::direction), instruction_->condition, 1); return true;
  case Form::zero_vectors: zero_rest(); return true;
  case Form::load_mxcsr:
  case Form::store_mxcsr: return move_mxcsr();
  case Form::save_vectors: return move_vectors(true);
  case Form::restore_vectors: return move_vectors(false);
  case Form::fence: emit({.kind = instruction_->event}); return true;
  case Form::pause: return stop_after(Stop::pause);
  case Form::system_call: return stop_after(Stop::system_call);
  case Form::time_stamp: return stop_after(Stop::time_stamp);
  case Form::trap: return halt(Stop::crashed, fmt::format("a trap ({})", instruction_->mnemonic));
  case Form::unsupported: break;
  }
  return halt(Stop::unsupported, instruction_->mnemonic);
}

void Step::zero_rest() {
  for (const auto& [first, size] : instruction_->zeroed) {
    std::memset(memory_.at(first), 0, size);
    executor_.note(Flow::Kind::constant, first, size);
  }
}

bool Step::copy() {
  const Instruction& instruction = *instruction_;
  const bool stores = instruction.target.kind == Operand::Kind::memory;
  const std::uint32_t size = instruction.size;
  if (instruction.source.kind == Operand::Kind::immediate) {
    put(instruction.target.cells, instruction.source.immediate, size);
  }
  if (stores || instruction.source.kind == Operand::Kind::memory) {
    const Address at = address();
    const Cell from = instruction.source.kind == Operand::Kind::immediate ? cells::operand : instruction.source.cells;
    if (!is_aligned(at, size) || !(stores ? store(at, size, from) : load(at, size, instruction.target.cells))) {
      return false;
    }
  } else if (instruction.source.kind == Operand::Kind::cells) {
    move(instruction.target.cells, instruction.source.cells, size);
  }
  zero_rest();
  return true;
}

bool Step::load_address() {
  // Unlike a real address, this one decides nothing.
  const std::size_t flows = executor_.trace.flows.size();
  const std::uint64_t value = address().value & width_mask(static_cast<std::uint8_t>(instruction_->size));
  executor_.trace.flows.resize(flows);
  note_computation();
  std::memcpy(memory_.at(instruction_->target.cells), &value, instruction_->size == 2 ? 2 : 8);
  return true;
}

bool Step::push(const Operand& source) {
  if (source.kind == Operand::Kind::immediate) {
    put(cells::operand, source.immediate);
  } else if (source.kind == Operand::Kind::memory && !load(address(), 8, cells::operand)) {
    return false;
  }
  if (!store(Address{executor_.stack_pointer().value - 8}, 8, source.cells)) {
    return false;
  }
  move_stack(-8);
  return true;
}

bool Step::pop(const Operand& target) {
  if (!load(executor_.stack_pointer(), 8, target.cells)) {
    return false;
  }
  if (target.cells == cells::of(Register::rsp)) {
    decide(target.cells);
    return true;
  }
  move_stack(8);
  return target.kind != Operand::Kind::memory || store(address(), 8, cells::operand);
}

bool Step::branch() {
  const Operand& target = instruction_->target;
  const Form form = instruction_->form;
  if (form == Form::jump_if ? !condition_holds()
                            : form == Form::jump_if_no_count && decide(cells::of(Register::rcx)) != 0) {
    return true;
  }
  if (form == Form::return_ ? !pop({Operand::Kind::cells, cells::operand})
                            : target.kind == Operand::Kind::memory && !load(address(), 8, cells::operand)) {
    return false;
  }
  const Address to = form == Form::return_                     ? Address{decide(cells::operand)}
                     : target.kind == Operand::Kind::immediate ? next + Bytes{target.immediate}
                                                               : Address{decide(target.cells)};
  executor_.leave_calls();
  if (form == Form::call) {
    executor_.enter_call(code_->address);
    if (!push({.kind = Operand::Kind::immediate, .immediate = next.value})) {
      return false;
    }
  }
  next = to;
  return true;
}

bool Step::condition_holds() {
  Trace& trace = executor_.trace;
  const std::uint32_t number = trace.is_detailed ? ++trace.conditional_jumps : 0;
  const auto is_set = [&](Flag flag) {
    executor_.note(Flow::Kind::decide, cells::of(flag), 1, Cell{number});
    return peek(cells::of(flag), 1);
  };
  std::uint64_t holds = 0;
  switch (instruction_->condition / 2) {
  case 0: holds = is_set(Flag::overflow); break;
  case 1: holds = is_set(Flag::carry); break;
  case 2: holds = is_set(Flag::zero); break;
  case 3: holds = is_set(Flag::carry) | is_set(Flag::zero); break;
  case 4: holds = is_set(Flag::sign); break;
  case 5: holds = is_set(Flag::parity); break;
  case 6: holds = is_set(Flag::sign) ^ is_set(Flag::overflow); break;
  default: holds = is_set(Flag::zero) | (is_set(Flag::sign) ^ is_set(Flag::overflow)); break;
  }
  const bool inverted = number != 0 && std::ranges::count(executor_.inverted_jumps, number) != 0;
  return (holds != instruction_->condition % 2U) != inverted;
}

bool Step::move_mxcsr() {
  constexpr std::uint64_t status_bits = 0x3F;
  constexpr std::uint64_t exception_masks = 0x1F80;
  if (instruction_->form == Form::store_mxcsr) {
    put(cells::operand, decide(cells::mxcsr_control, 4) | decide(cells::mxcsr_status, 1), 4);
    return store(address(), 4, cells::operand);
  }
  if (!load(address(), 4, cells::operand)) {
    return false;
  }
  const std::uint64_t value = decide(cells::operand, 4);
  if ((value & exception_masks) != exception_masks || value > UINT16_MAX) {
    return halt(Stop::unsupported, "floating-point exceptions that trap");
  }
  put(cells::mxcsr_control, value & ~status_bits, 4);
  put(cells::mxcsr_status, value & status_bits, 1);
  return true;
}

// The loader saves the vector registers while it binds a symbol, and never looks at them. So any layout will do that
// stays clear of the area's header and is no larger than the CPU's.
bool Step::move_vectors(bool saves) {
  if (!code_->in_loader) {
    return halt(Stop::unsupported, instruction_->mnemonic);
  }
  const Address area = address();
  const std::uint32_t size = instruction_->size;
  Address at = area + Bytes{160};
  const auto transfer = [&](Cell first, std::uint32_t bytes) {
    const Address here = std::exchange(at, at + Bytes{bytes});
    return bytes == 0 || (saves ? store(here, bytes, first) : load(here, bytes, first));
  };
  bool going = true;
  for (std::uint32_t number = 0; number < 16; ++number) {
    going = going && transfer(cells::vector_register(number), 16);
  }
  at = area + Bytes{576};
  for (std::uint32_t number = 0; number < (size == line_size ? 32 : 16); ++number) {
    const std::uint32_t done = number < 16 ? 16 : 0;
    going = going && transfer(cells::vector_register(number) + done, size - done);
  }
  return going && transfer(cells::mask_register(0), size == line_size ? line_size : 0);
}

bool Step::move_line_directly() {
  const Address to{decide(instruction_->target.cells)};
  if (to.value % line_size != 0) {
    return fault("a misaligned MOVDIR64B to", to);
  }
  return load(address(), line_size, cells::operand) && store(to, line_size, cells::operand);
}

} // namespace aqlsim::x86

// String instructions. As on the CPU, a repeated one can be interrupted between two elements.
#include "x86/step.hpp"

#include <algorithm>

namespace aqlsim::x86 {

bool Step::string() {
  constexpr Cell rcx = cells::of(Register::rcx);
  constexpr Cell rsi = cells::of(Register::rsi);
  constexpr Cell rdi = cells::of(Register::rdi);
  constexpr std::uint32_t longest_turn = 4096;
  const Form form = instruction_->form;
  const bool has_source = form == Form::move_string || form == Form::load_string || form == Form::compare_strings;
  const bool has_target = form != Form::load_string;
  const bool compares = form == Form::compare_strings || form == Form::scan_string;
  const bool repeats = instruction_->repeat != Repeat::once;
  const bool backwards = decide(cells::of(Flag::direction), 1) != 0;
  const std::uint32_t element = instruction_->size;
  for (std::uint32_t turn = 0; turn < longest_turn; ++turn, ++executor_.executed.value) {
    const std::uint64_t left = repeats ? decide(rcx) : 1;
    if (left == 0) {
      return true;
    }
    const Address source{has_source ? decide(rsi) : 0};
    const Address target{has_target ? decide(rdi) : 0};
    // Up to the end of the target's line at once, unless that would read what it writes.
    const bool in_bulk = has_target && !compares && !backwards && (!has_source || (target - source).value >= line_size);
    const std::uint64_t room = (line_size - target.value % line_size) / element;
    const auto count = static_cast<std::uint32_t>(in_bulk ? std::clamp<std::uint64_t>(room, 1, left) : 1);
    const std::uint32_t size = count * element;
    if (!string_element(source, target, size)) {
      return false;
    }
    if (answers_used_ != 0) {
      forget_answers();
    }
    const Bytes advance{backwards ? -std::uint64_t{size} : size};
    if (has_source) {
      put(rsi, (source + advance).value);
    }
    if (has_target) {
      put(rdi, (target + advance).value);
    }
    if (!repeats) {
      return true;
    }
    put(rcx, left - count);
    if (compares && (decide(cells::of(Flag::zero), 1) != 0) != (instruction_->repeat == Repeat::while_equal)) {
      return true;
    }
  }
  next = code_->address;
  return true;
}

bool Step::string_element(Address source, Address target, std::uint32_t size) {
  constexpr Cell rax = cells::of(Register::rax);
  constexpr Cell first = cells::operand + 8;
  constexpr Cell kept = cells::operand + 16;
  switch (instruction_->form) {
  case Form::move_string: return load(source, size, cells::operand) && store(target, size, cells::operand);
  case Form::store_string:
    move(cells::operand, rax, instruction_->size);
    for (std::uint32_t filled = instruction_->size; filled < size; filled *= 2) {
      move(cells::operand + filled, cells::operand, filled);
    }
    return store(target, size, cells::operand);
  case Form::load_string:
    if (!load(source, size, rax)) {
      return false;
    }
    if (size == 4) {
      put(rax + 4, 0, 4);
    }
    return true;
  case Form::scan_string: return load(target, size, cells::operand) && run_stub();
  default: break;
  }
  if (!load(source, size, first) || !load(target, size, cells::operand)) {
    return false;
  }
  move(kept, rax, size);
  move(rax, first, size);
  run_stub();
  move(rax, kept, size);
  return true;
}

} // namespace aqlsim::x86

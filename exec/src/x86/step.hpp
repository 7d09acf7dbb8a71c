// Carries out instructions for an executor.
#pragma once

#include "x86/instruction.hpp"

#include <aqlsim/exec/x86/executor.hpp>

namespace aqlsim::x86 {

/// An instruction changes nothing until all its loads have their values, so one that stops for a value starts again.
/// Each function that returns a bool returns false once the thread has stopped.
class Step {
public:
  explicit Step(Executor& executor) : executor_(executor), memory_(executor.memory) {}

  bool perform(const Executor::Code& code);

  /// Where to go on.
  Address next;
  Stop stop = Stop::out_of_instructions;

private:
  // step.cpp
  bool perform_form();
  bool copy();
  bool load_address();
  bool push(const Operand& source);
  bool pop(const Operand& target);
  bool branch();
  bool condition_holds();
  bool move_mxcsr();
  bool move_vectors(bool saves);
  bool move_line_directly();

  // step_compute.cpp
  bool compute();
  bool run_stub();
  void note_computation();
  bool division_faults();
  bool locked_operation(Address address);
  LineMask active_bytes();

  // step_string.cpp
  bool string();
  bool string_element(Address source, Address target, std::uint32_t size);

  // step_access.cpp
  Address address();
  bool load(Address from, std::uint32_t size, Cell to);
  bool load_bytes(Address from, LineMask bytes, Cell to, LineMask may_be_missing = 0);
  bool store(Address to, std::uint32_t size, Cell from);
  bool store_bytes(Address to, LineMask bytes, Cell from);
  LineMask watched_bytes(Address address, std::uint32_t size);
  std::optional<Cell> ask(const Event& event);
  void emit(const Event& event);
  void forget_answers();
  bool is_aligned(Address address, std::uint32_t size);
  bool fault(const char* access, Address address);
  bool halt(Stop why, std::string reason = {});

  void move(Cell to, Cell from, std::uint32_t size) {
    std::byte* const target = memory_.at(to);
    const std::byte* const source = memory_.at(from);
    // The commonest size needs no call.
    size == 8 ? std::memmove(target, source, 8) : std::memmove(target, source, size);
    executor_.note(Flow::Kind::copy, to, size, from);
  }
  void put(Cell to, std::uint64_t value, std::uint32_t size = 8) {
    size == 8 ? std::memcpy(memory_.at(to), &value, 8) : std::memcpy(memory_.at(to), &value, size);
    executor_.note(Flow::Kind::constant, to, size);
  }
  std::uint64_t peek(Cell from, std::uint32_t size) {
    return memory_.get(from) & width_mask(static_cast<std::uint8_t>(size));
  }
  std::uint64_t decide(Cell from, std::uint32_t size = 8) {
    executor_.note(Flow::Kind::decide, from, size);
    return peek(from, size);
  }
  /// The stack pointer is decided whenever an instruction gives it a value, and so need not be when it is used.
  void move_stack(std::int64_t by) {
    memory_.set(cells::of(Register::rsp), executor_.stack_pointer().value + static_cast<std::uint64_t>(by));
  }
  void zero_rest();

  Executor& executor_;
  Memory& memory_;
  const Executor::Code* code_ = nullptr;
  const Instruction* instruction_ = nullptr;
  std::uint32_t answers_used_ = 0;
  bool has_stored_ = false;
};

} // namespace aqlsim::x86

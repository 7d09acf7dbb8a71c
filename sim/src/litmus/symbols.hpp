// What the names in a litmus test stand for while it is being read.
#pragma once

#include "program.hpp"
#include "tokens.hpp"

namespace aqlsim::litmus {

enum class Syntax : std::uint8_t {
  /// X86_64: `movl $1,(x)`.
  att,
  /// X86: `MOV [x],$1`.
  intel,
};

struct RegisterName {
  /// In herd7's order.
  std::uint32_t index = 0;
  std::uint8_t width = 0;
};
inline constexpr std::size_t register_count = 16;

std::optional<RegisterName> find_register(std::string_view name);

/// As a final state shows it.
std::string_view register_text(RegisterName name, Syntax syntax);

struct RegisterState {
  ValueType type;
  Value value;
};
using Registers = std::array<RegisterState, register_count>;

struct Reading {
  Tokens tokens;
  Syntax syntax = Syntax::att;
  Program program;
  /// Of each thread.
  std::vector<Registers> registers;

  /// Adds it if it is new.
  BufferId variable(std::string_view name);
  [[nodiscard]] std::optional<BufferId> find_variable(std::string_view name) const;
  RegisterName take_register();
  /// A number, or a variable's name for its address.
  std::uint64_t take_constant();
};

/// Reads one instruction, and adds its operations to the thread.
void read_instruction(Reading& reading, ThreadId thread);

/// Whether the threads' code ends here.
bool at_condition(const Tokens& tokens);

/// Reads `locations`, `filter` and the condition.
void read_condition(Reading& reading);

/// The number in "0" or "P0"; empty for any other word.
std::optional<ThreadId> thread_named(std::string_view word);

} // namespace aqlsim::litmus

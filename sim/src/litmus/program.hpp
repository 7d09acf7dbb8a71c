// A litmus test after reading. Registers are gone: each value names the operation that made it, so operations can
// be reordered without renaming.
#pragma once

#include <aqlsim/sim/litmus.hpp>

#include <span>
#include <variant>

namespace aqlsim::litmus {

/// An operation's position in its thread's program order.
using OperationId = Strong<struct OperationIdTag, std::uint32_t>;

/// A constant, plus the result of an operation if there is one.
struct Value {
  std::uint64_t constant = 0;
  std::optional<OperationId> source;

  [[nodiscard]] std::uint64_t in(std::span<const std::uint64_t> results) const {
    return constant + (source ? results[source->value] : 0);
  }
};

enum class Arithmetic : std::uint8_t {
  add,
  subtract,
  bit_and,
  bit_or,
  bit_xor,
  /// `left`, with its low bytes replaced by those of `right`.
  merge,
};

struct Operation {
  std::variant<EventKind, Arithmetic> kind;
  std::uint8_t width = 0;
  /// For an access: its address, and what it writes.
  Value left;
  Value right;
};

std::uint64_t calculate(Arithmetic kind, std::uint8_t width, std::uint64_t left, std::uint64_t right);

struct ValueType {
  /// Zero if the test declares none.
  std::uint8_t width = 0;
  bool is_signed = true;

  /// The bits as a 64-bit number. An undeclared value is an int if it fits one.
  [[nodiscard]] std::uint64_t widen(std::uint64_t bits) const;
};

/// Each has a buffer of its own.
struct Variable {
  std::string name;
  ValueType type;
  MemoryType memory = MemoryType::write_back;
  std::uint64_t initial = 0;
};
inline constexpr Bytes variable_size{8};

/// Where the simulator will put it.
Address address_of(BufferId variable);

/// A register or a variable whose final value the test asks about.
struct Location {
  /// "1:rax" or "[x]".
  std::string name;
  ValueType type;
  /// Empty for a variable.
  std::optional<ThreadId> thread;
  /// The register's place in herd7's order, or the variable's.
  std::uint32_t index = 0;
  /// A register's last value.
  Value value;
  /// One that only a filter names is left out of the states.
  bool shown = false;
};

/// A proposition is a list of these in postfix order.
struct Term {
  enum class Kind : std::uint8_t { truth, equals, negation, conjunction, disjunction };
  Kind kind = Kind::truth;
  /// For `equals`: a position in `Program::locations`, and a widened value.
  std::size_t location = 0;
  std::uint64_t value = 0;
};
using Proposition = std::vector<Term>;

struct Program {
  std::string name;
  std::vector<Variable> variables;
  std::vector<std::vector<Operation>> threads;
  std::vector<Location> locations;
  Quantifier quantifier = Quantifier::exists;
  Proposition proposition;
  Proposition filter{Term{}};

  /// The variable whose bytes hold this address, or null.
  [[nodiscard]] const Variable* variable_at(Address address) const;
};

/// Throws InputError, naming the line.
Program read_program(std::string_view text);

} // namespace aqlsim::litmus

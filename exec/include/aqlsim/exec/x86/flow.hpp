// How values moved while a thread ran. Analyses read this, and need to know nothing about x86.
#pragma once

#include <aqlsim/core/types.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

namespace aqlsim::x86 {

/// One byte of a thread's state. The registers come first, and then lines of memory in the order of their first use.
using Cell = Strong<struct CellTag, std::uint32_t>;
using LineId = Strong<struct LineIdTag, std::uint32_t>;
/// One bit for each byte of a line.
using LineMask = std::uint64_t;

inline constexpr std::uint32_t line_size = 64;

constexpr Cell operator+(Cell cell, std::uint32_t bytes) { return Cell{cell.value + bytes}; }
constexpr LineId line_of(Cell cell) { return LineId{cell.value / line_size}; }
constexpr Cell first_cell(LineId line) { return Cell{line.value * line_size}; }
constexpr LineMask low_bytes(std::uint32_t count) {
  return count >= line_size ? ~LineMask{0} : (LineMask{1} << count) - 1;
}
constexpr LineMask mask_of(Cell first, std::uint32_t size) { return low_bytes(size) << first.value % line_size; }

/// Calls `visit(offset, size)` for each run of `bytes` that lies within one aligned `unit` from `start`, while it
/// returns true.
template <class Visit> bool for_each_run(Address start, LineMask bytes, std::uint32_t unit, Visit visit) {
  while (bytes != 0) {
    const auto offset = static_cast<std::uint32_t>(std::countr_zero(bytes));
    const auto room = static_cast<std::uint32_t>(unit - (start.value + offset) % unit);
    const std::uint32_t size = std::min(static_cast<std::uint32_t>(std::countr_one(bytes >> offset)), room);
    if (!visit(offset, size)) {
      return false;
    }
    bytes &= ~(low_bytes(size) << offset);
  }
  return true;
}

constexpr std::int64_t sign_extended(std::uint64_t value, std::uint32_t size) {
  const std::uint32_t spare = 64 - 8 * size;
  return static_cast<std::int64_t>(value << spare) >> spare;
}

/// A step of a trace. Its cells lie within one line.
struct Flow {
  enum class Kind : std::uint16_t {
    /// From `source`, byte for byte.
    copy,
    /// The cells get a value that depends on no cell.
    constant,
    /// The cells choose a jump, an address or an event. In a detailed trace, `source` numbers a conditional jump.
    decide,
    /// These two start a computation, whose inputs and then outputs follow. A sum is also in `Trace::sums`.
    compute,
    sum,
    input,
    /// An input of a sum. Each of its bytes bears only on the flags, and on the result from that byte upwards.
    addend,
    output,
    /// An output that also keeps something of its old value.
    update,
  };

  Kind kind{};
  std::uint16_t size = 0;
  Cell cells;
  Cell source;

  friend bool operator==(const Flow&, const Flow&) = default;
};

constexpr bool is_input(Flow::Kind kind) { return kind == Flow::Kind::input || kind == Flow::Kind::addend; }
constexpr bool is_write(Flow::Kind kind) { return kind < Flow::Kind::decide || kind >= Flow::Kind::output; }

/// A computation whose result is a constant plus multiples of its inputs, and whose flags depend only on the signs of
/// all of these.
struct Sum {
  struct Term {
    Cell cells;
    /// Zero if there is no such term.
    std::uint8_t size = 0;
    std::int8_t factor = 1;
    std::uint64_t value = 0;
  };

  std::array<Term, 2> terms;
  std::uint64_t constant = 0;
  std::uint8_t size = 0;
  /// Zero for a comparison, which keeps only the flags.
  std::uint8_t size_kept = 0;
  Cell result;
  /// The one flag that depends on more than signs.
  Cell parity;
};

struct Trace {
  std::vector<Flow> flows;
  bool is_detailed = false;
  /// These two only if it is detailed.
  std::vector<Sum> sums;
  std::uint32_t conditional_jumps = 0;
};

} // namespace aqlsim::x86

#pragma once

#include <aqlsim/core/names.hpp>

#include <cstdint>

namespace aqlsim {

/// Numbered as in a barrier-value packet. Comparisons are signed.
enum class Comparison : std::uint8_t { equal, not_equal, less, at_least };
constexpr auto names_of(Comparison) { return name_list("equal", "not-equal", "less", "at-least"); }

/// What a wait, in a thread or in a barrier packet, asks of a value.
struct Condition {
  Comparison comparison = Comparison::equal;
  std::int64_t operand = 0;
  std::uint64_t mask = ~std::uint64_t{0};

  [[nodiscard]] constexpr bool holds(std::uint64_t value) const {
    const auto masked = static_cast<std::int64_t>(value & mask);
    switch (comparison) {
    case Comparison::equal: return masked == operand;
    case Comparison::not_equal: return masked != operand;
    case Comparison::less: return masked < operand;
    case Comparison::at_least: return masked >= operand;
    }
    return false;
  }
  friend constexpr bool operator==(const Condition&, const Condition&) = default;
};

constexpr Condition equal_to(std::int64_t operand) { return {Comparison::equal, operand}; }
constexpr Condition not_equal_to(std::int64_t operand) { return {Comparison::not_equal, operand}; }
constexpr Condition less_than(std::int64_t operand) { return {Comparison::less, operand}; }
constexpr Condition at_least(std::int64_t operand) { return {Comparison::at_least, operand}; }

} // namespace aqlsim

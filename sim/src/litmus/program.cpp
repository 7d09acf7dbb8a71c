#include "program.hpp"

namespace aqlsim::litmus {

std::uint64_t calculate(Arithmetic kind, std::uint8_t width, std::uint64_t left, std::uint64_t right) {
  const std::uint64_t mask = width_mask(width);
  switch (kind) {
  case Arithmetic::add: return (left + right) & mask;
  case Arithmetic::subtract: return (left - right) & mask;
  case Arithmetic::bit_and: return left & right & mask;
  case Arithmetic::bit_or: return (left | right) & mask;
  case Arithmetic::bit_xor: return (left ^ right) & mask;
  case Arithmetic::merge: break;
  }
  return (left & ~mask) | (right & mask);
}

std::uint64_t ValueType::widen(std::uint64_t bits) const {
  const std::uint64_t mask = width_mask(width != 0 ? width : bits >> 32U == 0 ? 4 : 8);
  const bool negative = is_signed && (bits & mask) > mask / 2;
  return negative ? bits | ~mask : bits & mask;
}

const Variable* Program::variable_at(Address address) const {
  const Place place = place_of(address);
  const bool inside = place.space == Space::buffer && place.index < variables.size() && place.offset < variable_size;
  return inside ? &variables[place.index] : nullptr;
}

} // namespace aqlsim::litmus

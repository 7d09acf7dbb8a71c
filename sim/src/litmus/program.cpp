#include "program.hpp"

#include <aqlsim/core/region_map.hpp>

namespace aqlsim::litmus {
namespace {

/// A test names addresses before all of its variables are known. Later ones move no earlier one, so the layout with
/// the most variables serves every test.
struct AllVariables {
  Layout layout{.buffers = std::vector(limits::litmus_variables, BufferSpec{.size = variable_size})};
  Bindings bindings = model_bindings(layout);
  RegionMap regions{layout, bindings};
};

const AllVariables& all_variables() {
  static const AllVariables variables;
  return variables;
}

} // namespace

Address address_of(BufferId variable) { return all_variables().bindings.buffers.at(variable.value); }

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
  const Region* region = all_variables().regions.find(address, RegionKind::buffer);
  return region != nullptr && region->object < variables.size() ? &variables[region->object] : nullptr;
}

} // namespace aqlsim::litmus

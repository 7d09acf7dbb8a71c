// Changes a scenario by standing between its bodies and the simulator.
#pragma once

#include "advice/coverage.hpp"

namespace aqlsim::fencing {

/// `coverage`, if not null, is told what the unchanged code does, and must outlive the result.
Scenario rewritten(const Scenario& scenario, std::span<const FenceChange> changes, Coverage* coverage);

constexpr Scope scope_of(FenceScope scope) {
  return scope == FenceScope::system ? Scope::system : scope == FenceScope::agent ? Scope::agent : Scope::single_thread;
}

/// Whether a change to this instruction is limited to its visits from one access.
constexpr bool is_told_by_predecessor(const Instruction& instruction) {
  return instruction.site.line == 0 && is_fence(instruction.kind);
}

} // namespace aqlsim::fencing

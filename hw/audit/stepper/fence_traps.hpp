// Breakpoints on the fences that submissions were seen to use. A submission that is not stepped then still shows
// whether it has skipped one.
#pragma once

#include <aqlsim/core/event.hpp>

#include <map>
#include <memory_resource>
#include <optional>

namespace aqlsim::stepper {

struct Fence {
  EventKind kind{};
  /// Of the instruction.
  Address end;
};

class FenceTraps {
public:
  void plant(Address code, Fence fence);
  /// The fence that a breakpoint at `code` stands for.
  [[nodiscard]] std::optional<Fence> at(Address code) const;

private:
  std::pmr::map<Address, Fence> planted_;
};

} // namespace aqlsim::stepper

// Breakpoints on the fences that submissions were seen to use. A submission that is not stepped then still shows
// whether it has skipped one.
#pragma once

#include <aqlsim/core/event.hpp>

#include <map>
#include <memory_resource>
#include <optional>

namespace aqlsim::stepper {

class FenceTraps {
public:
  /// Of an SFENCE or MFENCE without prefixes.
  static constexpr Bytes fence_size{3};

  void plant(Address code, EventKind fence);
  /// The fence that a breakpoint at `code` stands for.
  [[nodiscard]] std::optional<EventKind> at(Address code) const;

private:
  std::pmr::map<Address, EventKind> planted_;
};

} // namespace aqlsim::stepper

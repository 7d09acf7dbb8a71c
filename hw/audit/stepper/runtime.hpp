// Questions to the HSA runtime. They take its locks, so they are never asked under ours.
#pragma once

#include <aqlsim/core/types.hpp>

namespace aqlsim::stepper {

/// Finds the runtime's functions in the library that holds `code`, or in any if it is null.
void find_runtime(const void* code);

struct MemoryPlacement {
  bool on_device = false;
  bool mapped_for_host = true;
};

/// Host memory if there is no runtime.
MemoryPlacement placement_of(const void* pointer);

} // namespace aqlsim::stepper

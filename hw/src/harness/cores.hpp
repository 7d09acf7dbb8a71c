#pragma once

#include <aqlsim/core/types.hpp>

#include <vector>

namespace aqlsim {

/// A logical CPU, as the kernel numbers them.
using Core = Strong<struct CoreTag, unsigned>;

/// The CPUs that this process may use. Hyperthreads come after all distinct cores, since they share store buffers.
std::vector<Core> usable_cores();

void pin_this_thread(Core core);

} // namespace aqlsim

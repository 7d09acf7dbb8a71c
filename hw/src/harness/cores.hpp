#pragma once

#include <aqlsim/core/types.hpp>

#include <sched.h>
#include <string>
#include <vector>

namespace aqlsim {

/// A logical CPU, as the kernel numbers them.
using Core = Strong<struct CoreTag, unsigned>;

/// The CPUs that this process may use. Hyperthreads come after all distinct cores, since they share store buffers.
std::vector<Core> usable_cores();

/// Its brand, with the family and model, since a virtual machine's brand may say little.
std::string cpu_description();

/// Keeps the calling thread on one CPU for as long as it lives.
class Pinned {
public:
  explicit Pinned(Core core);
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
  ~Pinned();

private:
  cpu_set_t before_;
};

} // namespace aqlsim

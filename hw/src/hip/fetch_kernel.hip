#include "hip/gpu_bus.hpp"
#include "soft_processor/fetch_unit.hpp"

/// One work-item in each workgroup, and one workgroup for each mailbox.
extern "C" __attribute__((global)) void aqlsim_fetch(std::uint64_t mailboxes) {
  using namespace aqlsim;
  FetchUnit<GpuBus> unit{Address{mailboxes + GpuBus::workgroup() * sizeof(Mailbox)}};
  while (unit.step()) {
  }
}

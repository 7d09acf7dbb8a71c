#include "fence_traps.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace aqlsim::stepper {
namespace {

constexpr std::uint8_t breakpoint = 0xCC;

} // namespace

void FenceTraps::plant(Address code, Fence fence) {
  if (!planted_.try_emplace(code, fence).second) {
    return;
  }
  // This way the page is never writable. If it fails, the fence is seen only in stepped submissions.
  if (const int memory = open("/proc/self/mem", O_WRONLY | O_CLOEXEC); memory >= 0) {
    [[maybe_unused]] const auto written = pwrite(memory, &breakpoint, 1, static_cast<off_t>(code.value));
    close(memory);
  }
}

std::optional<Fence> FenceTraps::at(Address code) const {
  const auto planted = planted_.find(code);
  if (planted == planted_.end() || *pointer_to<const std::uint8_t>(code) != breakpoint) {
    return std::nullopt;
  }
  return planted->second;
}

} // namespace aqlsim::stepper

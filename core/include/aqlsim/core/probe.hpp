// Harmless packets that show which lap each of their parts came from.
#pragma once

#include <aqlsim/core/packet.hpp>

namespace aqlsim {

/// A backend's harmless kernel.
struct Probe {
  Address kernel_object;
  /// Used by dispatches that bring no kernargs of their own.
  Address default_kernargs;
};

using ProbeKernargs = std::array<std::uint64_t, 8>;
inline constexpr Bytes probe_kernarg_size{sizeof(ProbeKernargs)};

/// Both halves carry the id, and any mix of two such packets is still a valid dispatch.
constexpr KernelDispatch probe_dispatch(const Probe& probe, PacketId id, Address kernargs = {}) {
  // A prime, so that no ring size makes two successive laps look alike.
  constexpr std::uint64_t grid_tags = 61;
  return {.grid_size = {static_cast<std::uint32_t>(1 + id.value % grid_tags), 1, 1},
          .kernel_object = probe.kernel_object,
          .kernarg_address = kernargs.value != 0 ? kernargs : probe.default_kernargs,
          .reserved2 = id.value + 1};
}

constexpr ProbeKernargs probe_kernargs(PacketId id) {
  ProbeKernargs words{};
  words.fill(id.value + 1);
  return words;
}

} // namespace aqlsim

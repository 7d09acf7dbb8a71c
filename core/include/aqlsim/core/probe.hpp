// Harmless packets that show which lap each of their parts came from.
#pragma once

#include <aqlsim/core/packet.hpp>

namespace aqlsim {

/// A backend's harmless kernel.
struct Probe {
  Address kernel_object;
  /// Used by dispatches that bring no kernargs of their own.
  Address default_kernargs;
  /// Where only a kernel can report a packet, it cannot see `reserved2`. So there is a block for each tag, this far
  /// apart.
  Bytes default_kernarg_step;
};

/// A prime, so that no ring size makes two successive laps look alike.
inline constexpr std::uint64_t probe_tags = 61;

using ProbeKernargs = std::array<std::uint64_t, 8>;
inline constexpr Bytes probe_kernarg_size{sizeof(ProbeKernargs)};

/// Both halves carry the id, and any mix of two such packets is still a valid dispatch.
constexpr KernelDispatch probe_dispatch(const Probe& probe, PacketId id, Address kernargs = {}) {
  const std::uint64_t tag = id.value % probe_tags;
  return {.grid_size = {static_cast<std::uint32_t>(1 + tag), 1, 1},
          .kernel_object = probe.kernel_object,
          .kernarg_address =
              kernargs.value != 0 ? kernargs : probe.default_kernargs + Bytes{tag * probe.default_kernarg_step.value},
          .reserved2 = id.value + 1};
}

constexpr ProbeKernargs probe_kernargs(PacketId id) {
  ProbeKernargs words{};
  words.fill(id.value + 1);
  return words;
}

} // namespace aqlsim

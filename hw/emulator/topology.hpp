// The files in which KFD describes a machine: node 0 is the CPU and node 1 the emulated GPU.
#pragma once

#include <aqlsim/core/types.hpp>

#include <string>
#include <string_view>

namespace aqlsim::emulator {

inline constexpr std::string_view topology_root = "/sys/devices/virtual/kfd/kfd/topology/";
inline constexpr std::string_view render_device = "/dev/dri/renderD128";
inline constexpr unsigned node_count = 2;
inline constexpr GpuId emulated_gpu{4242};
inline constexpr Bytes device_memory_size{std::uint64_t{16} << 30U};

/// The text of a file under `topology_root`, or null if there is no such file.
const std::string* topology_file(std::string_view relative_path);

} // namespace aqlsim::emulator

// The queues, memory and signals that a scenario asks of a backend.
#pragma once

#include <aqlsim/core/names.hpp>
#include <aqlsim/core/types.hpp>

#include <optional>
#include <string>
#include <vector>

namespace aqlsim {

constexpr auto names_of(MemoryType) { return name_list("wb", "wc", "uc"); }

/// How a GPU maps a range of memory.
enum class Coherence : std::uint8_t { fine_grained, coarse_grained, uncached };
constexpr auto names_of(Coherence) { return name_list("fine-grained", "coarse-grained", "uncached"); }

enum class Architecture : std::uint8_t { gfx90a, gfx942, gfx950 };
constexpr auto names_of(Architecture) { return name_list("gfx90a", "gfx942", "gfx950"); }

/// Over PCIe, the CPU's writes to device memory pass through the host data path (HDP). An APU, such as the
/// MI300A, shares its memory with the CPU.
enum class HostLink : std::uint8_t { pcie, xgmi, apu };
constexpr auto names_of(HostLink) { return name_list("pcie", "xgmi", "apu"); }

struct GpuSpec {
  Architecture architecture = Architecture::gfx90a;
  HostLink link = HostLink::pcie;
};

struct QueueSpec {
  SlotCount slots{4};
  MemoryType ring = MemoryType::write_back;
  MemoryType doorbell = MemoryType::write_combining;
  GpuId gpu;
  bool ring_in_device_memory = false;
  /// False leaves the ring zeroed, as a runtime that forgot to write INVALID headers would.
  bool headers_initialised = true;
  /// Where both indices start. A backend that repeats a scenario may start anywhere.
  PacketId first_id;
};

struct BufferSpec {
  std::string name = "buffer";
  Bytes size{64};
  MemoryType type = MemoryType::write_back;
  /// A dispatch that points into this buffer reads up to the next multiple of this size; zero means to the end.
  /// `size_kernargs` on a port gives a dispatch a size of its own.
  Bytes kernarg_block;
  Coherence coherence = Coherence::fine_grained;
  /// The GPU whose memory this is; host memory if empty.
  std::optional<GpuId> home;
  /// The first words at the start of each run; the rest are zero, and count as never written.
  std::vector<std::uint64_t> initial;
};

struct SignalSpec {
  std::string name = "signal";
  std::int64_t initial = 1;
};

struct KernelSpec {
  std::string name = "kernel";
};

struct Layout {
  std::vector<GpuSpec> gpus{GpuSpec{}};
  std::vector<QueueSpec> queues;
  std::vector<BufferSpec> buffers;
  std::vector<SignalSpec> signals;
  std::vector<KernelSpec> kernels;
};

namespace limits {
inline constexpr SlotCount slots{131072};
/// Ids are compared as signed numbers, and never wrap.
inline constexpr PacketId first_id{std::uint64_t{1} << 62U};
inline constexpr ThreadCount threads{64};
inline constexpr std::size_t queues = 64;
inline constexpr std::size_t gpus = 8;
/// Buffers, signals and kernels, each.
inline constexpr std::size_t objects = 65536;
/// All rings and buffers together.
inline constexpr Bytes memory{std::uint64_t{32} << 20U};
} // namespace limits

/// Throws InputError if the layout is malformed or past a limit.
void require_valid(const Layout& layout);

} // namespace aqlsim

#include "topology.hpp"

#include "settings.hpp"

#include <unistd.h>

#include <map>

namespace aqlsim::emulator {
namespace {

std::string properties(std::initializer_list<std::pair<const char*, std::uint64_t>> rows) {
  std::string text;
  for (const auto& [property, value] : rows) {
    text += std::string{property} + ' ' + std::to_string(value) + '\n';
  }
  return text;
}

std::uint64_t host_figure(int which) { return static_cast<std::uint64_t>(sysconf(which)); }

std::string gpu_properties(Architecture gpu) {
  const bool gfx942 = gpu == Architecture::gfx942;
  const std::uint64_t chiplets = gfx942 ? 8 : 1;
  constexpr std::uint64_t doorbells_of_64_bits = 2U << 12U;
  return properties({{"cpu_cores_count", 0},
                     {"simd_count", 32 * chiplets},
                     {"mem_banks_count", 1},
                     {"caches_count", 2},
                     {"io_links_count", 1},
                     {"vendor_id", 0x1002},
                     {"device_id", gfx942 ? 0x74A1 : 0x740F},
                     {"gfx_target_version", gfx942 ? 90402 : 90010},
                     {"drm_render_minor", 128},
                     {"capability", doorbells_of_64_bits},
                     {"simd_per_cu", 4},
                     {"array_count", chiplets},
                     {"simd_arrays_per_engine", 1},
                     {"cu_per_simd_array", 8},
                     {"max_waves_per_simd", 8},
                     {"wave_front_size", 64},
                     {"lds_size_in_kb", 64},
                     {"max_slots_scratch_cu", 32},
                     {"num_sdma_engines", 2},
                     {"num_sdma_queues_per_engine", 8},
                     {"num_cp_queues", 24},
                     {"fw_version", 78},
                     {"sdma_fw_version", 8},
                     {"num_xcc", chiplets},
                     {"max_engine_clk_fcompute", 1700}});
}

std::string memory_bank(std::uint64_t heap_type, Bytes size) {
  return properties({{"heap_type", heap_type}, {"size_in_bytes", size.value}, {"width", 64}, {"mem_clk_max", 1600}});
}

std::string pcie_link(std::uint64_t from, std::uint64_t to) {
  return properties({{"type", 2}, {"node_from", from}, {"node_to", to}, {"weight", 20}, {"flags", 1}});
}

std::string data_cache(std::uint64_t level, std::uint64_t kibibytes) {
  return properties({{"level", level}, {"size", kibibytes}, {"cache_line_size", 64}, {"type", 9}});
}

} // namespace

const std::string* topology_file(std::string_view relative_path) {
  constexpr std::uint64_t system_heap = 0;
  constexpr std::uint64_t visible_device_heap = 1;
  static const std::map<std::string_view, std::string> files{
      {"generation_id", "1\n"},
      {"system_properties", properties({{"platform_oem", 0}, {"platform_id", 0}, {"platform_rev", 0}})},
      {"nodes/0/gpu_id", "0\n"},
      {"nodes/0/properties", properties({{"cpu_cores_count", host_figure(_SC_NPROCESSORS_ONLN)},
                                         {"simd_count", 0},
                                         {"mem_banks_count", 1},
                                         {"caches_count", 0},
                                         {"io_links_count", 1}})},
      {"nodes/0/mem_banks/0/properties",
       memory_bank(system_heap, Bytes{host_figure(_SC_PHYS_PAGES) * host_figure(_SC_PAGESIZE)})},
      {"nodes/0/io_links/0/properties", pcie_link(0, 1)},
      {"nodes/1/gpu_id", std::to_string(emulated_gpu.value) + '\n'},
      {"nodes/1/properties", gpu_properties(settings().gpu)},
      {"nodes/1/mem_banks/0/properties", memory_bank(visible_device_heap, device_memory_size)},
      {"nodes/1/io_links/0/properties", pcie_link(1, 0)},
      {"nodes/1/caches/0/properties", data_cache(1, 16)},
      {"nodes/1/caches/1/properties", data_cache(2, 8192)}};
  const auto found = files.find(relative_path);
  return found != files.end() ? &found->second : nullptr;
}

} // namespace aqlsim::emulator

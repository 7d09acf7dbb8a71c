// ROCr in this process, which must be a child: it stays loaded and started for good.
#pragma once

#include "process/shared_library.hpp"

#include <aqlsim/hw/rocr.hpp>

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

namespace aqlsim::rocr {

struct GpuAgent {
  hsa_agent_t agent{};
  std::optional<hsa_amd_memory_pool_t> memory;
  Address hdp_flush_register;
  RocrGpu facts;
};

/// ROCr decides once, for all queues.
enum class RingHome : std::uint8_t { host, device };

#define AQLSIM_HSA_FUNCTION(name) decltype(::name)* const name = library_.function<decltype(::name)>(#name)

class Runtime {
  SharedLibrary library_;

public:
  /// Throws Unavailable if ROCr is missing or finds no GPU. An emulated GPU runs `stand_in` in place of kernels.
  Runtime(const std::optional<EmulatorOptions>& emulator, RingHome rings, KernelStandIn stand_in = {});

  /// Throws Unavailable, with "ROCr cannot <action>" and its reason, unless the call succeeded.
  void check(hsa_status_t status, std::string_view action) const;
  [[nodiscard]] std::string explain(hsa_status_t status) const;

  /// Zeroed host memory that the GPU reads and writes past its caches, as it does kernargs.
  [[nodiscard]] Address allocate_shared(const GpuAgent& gpu, Bytes size) const;
  /// Memory of the GPU's that the CPU can reach.
  [[nodiscard]] Address allocate_on(const GpuAgent& gpu, Bytes size) const;
  /// Creates a queue to see where its ring is.
  [[nodiscard]] bool puts_rings_on(const GpuAgent& gpu) const;

  [[nodiscard]] std::string library() const { return library_.path(); }
  [[nodiscard]] bool emulated() const { return emulated_; }
  [[nodiscard]] const std::vector<GpuAgent>& gpus() const { return gpus_; }

  AQLSIM_HSA_FUNCTION(hsa_agent_get_info);
  AQLSIM_HSA_FUNCTION(hsa_amd_agent_iterate_memory_pools);
  AQLSIM_HSA_FUNCTION(hsa_amd_agent_memory_pool_get_info);
  AQLSIM_HSA_FUNCTION(hsa_amd_agents_allow_access);
  AQLSIM_HSA_FUNCTION(hsa_amd_memory_pool_allocate);
  AQLSIM_HSA_FUNCTION(hsa_amd_memory_pool_get_info);
  AQLSIM_HSA_FUNCTION(hsa_amd_pointer_info);
  AQLSIM_HSA_FUNCTION(hsa_amd_register_system_event_handler);
  AQLSIM_HSA_FUNCTION(hsa_amd_signal_create);
  AQLSIM_HSA_FUNCTION(hsa_code_object_reader_create_from_memory);
  AQLSIM_HSA_FUNCTION(hsa_executable_create_alt);
  AQLSIM_HSA_FUNCTION(hsa_executable_freeze);
  AQLSIM_HSA_FUNCTION(hsa_executable_get_symbol_by_name);
  AQLSIM_HSA_FUNCTION(hsa_executable_load_agent_code_object);
  AQLSIM_HSA_FUNCTION(hsa_executable_symbol_get_info);
  AQLSIM_HSA_FUNCTION(hsa_init);
  AQLSIM_HSA_FUNCTION(hsa_iterate_agents);
  AQLSIM_HSA_FUNCTION(hsa_memory_copy);
  AQLSIM_HSA_FUNCTION(hsa_queue_create);
  AQLSIM_HSA_FUNCTION(hsa_signal_store_screlease);
  AQLSIM_HSA_FUNCTION(hsa_status_string);

private:
  void find_agents();
  [[nodiscard]] GpuAgent examine(hsa_agent_t agent) const;
  [[nodiscard]] std::optional<hsa_amd_memory_pool_t> pool_with(hsa_agent_t agent, std::uint32_t flag) const;
  template <class T> [[nodiscard]] T info(hsa_agent_t agent, int attribute) const;

  bool emulated_;
  hsa_agent_t cpu_{};
  hsa_amd_memory_pool_t kernarg_pool_{};
  std::vector<GpuAgent> gpus_;
};

#undef AQLSIM_HSA_FUNCTION

/// Throws Unavailable if it is not installed.
SharedLibrary load_rocr();

/// Throws Unavailable if it was not built.
std::filesystem::path probe_code_object(const std::string& architecture);

} // namespace aqlsim::rocr

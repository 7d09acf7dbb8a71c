#include "rocr/runtime.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/core/files.hpp>

#include <fmt/core.h>

#include <unistd.h>

#include <cstring>

namespace aqlsim::rocr {
namespace {

[[noreturn]] void explain_absent_gpu(std::string_view otherwise) {
  const int error = access("/dev/kfd", R_OK | W_OK) == 0 ? 0 : errno;
  const std::string_view cause = error == 0        ? otherwise
                                 : error == ENOENT ? "/dev/kfd does not exist"
                                                   : "/dev/kfd needs a user in the group 'render'";
  throw Unavailable(fmt::format("no AMD GPU: {}; --emulate runs ROCr on an emulated driver", cause));
}

template <class Item> hsa_status_t append_to(Item item, void* list) {
  static_cast<std::vector<Item>*>(list)->push_back(item);
  return HSA_STATUS_SUCCESS;
}

bool has_probe(const std::string& architecture) {
  try {
    probe_code_object(architecture);
    return true;
  } catch (const Unavailable&) {
    return false;
  }
}

} // namespace

SharedLibrary load_rocr() {
  constexpr const char* file = "libhsa-runtime64.so.1";
  const char* chosen = std::getenv("ROCM_PATH");
  // AMD's packages leave their folder out of the loader's search path.
  const auto packaged = std::filesystem::path{chosen != nullptr ? chosen : "/opt/rocm"} / "lib" / file;
  try {
    return SharedLibrary{access(packaged.c_str(), R_OK) == 0 ? packaged.string() : file};
  } catch (const Unavailable& error) {
    throw Unavailable(fmt::format("ROCr cannot be loaded ({}); install ROCm, or set ROCM_PATH to it", error.what()));
  }
}

std::filesystem::path probe_code_object(const std::string& architecture) {
  return installed_data(fmt::format("kernels/probe-{}.hsaco", architecture));
}

Runtime::Runtime(const std::optional<EmulatorOptions>& emulator, RingHome rings, KernelStandIn stand_in)
    : library_(load_rocr()), emulated_(emulator || emulated_driver_loaded()) {
  if (emulated_) {
    attach_emulated_driver(emulator.value_or(EmulatorOptions{}), std::move(stand_in));
  }
  setenv("HSA_ALLOCATE_QUEUE_DEV_MEM", rings == RingHome::device ? "1" : "0", 1);
  const hsa_status_t status = hsa_init();
  if (emulated_) {
    check(status, "start on the emulated driver");
  } else if (status != HSA_STATUS_SUCCESS) {
    explain_absent_gpu(fmt::format("hsa_init gives {}", explain(status)));
  }
  find_agents();
  if (gpus_.empty() && emulated_) {
    throw Unavailable(
        "this ROCr does not list the emulated GPU: it is too old for it, or ROCR_VISIBLE_DEVICES hides it");
  }
  if (gpus_.empty()) {
    explain_absent_gpu("ROCr lists none");
  }
}

void Runtime::check(hsa_status_t status, std::string_view action) const {
  if (status != HSA_STATUS_SUCCESS) {
    throw Unavailable(fmt::format("ROCr cannot {}: {}", action, explain(status)));
  }
}

std::string Runtime::explain(hsa_status_t status) const {
  const char* text = nullptr;
  if (hsa_status_string(status, &text) != HSA_STATUS_SUCCESS) {
    return fmt::format("status {:#x}", static_cast<unsigned>(status));
  }
  // The name comes first, and what follows can take several lines.
  return {text, std::strcspn(text, ":")};
}

template <class T> T Runtime::info(hsa_agent_t agent, int attribute) const {
  T value{};
  check(hsa_agent_get_info(agent, static_cast<hsa_agent_info_t>(attribute), &value), "describe an agent");
  return value;
}

std::optional<hsa_amd_memory_pool_t> Runtime::pool_with(hsa_agent_t agent, std::uint32_t flag) const {
  std::vector<hsa_amd_memory_pool_t> pools;
  check(hsa_amd_agent_iterate_memory_pools(agent, append_to<hsa_amd_memory_pool_t>, &pools), "list memory pools");
  for (const hsa_amd_memory_pool_t pool : pools) {
    hsa_amd_segment_t segment{};
    std::uint32_t flags = 0;
    hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT, &segment);
    hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags);
    if (segment == HSA_AMD_SEGMENT_GLOBAL && (flags & flag) != 0) {
      return pool;
    }
  }
  return std::nullopt;
}

void Runtime::find_agents() {
  std::vector<hsa_agent_t> agents;
  check(hsa_iterate_agents(append_to<hsa_agent_t>, &agents), "list agents");
  // CPUs come first. One may have no memory of its own.
  for (const hsa_agent_t agent : agents) {
    const auto type = info<hsa_device_type_t>(agent, HSA_AGENT_INFO_DEVICE);
    if (type == HSA_DEVICE_TYPE_GPU) {
      gpus_.push_back(examine(agent));
    } else if (type == HSA_DEVICE_TYPE_CPU && kernarg_pool_.handle == 0) {
      cpu_ = agent;
      kernarg_pool_ = pool_with(agent, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT).value_or(kernarg_pool_);
    }
  }
}

GpuAgent Runtime::examine(hsa_agent_t agent) const {
  using Name = std::array<char, 65>;
  GpuAgent gpu{agent, pool_with(agent, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED),
               address_of(info<hsa_amd_hdp_flush_t>(agent, HSA_AMD_AGENT_INFO_HDP_FLUSH).HDP_MEM_FLUSH_CNTL)};
  auto access = HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED;
  if (gpu.memory) {
    hsa_amd_agent_memory_pool_get_info(cpu_, *gpu.memory, HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS, &access);
  }
  const std::string architecture = info<Name>(agent, HSA_AGENT_INFO_NAME).data();
  gpu.facts = {.architecture = architecture,
               .product = emulated_ ? emulated_product_name : info<Name>(agent, HSA_AMD_AGENT_INFO_PRODUCT_NAME).data(),
               .smallest_ring = SlotCount{info<std::uint32_t>(agent, HSA_AGENT_INFO_QUEUE_MIN_SIZE)},
               .visible_memory = access != HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED,
               .hdp_flush = gpu.hdp_flush_register.value != 0,
               // No attribute tells; HIP goes by the architecture too.
               .barrier_value = architecture == "gfx90a" || architecture.starts_with("gfx94"),
               .probe = has_probe(architecture)};
  return gpu;
}

Address Runtime::allocate_shared(const GpuAgent& gpu, Bytes size) const {
  void* memory = nullptr;
  check(hsa_amd_memory_pool_allocate(kernarg_pool_, size.value, 0, &memory), "allocate host memory");
  check(hsa_amd_agents_allow_access(1, &gpu.agent, nullptr, memory), "map host memory for the GPU");
  return address_of(std::memset(memory, 0, size.value));
}

Address Runtime::allocate_on(const GpuAgent& gpu, Bytes size) const {
  void* memory = nullptr;
  check(hsa_amd_memory_pool_allocate(gpu.memory.value(), size.value, 0, &memory), "allocate device memory");
  const std::array agents{cpu_, gpu.agent};
  check(hsa_amd_agents_allow_access(agents.size(), agents.data(), nullptr, memory), "map device memory for the CPU");
  return address_of(memory);
}

bool Runtime::puts_rings_on(const GpuAgent& gpu) const {
  hsa_queue_t* queue = nullptr;
  hsa_amd_pointer_info_t ring{.size = sizeof ring};
  return gpu.facts.visible_memory &&
         hsa_queue_create(gpu.agent, gpu.facts.smallest_ring.value, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0,
                          &queue) == HSA_STATUS_SUCCESS &&
         hsa_amd_pointer_info(queue->base_address, &ring, nullptr, nullptr, nullptr) == HSA_STATUS_SUCCESS &&
         ring.agentOwner.handle == gpu.agent.handle;
}

} // namespace aqlsim::rocr

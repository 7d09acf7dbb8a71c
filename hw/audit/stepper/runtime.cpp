#include "runtime.hpp"

#include <dlfcn.h>
#include <hsa/hsa_ext_amd.h>

namespace aqlsim::stepper {
namespace {

// By name, since their places in the runtime's table differ between versions.
decltype(hsa_amd_pointer_info)* pointer_info = nullptr;
decltype(hsa_agent_get_info)* agent_info = nullptr;

} // namespace

void find_runtime(const void* code) {
  Dl_info library{.dli_fname = "libhsa-runtime64.so.1"};
  if (code != nullptr) {
    dladdr(code, &library);
  }
  if (void* handle = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD)) {
    pointer_info = reinterpret_cast<decltype(pointer_info)>(dlsym(handle, "hsa_amd_pointer_info"));
    agent_info = reinterpret_cast<decltype(agent_info)>(dlsym(handle, "hsa_agent_get_info"));
  }
}

MemoryPlacement placement_of(const void* pointer) {
  hsa_amd_pointer_info_t info{.size = sizeof info};
  hsa_device_type_t owner = HSA_DEVICE_TYPE_CPU;
  const bool on_device =
      pointer_info != nullptr && agent_info != nullptr &&
      pointer_info(const_cast<void*>(pointer), &info, nullptr, nullptr, nullptr) == HSA_STATUS_SUCCESS &&
      info.type == HSA_EXT_POINTER_TYPE_HSA &&
      agent_info(info.agentOwner, HSA_AGENT_INFO_DEVICE, &owner) == HSA_STATUS_SUCCESS && owner == HSA_DEVICE_TYPE_GPU;
  return {on_device, !on_device || info.hostBaseAddress != nullptr};
}

} // namespace aqlsim::stepper

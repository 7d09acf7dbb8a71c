// What ROCr asks of libdrm about a render device.
#include "driver.hpp"
#include "settings.hpp"

#include <unistd.h>

#pragma GCC visibility push(default)
#include <libdrm/amdgpu.h>

struct amdgpu_device {
  int descriptor;
};

extern "C" {

int drmOpenRender(int) { return aqlsim::emulator::Driver::of_this_process().memory.render.open(); }

int amdgpu_device_initialize(int, uint32_t* major, uint32_t* minor, amdgpu_device_handle* device) {
  *major = 3;
  *minor = 49;
  *device = new amdgpu_device{drmOpenRender(0)};
  return 0;
}

int amdgpu_device_deinitialize(amdgpu_device_handle device) {
  close(device->descriptor);
  delete device;
  return 0;
}

int amdgpu_device_get_fd(amdgpu_device_handle device) { return device->descriptor; }

const char* amdgpu_get_marketing_name(amdgpu_device_handle) { return aqlsim::emulated_product_name; }

int amdgpu_query_gpu_info(amdgpu_device_handle, amdgpu_gpu_info* info) {
  constexpr std::uint32_t arctic_islands = 141;
  *info = {};
  info->family_id = arctic_islands;
  info->gpu_counter_freq = 1'000'000; // kHz
  return 0;
}
}
#pragma GCC visibility pop

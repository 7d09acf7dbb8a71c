#include "hip/gpu_runtime.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/core/files.hpp>

#include <fmt/core.h>

#include <array>
#include <cstring>

namespace aqlsim {

struct GpuRuntime::Names {
  const char* runtime;
  const char* init;
  const char* count_devices;
  const char* name_device;
  const char* allocate;
  unsigned allocation_flags;
  const char* load_module;
  const char* find_function;
  const char* launch;
  const char* synchronize;
};

namespace {

constexpr int first_gpu = 0;
constexpr Bytes largest_kernel_file{std::uint64_t{1} << 20U};

SharedLibrary load_cuda_library() {
  try {
    return SharedLibrary{"libcuda.so.1"};
  } catch (const Unavailable&) {
    throw Unavailable("NVIDIA's driver (libcuda) is not installed");
  }
}

} // namespace

SharedLibrary load_hip_library() {
  for (const char* folder : {"", "/opt/rocm/lib/"}) {
    for (const int version : {7, 6, 5}) {
      try {
        return SharedLibrary{fmt::format("{}libamdhip64.so.{}", folder, version)};
      } catch (const Unavailable&) { // NOLINT(bugprone-empty-catch): another version may be there
      }
    }
  }
  throw Unavailable("HIP (libamdhip64) is not installed");
}

GpuRuntime GpuRuntime::hip(const std::function<void()>& before_first_call) {
  constexpr unsigned mapped_and_coherent = 0x40000002;
  static constexpr Names names{"HIP",
                               "hipInit",
                               "hipGetDeviceCount",
                               "hipDeviceGetName",
                               "hipHostMalloc",
                               mapped_and_coherent,
                               "hipModuleLoadData",
                               "hipModuleGetFunction",
                               "hipModuleLaunchKernel",
                               "hipDeviceSynchronize"};
  GpuRuntime runtime{names, load_hip_library()};
  if (before_first_call) {
    before_first_call();
  }
  runtime.start();
  runtime.load_kernel(".hsaco");
  return runtime;
}

GpuRuntime GpuRuntime::cuda() {
  constexpr unsigned mapped = 0x2;
  static constexpr Names names{
      "CUDA", "cuInit",           "cuDeviceGetCount",    "cuDeviceGetName", "cuMemHostAlloc",
      mapped, "cuModuleLoadData", "cuModuleGetFunction", "cuLaunchKernel",  "cuCtxSynchronize"};
  GpuRuntime runtime{names, load_cuda_library()};
  runtime.start();
  void* context = nullptr;
  runtime.call("cuDevicePrimaryCtxRetain", &context, first_gpu);
  runtime.call("cuCtxSetCurrent", context);
  runtime.load_kernel(".ptx");
  return runtime;
}

template <class... Arguments> void GpuRuntime::call(const char* function, Arguments... arguments) const {
  if (const int status = attempt(function, arguments...); status != 0) {
    throw Unavailable(fmt::format("{} failed with error {}", function, status));
  }
}

void GpuRuntime::start() const {
  int count = 0;
  if (attempt(names_->init, 0U) != 0 || attempt(names_->count_devices, &count) != 0 || count == 0) {
    throw Unavailable(fmt::format("{} finds no GPU", names_->runtime));
  }
}

/// The runtime refuses code for another architecture, so the first that it accepts is the right one.
void GpuRuntime::load_kernel(std::string_view extension) {
  for (const auto& file : std::filesystem::directory_iterator{installed_data("kernels")}) {
    if (file.path().filename().string().starts_with("fetch-") && file.path().extension() == extension) {
      // Never freed: HIP reads the image again at the first launch.
      const auto* image = new std::string{read_file(file.path(), largest_kernel_file)};
      void* module = nullptr;
      if (attempt(names_->load_module, &module, image->c_str()) == 0) {
        call(names_->find_function, &kernel_, module, "aqlsim_fetch");
        return;
      }
    }
  }
  throw Unavailable(
      fmt::format("this build has no fetch kernel that {} can load on the {}", names_->runtime, gpu_name()));
}

std::string GpuRuntime::gpu_name() const {
  std::array<char, 256> text{};
  call(names_->name_device, text.data(), static_cast<int>(text.size() - 1), first_gpu);
  return text.data();
}

Address GpuRuntime::pinned_memory(Bytes size) const {
  constexpr std::uint64_t page = 4096;
  void* memory = nullptr;
  call(names_->allocate, &memory, std::size_t{size.value + page}, names_->allocation_flags);
  std::memset(memory, 0, size.value + page);
  return Address{(address_of(memory).value + page - 1) / page * page};
}

void GpuRuntime::launch_fetch_kernel(Address mailboxes, std::size_t count) const {
  std::array<void*, 1> arguments{&mailboxes.value};
  void* const none = nullptr;
  call(names_->launch, kernel_, static_cast<unsigned>(count), 1U, 1U, 1U, 1U, 1U, 0U, none, arguments.data(), none);
}

void GpuRuntime::wait_for_kernel() const { call(names_->synchronize); }

} // namespace aqlsim

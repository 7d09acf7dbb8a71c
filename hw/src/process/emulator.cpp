#include "process/shared_library.hpp"

#include <aqlsim/core/files.hpp>
#include <aqlsim/hw/emulator.hpp>

#include <fmt/core.h>

#include <dlfcn.h>

#include <cstdlib>

namespace aqlsim {
namespace {

constexpr std::string_view emulator_file = "libaqlsim_emulator.so";
constexpr const char* launch_hook_setter = "aqlsim_emulator_on_launch";

Environment with_emulator_settings(const EmulatorOptions& options, Environment environment) {
  if (options.gpu) {
    environment[emulator_gpu_variable] = name(*options.gpu);
  }
  if (options.fault) {
    environment[emulator_fault_variable] = fmt::format("{}:{}", name(options.fault->kind), options.fault->after.value);
  }
  // Without the copy engine, copies become kernels, which would report success and move nothing.
  environment["HSA_ENABLE_SDMA"] = "1";
  return environment;
}

} // namespace

Environment emulator_environment(const EmulatorOptions& options, Environment base) {
  prepend_library(base, "LD_PRELOAD", installed_helper(emulator_file));
  return with_emulator_settings(options, std::move(base));
}

bool emulated_driver_loaded() { return dlsym(RTLD_DEFAULT, launch_hook_setter) != nullptr; }

void attach_emulated_driver(const EmulatorOptions& options, KernelStandIn stand_in) {
  for (const auto& [variable, value] : with_emulator_settings(options, {})) {
    setenv(variable.c_str(), value.c_str(), 1);
  }
  const SharedLibrary emulator{installed_helper(emulator_file)};
  emulator.interpose();
  if (stand_in) {
    // Never destroyed: the emulated GPU's thread outlives static objects.
    static auto& kept = *new KernelStandIn;
    kept = std::move(stand_in);
    using Hook = void (*)(const EmulatedLaunch&);
    emulator.function<void(Hook)>(launch_hook_setter)([](const EmulatedLaunch& launch) { kept(launch); });
  }
}

} // namespace aqlsim

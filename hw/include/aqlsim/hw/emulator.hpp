// The emulated driver: a stand-in for the kernel's KFD on which unmodified ROCr and HIP run without a GPU.
// It completes packets and copies memory, but runs no kernel code.
#pragma once

#include <aqlsim/core/layout.hpp>
#include <aqlsim/core/packet.hpp>
#include <aqlsim/hw/environment.hpp>

#include <functional>
#include <optional>

namespace aqlsim {

enum class EmulatedFaultKind : std::uint8_t { stall, error, crash };
constexpr auto names_of(EmulatedFaultKind) { return name_list("stall", "error", "crash"); }

/// Instead of taking a packet, the emulated GPU stops for good, raises a queue error or kills the process.
struct EmulatedFault {
  EmulatedFaultKind kind{};
  /// How many packets it takes first, on all queues together.
  PacketCount after;
};

/// What is left empty comes from the variables below; without them it is a gfx90a that never fails.
struct EmulatorOptions {
  std::optional<Architecture> gpu;
  std::optional<EmulatedFault> fault;
};

/// "gfx90a" or "gfx942".
inline constexpr const char* emulator_gpu_variable = "AQLSIM_EMULATOR_GPU";
/// "stall:N", "error:N" or "crash:N".
inline constexpr const char* emulator_fault_variable = "AQLSIM_EMULATOR_FAULT";

/// What runtimes report as the GPU's product name, however the emulated driver was loaded.
inline constexpr const char* emulated_product_name = "aqlsim emulated GPU";

/// `base` with what makes a program start on the emulated driver. Throws Unavailable if that is not installed.
Environment emulator_environment(const EmulatorOptions& options = {}, Environment base = {});

/// Whether this process is on the emulated driver already, through LD_PRELOAD or `attach_emulated_driver`.
bool emulated_driver_loaded();

/// A dispatch as the emulated packet processor fetched it.
struct EmulatedLaunch {
  /// The `hsa_queue_t`.
  Address queue;
  PacketId id;
  KernelDispatch dispatch;
};

/// Runs on the emulated GPU's only thread in place of each kernel, which completes when it returns.
using KernelStandIn = std::function<void(const EmulatedLaunch&)>;

/// Puts the ROCm libraries that this process has loaded with dlopen and RTLD_LOCAL on the emulated driver, for good.
/// Call it in a child process, before their first call. Throws Unavailable if the driver is not installed.
void attach_emulated_driver(const EmulatorOptions& options = {}, KernelStandIn stand_in = {});

} // namespace aqlsim

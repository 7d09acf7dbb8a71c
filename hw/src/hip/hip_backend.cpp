#include "hip/gpu_runtime.hpp"
#include "process/inquiry.hpp"
#include "soft_processor/arena.hpp"
#include "soft_processor/campaign.hpp"
#include "soft_processor/cpu_bus.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/hw/emulator.hpp>
#include <aqlsim/hw/hip_backend.hpp>
#include <aqlsim/hw/host_backend.hpp>
#include <aqlsim/hw/supervisor.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim {
namespace {

/// A few round trips over PCIe.
constexpr Cycles reach_of_a_gpu{32768};

/// What the fetch kernel does, for the emulated GPU, which runs no GPU code. HIP's own kernels come here too.
void stand_in_for_fetch_kernel(const KernelDispatch& dispatch, Address mailboxes) {
  if (mailboxes.value == 0 || NativePort::load(dispatch.kernarg_address) != mailboxes.value) {
    return;
  }
  std::vector<FetchUnit<CpuBus>> units;
  for (std::uint32_t workgroup = 0; workgroup < dispatch.grid_size[0]; ++workgroup) {
    units.emplace_back(mailboxes + Bytes{workgroup * sizeof(Mailbox)});
  }
  while (std::ranges::count_if(units, &FetchUnit<CpuBus>::step) != 0) {
    std::this_thread::yield();
  }
}

/// In the child process.
class GpuSession {
public:
  GpuSession(bool nvidia, bool emulate) : runtime_(nvidia ? GpuRuntime::cuda() : open_hip(emulate)) {}

  [[nodiscard]] std::string gpu_name() const { return runtime_.gpu_name(); }

  RunResult run(const Scenario& scenario, DeviceRun& device) {
    const std::size_t queues = scenario.layout.queues.size();
    const bool emulated = gpu_name() == emulated_product_name;
    const auto labelled = [emulated](RunResult result) {
      result.emulated = emulated;
      return result;
    };
    *mailboxes_ = runtime_.pinned_memory(Bytes{queues * sizeof(Mailbox)});
    const CampaignSetup setup{.memory = runtime_.pinned_memory(Arena::size_for(scenario.layout)),
                              .mailboxes = {pointer_to<Mailbox>(*mailboxes_), queues},
                              .on_device = true,
                              .reach = reach_of_a_gpu,
                              .on_progress = [&](const RunResult& so_far) { device.report(labelled(so_far)); }};
    runtime_.launch_fetch_kernel(*mailboxes_, queues);
    device.report(labelled({}));
    try {
      const RunResult result = run_campaign(scenario, device.options(), setup);
      dismiss(setup);
      runtime_.wait_for_kernel();
      return labelled(result);
    } catch (...) {
      dismiss(setup);
      throw;
    }
  }

private:
  GpuRuntime open_hip(bool emulate) {
    return GpuRuntime::hip([this, emulate] {
      if (emulate) {
        attach_emulated_driver({}, [mailboxes = mailboxes_](const EmulatedLaunch& launch) {
          stand_in_for_fetch_kernel(launch.dispatch, *mailboxes);
        });
      }
    });
  }

  static void dismiss(const CampaignSetup& setup) {
    for (Mailbox& mailbox : setup.mailboxes) {
      NativePort::store_release(address_of(&mailbox.command), Mailbox::leave);
    }
  }

  /// Shared with the emulated GPU, whose thread outlives this object.
  std::shared_ptr<std::atomic<Address>> mailboxes_ = std::make_shared<std::atomic<Address>>();
  GpuRuntime runtime_;
};

std::string name_of_gpu(bool nvidia, bool emulate) {
  return inquire(nvidia ? "CUDA" : "HIP", [=] { return GpuSession{nvidia, emulate}.gpu_name(); });
}

} // namespace

HipBackend::HipBackend(bool emulate) : emulate_(emulate) {
  try {
    gpu_name_ = name_of_gpu(false, emulate);
  } catch (const Unavailable& amd) {
    if (emulate) {
      throw;
    }
    try {
      nvidia_ = true;
      gpu_name_ = name_of_gpu(true, false);
    } catch (const Unavailable& nvidia) {
      throw Unavailable(fmt::format("{}, and {}; --emulate runs HIP without a GPU", amd.what(), nvidia.what()));
    }
  }
}

std::string HipBackend::hardware() const { return fmt::format("{}, fed by {}", gpu_name_, HostBackend{}.hardware()); }

std::optional<std::string> HipBackend::refusal(const Scenario& scenario, const RunOptions& options) {
  if (std::optional<std::string> why = HostBackend{}.refusal(scenario, options)) {
    return why;
  }
  if (scenario.layout.queues.empty()) {
    return "it has no queue for the GPU to read";
  }
  return std::nullopt;
}

RunResult HipBackend::run(const Scenario& scenario, const RunOptions& options) {
  if (const std::optional<std::string> why = refusal(scenario, options)) {
    throw Unavailable(*why);
  }
  return supervise(options, [&](DeviceRun& device) { return GpuSession{nvidia_, emulate_}.run(scenario, device); });
}

} // namespace aqlsim

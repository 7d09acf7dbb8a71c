#include "harness/native_threads.hpp"
#include "rocr/session.hpp"

#include <aqlsim/core/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim::rocr {
namespace {

GpuId choose_gpu(const RocrInfo& info, std::optional<GpuId> wanted) {
  const auto first_usable = std::ranges::find(info.gpus, true, &RocrGpu::probe) - info.gpus.begin();
  const GpuId chosen = wanted.value_or(GpuId{static_cast<std::uint32_t>(first_usable % std::ssize(info.gpus))});
  if (chosen.value >= info.gpus.size()) {
    throw Unavailable(fmt::format("there is no GPU {}: ROCr lists {}", chosen.value, info.gpus.size()));
  }
  if (const RocrGpu& gpu = info.gpus[chosen.value]; !gpu.probe) {
    throw Unavailable(
        fmt::format("the probe kernel was not built for {0}; configure with -DAQLSIM_GPU_ARCHITECTURES={0} "
                    "and a clang that knows it",
                    gpu.architecture));
  }
  return chosen;
}

/// The first id of a dry run. The probe's tags derive from it, so they will not equal a constant that a thread stores.
constexpr PacketId an_unlikely_id{0x51D5'0000};

bool go_alike(const DryRun& one, const DryRun& other) {
  return one.threads_finished == other.threads_finished &&
         std::ranges::equal(one.rings, other.rings, {}, &RingUse::packets, &RingUse::packets);
}

bool wants_device_ring(const QueueSpec& queue) {
  return queue.ring_in_device_memory || queue.ring == MemoryType::write_combining;
}

/// What the GPU or ROCr does not have.
std::optional<std::string> missing_for(const Scenario& scenario, const RocrGpu& gpu) {
  const Layout& layout = scenario.layout;
  if (layout.queues.empty()) {
    return "it has no queue for the GPU to read";
  }
  if (layout.gpus.size() > 1) {
    return "it needs more than one GPU";
  }
  if (!layout.kernels.empty()) {
    return "its kernels run only in the simulator";
  }
  if (std::ranges::count(layout.queues, MemoryType::write_back, &QueueSpec::doorbell) != 0) {
    return "a GPU's doorbell is not write-back memory";
  }
  const auto device_rings = std::ranges::count_if(layout.queues, wants_device_ring);
  if (device_rings != 0 && !gpu.device_rings) {
    return "it needs a ring in device memory, which this ROCr or GPU does not offer";
  }
  if (device_rings != 0 && device_rings != std::ssize(layout.queues)) {
    return "ROCr puts all rings or none in device memory";
  }
  if (uses_device_memory(layout) && !gpu.visible_memory) {
    return "it needs device memory that the CPU can write, and the GPU has no large BAR";
  }
  if (uses_device_memory(layout) && !gpu.hdp_flush && layout.gpus.front().link == HostLink::pcie) {
    return "it needs device memory behind PCIe, and the GPU has no HDP flush register";
  }
  return native_threads_refusal(scenario);
}

/// How the scenario could hand the GPU a malformed packet.
std::optional<std::string> hazard_in(const Plan& plan, const RunOptions& options) {
  if (std::ranges::count(plan.layout.queues, false, &QueueSpec::headers_initialised) != 0) {
    return "its ring starts with valid headers";
  }
  if (const Witness* witness = options.steer_towards) {
    if (witness->finding == FindingKind::invalid_packet || witness->finding == FindingKind::premature_publish ||
        witness->finding == FindingKind::bad_address) {
      return fmt::format("the model finds {}", name(witness->finding));
    }
  }
  const auto mixed = [](const RingUse& ring) { return ring.kinds.size() > 1; };
  if (!plan.dry_run.hazard && !options.known_clean && std::ranges::any_of(plan.dry_run.rings, mixed)) {
    return "a ring holds packets of different kinds, which a tear would mix";
  }
  return plan.dry_run.hazard;
}

class RocrBackend final : public Backend {
public:
  explicit RocrBackend(const RocrOptions& options)
      : options_(options), info_(query_rocr(options.emulator)), gpu_(choose_gpu(info_, options.gpu)) {}

  [[nodiscard]] std::string name() const override { return "rocr"; }

  [[nodiscard]] std::string hardware() const override {
    const RocrGpu& gpu = info_.gpus[gpu_.value];
    return fmt::format("{} ({}) through {}, fed by {}", gpu.product, gpu.architecture,
                       std::filesystem::path{info_.library}.filename().string(), cpu_description());
  }

  [[nodiscard]] std::optional<std::string> refusal(const Scenario& scenario, const RunOptions& options) override {
    try {
      static_cast<void>(plan_for(scenario, options));
      return std::nullopt;
    } catch (const Unavailable& refused) {
      return refused.what();
    }
  }

  RunResult run(const Scenario& scenario, const RunOptions& options) override {
    const Plan plan = plan_for(scenario, options);
    const auto job = [&](DeviceRun& run) { return run_session(scenario, plan, options_, run); };
    RunResult result = supervise(options, job, options_.supervision);
    result.emulated = info_.emulated;
    return result;
  }

private:
  /// Throws Unavailable with the refusal.
  [[nodiscard]] Plan plan_for(const Scenario& scenario, const RunOptions& options) const {
    require_valid(scenario);
    const RocrGpu& gpu = info_.gpus[gpu_.value];
    if (const auto missing = missing_for(scenario, gpu)) {
      throw Unavailable(*missing);
    }
    Plan plan{.layout = scenario.layout, .gpu = gpu_};
    for (QueueSpec& queue : plan.layout.queues) {
      queue.slots = std::max(queue.slots, gpu.smallest_ring);
      queue.first_id = an_unlikely_id;
      plan.rings = wants_device_ring(queue) ? RingHome::device : RingHome::host;
    }
    plan.dry_run = perform_dry_run(scenario, plan.layout, options);
    if (!go_alike(plan.dry_run, perform_dry_run(scenario, scenario.layout, options))) {
      throw Unavailable(fmt::format("it depends on its ring's size or first id, and a GPU's ring has at least {} slots "
                                    "and cannot be rewound",
                                    gpu.smallest_ring.value));
    }
    for (const RingUse& ring : plan.dry_run.rings) {
      if (ring.kinds.contains(PacketKind::barrier_value) && !gpu.barrier_value) {
        throw Unavailable(fmt::format("{} has no barrier-value packet", gpu.architecture));
      }
    }
    if (const auto hazard = hazard_in(plan, options); hazard && !options.allow_malformed) {
      throw Unavailable(
          fmt::format("it could hand the GPU a malformed packet ({}); --allow-malformed runs it", *hazard));
    }
    return plan;
  }

  RocrOptions options_;
  RocrInfo info_;
  GpuId gpu_;
};

} // namespace
} // namespace aqlsim::rocr

namespace aqlsim {

std::unique_ptr<Backend> make_rocr_backend(const RocrOptions& options) {
  return std::make_unique<rocr::RocrBackend>(options);
}

} // namespace aqlsim

#include "rocr/gpu_resources.hpp"

#include <fmt/core.h>

#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>

#include <algorithm>

namespace aqlsim::rocr {
namespace {

/// A mix of two bodies is harmless only if they are of one kind.
Packet stale_packet_for(const QueueSpec& spec, const RingUse& use, const Probe& probe) {
  Packet stale;
  if (use.kinds.contains(PacketKind::kernel_dispatch)) {
    stale = stale_probe(probe);
  }
  stale.words[0] = (stale.words[0] & ~std::uint64_t{UINT32_MAX}) | reset_dword;
  if (!spec.headers_initialised) {
    stale.words = {};
  }
  return stale;
}

RuntimeDoorbell doorbell_through(const Runtime& runtime, hsa_signal_t doorbell) {
  static decltype(hsa_signal_store_screlease)* store = nullptr;
  store = runtime.hsa_signal_store_screlease;
  return {[](std::uint64_t signal, PacketId last) { store({signal}, static_cast<hsa_signal_value_t>(last.value)); },
          doorbell.handle};
}

} // namespace

bool uses_device_memory(const Layout& layout) {
  return std::ranges::any_of(layout.buffers, [](const BufferSpec& spec) { return spec.home.has_value(); });
}

GpuResources::GpuResources(const Plan& plan, const std::optional<EmulatorOptions>& emulator, DeviceRun& run)
    : plan_(plan), run_(run),
      runtime_(emulator, plan.rings, [this](const EmulatedLaunch& launch) { log_.stand_in(launch); }),
      gpu_(runtime_.gpus().at(plan.gpu.value)) {
  report_memory_faults();
  bindings_.probe = log_.load(runtime_, gpu_);
  for (std::size_t index = 0; index < plan.layout.queues.size(); ++index) {
    add_queue(plan.layout.queues[index], plan.dry_run.rings.at(index));
  }
  add_buffers();
  while (bindings_.signals.size() < plan.layout.signals.size()) {
    bindings_.signals.push_back(new_signal());
  }
  // Without device memory, a flush register has nothing to do and any word can stand in for it.
  bindings_.hdp_flush_registers.push_back(gpu_.facts.hdp_flush ? gpu_.hdp_flush_register
                                                               : runtime_.allocate_shared(gpu_, packet_size));
}

void GpuResources::add_queue(const QueueSpec& spec, const RingUse& use) {
  const auto on_error = [](hsa_status_t status, hsa_queue_t*, void* self) {
    const auto& resources = *static_cast<GpuResources*>(self);
    resources.run_.fail(FindingKind::queue_error,
                        fmt::format("ROCr stopped a queue: {}", resources.runtime_.explain(status)));
  };
  hsa_queue_t* created = nullptr;
  runtime_.check(runtime_.hsa_queue_create(gpu_.agent, spec.slots.value, HSA_QUEUE_TYPE_MULTI, on_error, this,
                                           UINT32_MAX, UINT32_MAX, &created),
                 "create a queue");
  const auto* indices = reinterpret_cast<const amd_queue_t*>(created);
  const auto* doorbell = pointer_to<const amd_signal_t>(Address{created->doorbell_signal.handle});
  const Address counters = runtime_.allocate_shared(gpu_, Bytes{2 * packet_size.value});
  const Queue queue{.ring = address_of(created->base_address),
                    .slots = SlotCount{created->size},
                    .write_index = address_of(&indices->write_dispatch_id),
                    .read_index = address_of(&indices->read_dispatch_id),
                    .doorbell = address_of(doorbell->hardware_doorbell_ptr),
                    .reserved = counters,
                    .committed = counters + packet_size,
                    .ring_type = spec.ring,
                    .runtime_doorbell = doorbell_through(runtime_, created->doorbell_signal)};
  bindings_.queues.push_back(queue);
  queues_.push_back({.id = QueueId{static_cast<std::uint32_t>(queues_.size())},
                     .queue = queue,
                     .use = use,
                     .probe = bindings_.probe,
                     .reports = log_.add_queue(runtime_, gpu_, created, PacketCount{2 * use.packets.value + 64}),
                     .stale = stale_packet_for(spec, use, bindings_.probe),
                     .flushed = new_signal()});
}

void GpuResources::add_buffers() {
  // Each starts a cache line, and the probe may read a block's worth from the last word of any.
  const auto footprint = [](const BufferSpec& spec) { return (spec.size.value / 64 + 2) * 64; };
  Bytes on_host;
  Bytes on_device;
  for (const BufferSpec& spec : plan_.layout.buffers) {
    (spec.home ? on_device : on_host).value += footprint(spec);
  }
  Address host = on_host.value != 0 ? runtime_.allocate_shared(gpu_, on_host) : Address{};
  Address device = on_device.value != 0 ? runtime_.allocate_on(gpu_, on_device) : Address{};
  for (const BufferSpec& spec : plan_.layout.buffers) {
    Address& next = spec.home ? device : host;
    bindings_.buffers.push_back(std::exchange(next, next + Bytes{footprint(spec)}));
  }
}

Signal GpuResources::new_signal() const {
  hsa_signal_t signal{};
  // Threads poll its value, so it needs no interrupt.
  runtime_.check(runtime_.hsa_amd_signal_create(0, 0, nullptr, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &signal),
                 "create a signal");
  return Signal{Address{signal.handle}};
}

void GpuResources::report_memory_faults() {
  const auto on_event = [](const hsa_amd_event_t* event, void* run) {
    if (event->event_type == HSA_AMD_GPU_MEMORY_FAULT_EVENT) {
      static_cast<DeviceRun*>(run)->fail(FindingKind::queue_error, fmt::format("the GPU faulted at address {:#x}",
                                                                               event->memory_fault.virtual_address));
    }
    return HSA_STATUS_ERROR;
  };
  runtime_.check(runtime_.hsa_amd_register_system_event_handler(on_event, &run_), "report memory faults");
}

void GpuResources::reset() const {
  restore_initial_values(plan_.layout, bindings_);
  NativePort::sfence(); // a later run's stores could pass these, where they are write-combining or non-temporal
  if (plan_.rings == RingHome::device || uses_device_memory(plan_.layout)) {
    const Address flush = bindings_.hdp_flush_registers.front();
    NativePort::store(flush, std::uint32_t{1});
    NativePort::load<std::uint32_t>(flush); // returns once the flush has been done
  }
}

} // namespace aqlsim::rocr

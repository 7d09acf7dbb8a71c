#include "rocr/probe_log.hpp"

#include <aqlsim/core/files.hpp>

#include <algorithm>
#include <bit>

namespace aqlsim::rocr {

unsigned reported_workgroups(const KernelDispatch& dispatch) {
  const std::uint64_t size = std::max<std::uint64_t>(dispatch.workgroup_size[0], 1);
  return static_cast<unsigned>(std::min((dispatch.grid_size[0] + size - 1) / size, sizeof LaunchReport{}.workgroups));
}

KernelDispatch stale_probe(const Probe& probe) {
  return {.grid_size = {probe_tags + 1, 1, 1},
          .kernel_object = probe.kernel_object,
          .kernarg_address = probe.default_kernargs + Bytes{probe_tags * probe.default_kernarg_step.value}};
}

void ProbeLog::stand_in(const EmulatedLaunch& launch) const {
  if (launch.dispatch.kernel_object.value != kernel_object_.load(std::memory_order_acquire)) {
    return;
  }
  for (unsigned workgroup = 0, count = reported_workgroups(launch.dispatch); workgroup < count; ++workgroup) {
    report_launch(table_, launch.queue.value, launch.id.value, workgroup,
                  pointer_to<GpuWord>(launch.dispatch.kernarg_address));
  }
}

Probe ProbeLog::load(const Runtime& runtime, const GpuAgent& gpu) {
  // Never freed: ROCr may point into it for as long as the kernel is loaded.
  const auto& image = *new std::string{read_file(probe_code_object(gpu.facts.architecture), Bytes{1U << 20U})};
  const auto check = [&runtime](hsa_status_t status) { runtime.check(status, "load the probe kernel"); };
  hsa_code_object_reader_t reader{};
  hsa_executable_t executable{};
  check(runtime.hsa_code_object_reader_create_from_memory(image.data(), image.size(), &reader));
  check(runtime.hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr,
                                          &executable));
  check(runtime.hsa_executable_load_agent_code_object(executable, gpu.agent, reader, nullptr, nullptr));
  check(runtime.hsa_executable_freeze(executable, nullptr));
  const auto address_of_symbol = [&](const char* text, hsa_executable_symbol_info_t attribute) {
    hsa_executable_symbol_t symbol{};
    Address address;
    check(runtime.hsa_executable_get_symbol_by_name(executable, text, &gpu.agent, &symbol));
    check(runtime.hsa_executable_symbol_get_info(symbol, attribute, &address.value));
    return address;
  };

  const Address table = runtime.allocate_shared(gpu, Bytes{(limits::queues + 1) * sizeof(QueueLog)});
  table_ = pointer_to<QueueLog>(table);
  const Address variable = address_of_symbol("aqlsim_probe_log", HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS);
  check(runtime.hsa_memory_copy(pointer_to<void>(variable), &table, sizeof table));

  const Probe probe{address_of_symbol("aqlsim_probe.kd", HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT),
                    runtime.allocate_shared(gpu, Bytes{(probe_tags + 1) * probe_kernarg_size.value}),
                    probe_kernarg_size};
  kernel_object_ = probe.kernel_object.value;
  return probe;
}

std::span<LaunchReport> ProbeLog::add_queue(const Runtime& runtime, const GpuAgent& gpu, const hsa_queue_t* queue,
                                            PacketCount packets) {
  const std::size_t count = std::bit_ceil(packets.value);
  auto* reports = pointer_to<LaunchReport>(runtime.allocate_shared(gpu, Bytes{count * sizeof(LaunchReport)}));
  table_[queues_++] = {address_of(queue).value, reports, count - 1};
  return {reports, count};
}

} // namespace aqlsim::rocr

#include "process/inquiry.hpp"
#include "rocr/runtime.hpp"

namespace aqlsim {

template <class Wire> void wire_fields(Wire& wire, RocrGpu& gpu) {
  wire(gpu.architecture, gpu.product, gpu.smallest_ring, gpu.visible_memory, gpu.device_rings, gpu.hdp_flush,
       gpu.barrier_value, gpu.probe);
}
template <class Wire> void wire_fields(Wire& wire, RocrInfo& info) { wire(info.library, info.emulated, info.gpus); }

RocrInfo query_rocr(const std::optional<EmulatorOptions>& emulator) {
  return inquire("ROCr", [&emulator] {
    const rocr::Runtime runtime{emulator, rocr::RingHome::device};
    RocrInfo info{runtime.library(), runtime.emulated()};
    for (const rocr::GpuAgent& gpu : runtime.gpus()) {
      info.gpus.emplace_back(gpu.facts).device_rings = runtime.puts_rings_on(gpu);
    }
    return info;
  });
}

} // namespace aqlsim

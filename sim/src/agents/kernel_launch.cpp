// The start and the end of a dispatch.
#include "agents/wavefronts.hpp"

#include <aqlsim/sim/check.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim::sim {
namespace {

struct Grid {
  std::uint64_t workgroups = 1;
  std::uint64_t wavefronts = 1;
};

Grid grid_of(const KernelDispatch& dispatch) {
  Grid grid;
  std::uint64_t items = 1;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const std::uint64_t size = std::max<std::uint64_t>(dispatch.workgroup_size[axis], 1);
    items *= size;
    grid.workgroups =
        std::min<std::uint64_t>(grid.workgroups * ((dispatch.grid_size[axis] + size - 1) / size), 1U << 20U);
  }
  grid.wavefronts = (items + wavefront_size - 1) / wavefront_size;
  return grid;
}

} // namespace

void Wavefronts::start_kernel(LaunchId id) {
  const Launch& started = around_->launches[id];
  const PacketKind kind = kind_of(started.packet);
  if (is_barrier(kind)) {
    return;
  }
  Caches& caches = around_->caches;
  const GpuId gpu = around_->memory.layout.queues[started.queue.value].gpu;
  caches.acquire_for_packet(gpu, started.packet.header().acquire());
  caches.keep();

  const auto dispatch = started.packet.as<KernelDispatch>();
  const Region* code = around_->memory.regions.find(dispatch.kernel_object, RegionKind::kernel);
  if (!runs_kernel(kind) || code == nullptr) {
    return;
  }
  if (kind != PacketKind::kernel_dispatch) {
    throw Undecided("not modelled: a kernel body launched by an extended dispatch packet");
  }
  const Grid grid = grid_of(dispatch);
  if (table.size() + grid.workgroups * grid.wavefronts > limits::wavefronts.value) {
    throw Undecided(fmt::format("a run launches more than the limit of {} wavefronts", limits::wavefronts.value));
  }
  const KernelId kernel{code->object};
  for (std::uint32_t workgroup = 0; workgroup < grid.workgroups; ++workgroup) {
    const WaveId leader{table.size()};
    for (std::uint32_t wavefront = 0; wavefront < grid.wavefronts; ++wavefront) {
      const WaveIdentity identity{workgroup, wavefront, dispatch.kernarg_address};
      const std::tuple key{kernel, identity, around_->bodies.scripted ? std::size_t{table.size()} : 0};
      auto start = starts_.find(key);
      if (start == starts_.end()) {
        start = starts_.emplace(key, around_->programs.add(around_->bodies.wave_body(kernel, identity, table.size())))
                    .first;
      }
      caches.add_wave(leader, gpu);
      go_on(table.add(start->second, id), {}, start->second);
    }
  }
}

bool Wavefronts::have_finished(LaunchId id) const {
  for (WaveId wave; wave.value < table.size(); ++wave.value) {
    if (table.launch(wave) == id && (!table.has_finished(wave) || order.has_unserved(wave))) {
      return false;
    }
  }
  return true;
}

void Wavefronts::finish_kernel(LaunchId id) {
  const Launch& finished = around_->launches[id];
  Caches& caches = around_->caches;
  const GpuId gpu = around_->memory.layout.queues[finished.queue.value].gpu;
  for (WaveId wave; wave.value < table.size(); ++wave.value) {
    if (table.launch(wave) == id) {
      table.set_window(wave, {});
      caches.remove_wave(wave);
      caches.wait_for_stores(wave);
    }
  }
  // A barrier packet does both its fences once its condition is met.
  if (is_barrier(kind_of(finished.packet))) {
    caches.acquire_for_packet(gpu, finished.packet.header().acquire());
  }
  caches.release_for_packet(gpu, finished.packet.header().release());
  caches.keep();
}

} // namespace aqlsim::sim

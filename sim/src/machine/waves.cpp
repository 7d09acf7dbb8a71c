// What wavefronts do.
#include "machine/machine.hpp"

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

void Machine::keep(const Caches& changed) {
  for (const InFlight& overtaken : changed.overtaken) {
    overtaken_loads_.emplace(overtaken.load, overtaken.value);
  }
  set(device_, devices_.intern(changed.state));
}

// Only loads with a write behind them are tracked; load_order.cpp finds those with a load behind them.
void Machine::track_in_flight(DeviceState& state, WaveId wave, Position before, std::uint64_t value) {
  const Op& op = *programs_.op_at(before);
  std::erase_if(state.in_flight, [&](const InFlight& earlier) {
    return earlier.wave == wave && (waits_for_loads(op) || (op.reads() && earlier.op->cell == op.cell));
  });
  if (op.kind == EventKind::load && first_write_from(programs_, state.waves[wave.value].at) != nullptr) {
    state.in_flight.insert(std::ranges::upper_bound(state.in_flight, wave, {}, &InFlight::wave),
                           {wave, before.branch, &op, value});
  }
}

void Machine::start_kernel(LaunchId id) {
  const Launch& started = launch(id);
  const PacketKind kind = kind_of(started.packet);
  if (is_barrier(kind)) {
    return;
  }
  const GpuId gpu = model_.layout.queues[started.queue.value].gpu;
  Caches changed = caches();
  changed.acquire_for_packet(gpu, started.packet.header().acquire());

  const auto dispatch = started.packet.as<KernelDispatch>();
  const Place code = place_of(dispatch.kernel_object);
  const ThreadId first{all_threads().value};
  if (runs_kernel(kind) && code.space == Space::kernel && code.index < model_.layout.kernels.size()) {
    const Grid grid = grid_of(dispatch);
    if (kind != PacketKind::kernel_dispatch) {
      throw Undecided("not modelled: a kernel body launched by an extended dispatch packet");
    }
    if (changed.state.waves.size() + grid.workgroups * grid.wavefronts > limits::wavefronts.value) {
      throw Undecided(fmt::format("a run launches more than the limit of {} wavefronts", limits::wavefronts.value));
    }
    for (std::uint32_t workgroup = 0; workgroup < grid.workgroups; ++workgroup) {
      const WaveId leader{static_cast<std::uint32_t>(changed.state.waves.size())};
      for (std::uint32_t wavefront = 0; wavefront < grid.wavefronts; ++wavefront) {
        const WaveIdentity identity{workgroup, wavefront, dispatch.kernarg_address};
        const std::size_t ordinal = changed.state.waves.size();
        const auto [start, added] =
            wave_starts_.try_emplace({KernelId{code.index}, identity, cast_->scripted ? ordinal : 0});
        if (added) {
          start->second = programs_.add(cast_->wave_body(KernelId{code.index}, identity, ordinal));
        }
        changed.add_wave({start->second, id, leader, gpu});
      }
    }
  }
  changed.forget_finished();
  keep(changed);
  for (ThreadId thread = first; thread.value < all_threads().value; ++thread.value) {
    run_wave_ahead(thread);
  }
}

bool Machine::waves_finished(LaunchId id) const {
  return std::ranges::all_of(device().waves, [id](const Wave& wave) { return wave.launch != id || wave.finished(); });
}

void Machine::finish_kernel(LaunchId id) {
  const Launch& finished = launch(id);
  const GpuId gpu = model_.layout.queues[finished.queue.value].gpu;
  Caches changed = caches();
  for (WaveId wave; wave.value < changed.state.waves.size(); ++wave.value) {
    if (changed.state.waves[wave.value].launch == id) {
      changed.wait_for_stores(wave);
    }
  }
  std::erase_if(changed.state.in_flight,
                [&](const InFlight& load) { return changed.state.waves[load.wave.value].launch == id; });
  // A barrier packet does both its fences once its condition is met.
  if (is_barrier(kind_of(finished.packet))) {
    changed.acquire_for_packet(gpu, finished.packet.header().acquire());
  }
  changed.release_for_packet(gpu, finished.packet.header().release());
  keep(changed);
}

// Fences are moves of their own, since they act on caches that other wavefronts share.
void Machine::run_wave_ahead(ThreadId thread) {
  for (const Op* op = nullptr; reductions_.lazy_drains && !fault_ && (op = next_op(thread)) != nullptr;) {
    if (stops_at(thread, *op) || (op->kind != EventKind::store && op->kind != EventKind::observe)) {
      return;
    }
    execute_wave(thread, 0);
  }
}

bool Machine::can_pass_barrier(WaveId wave) const {
  const Wave& own = device().waves[wave.value];
  return std::ranges::all_of(device().waves, [&](const Wave& other) {
    return other.leader != own.leader || other.finished() || other.barriers_passed > own.barriers_passed ||
           (other.barriers_passed == own.barriers_passed &&
            programs_.op_at(other.at)->kind == EventKind::workgroup_barrier);
  });
}

bool Machine::can_execute_wave(ThreadId thread, std::size_t age) {
  const Op* op = next_op(thread);
  if (op == nullptr) {
    return false;
  }
  if (op->reads() && op->trouble == Trouble::none) {
    return age < caches().readable(wave_of(thread), *op).size();
  }
  return age == 0 && (op->kind != EventKind::workgroup_barrier || can_pass_barrier(wave_of(thread)));
}

// A wait that reads a value which does not end it stays where it is, and has lost the older values.
void Machine::execute_wave(ThreadId thread, std::size_t age) {
  const Position at = position(thread);
  const Op& op = *programs_.op_at(at);
  if (stops_at(thread, op)) {
    return;
  }
  log(Action::execute, thread.value, age);
  const WaveId id = wave_of(thread);
  Caches changed = caches();
  Wave& wave = changed.state.waves[id.value];
  const std::uint64_t value = op.reads() ? op.value_in(changed.read(id, op, age)) : 0;
  if (is_locked(op.kind)) {
    changed.update(id, op, locked_result(op.event, value) << op.shift() & op.mask);
  } else if (op.kind == EventKind::store) {
    changed.store(id, op);
  } else if (op.kind == EventKind::acquire) {
    changed.acquire(id, level_of(op.event.scope));
  } else if (op.kind == EventKind::release) {
    changed.release(id, level_of(op.event.scope));
  } else if (op.kind == EventKind::wait_for_memory) {
    changed.wait_for_stores(id);
  } else if (op.kind == EventKind::workgroup_barrier) {
    for (WaveId other; other.value < changed.state.waves.size(); ++other.value) {
      const Wave& member = changed.state.waves[other.value];
      if (member.leader == wave.leader && member.barriers_passed == wave.barriers_passed && !member.finished()) {
        changed.release(other, Level::workgroup);
      }
    }
    changed.acquire(id, Level::workgroup);
    ++wave.barriers_passed;
  }
  if (yields_value(op.kind)) {
    wave.at = programs_.after(at, value);
  } else if (op.kind != EventKind::wait || op.event.condition.holds(value)) {
    wave.at = programs_.after(at);
  }
  if (wave.at != at || op.kind != EventKind::wait) {
    track_in_flight(changed.state, id, at, value);
  }
  if (wave.finished()) {
    changed.forget_finished();
  }
  keep(changed);
}

} // namespace aqlsim::sim

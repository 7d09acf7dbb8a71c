#include "search/run_ahead.hpp"

#include <algorithm>

namespace aqlsim::sim {
namespace {

/// The read index only grows.
bool is_met_for_good(const Machine& machine, const Op& op) {
  const Condition& condition = op.event.condition;
  return op.kind == EventKind::wait && op.in(RegionKind::read_index) && condition.comparison == Comparison::at_least &&
         condition.mask == ~std::uint64_t{0} && op.event.width == 8 && condition.holds(machine.memory.words[op.cell]);
}

void run_host_ahead(Machine& machine, ThreadId thread) {
  for (const Op* op = nullptr; !machine.faults.halted() && (op = machine.threads.next_op(thread)) != nullptr;) {
    if (StoreBuffers::enters_buffer(*op)) {
      machine.threads.issue_stores(thread);
    } else if (op->trouble == Trouble::none &&
               (op->reads_clock() || (op->reads() && !is_met_for_good(machine, *op)) ||
                (op->kind == EventKind::mfence && !machine.host_memory.is_drained(thread)))) {
      return;
    } else {
      machine.threads.execute(thread);
    }
  }
}

/// A load that something has passed may be served late only until the wavefront does something that depends on it.
/// So may one of another wavefront that a store must stay behind.
bool may_end_a_flight(const Machine& machine, WaveId wave, const Op& next) {
  bool found = false;
  machine.waves.order.for_each_member(wave, [&](WaveId member) {
    const IssueWindow& window = machine.waves.table.window(member);
    found = found || std::ranges::any_of(window, [&](const Issued& entry) {
              return entry.flight == Flight::loaded &&
                     (member == wave ? &entry != &window.back() : entry.fenced != 0 && entry.op->overlaps(next));
            });
  });
  return found;
}

void end_used_loads(Machine& machine, WaveId wave) {
  for (Serving serving{0, Wavefronts::as_loaded};;) {
    const IssueWindow& window = machine.waves.table.window(wave);
    const std::optional<std::size_t> index = find_in_flight(window, serving.position);
    if (!index || *index + 1 == window.size()) {
      return;
    }
    if (window[*index].flight == Flight::loaded && uses_result(machine.programs, window, *index, std::nullopt)) {
      machine.waves.serve(wave, serving);
      serving.position = 0;
    } else {
      ++serving.position;
    }
  }
}

// Fences are moves of their own, since they act on caches that other wavefronts share.
void run_wave_ahead(Machine& machine, WaveId wave, bool issues_atomics) {
  for (const Op* op = nullptr; !machine.faults.halted() && (op = machine.waves.next_op(wave)) != nullptr;) {
    const bool is_local = op->kind == EventKind::store || op->kind == EventKind::observe ||
                          op->kind == EventKind::size_kernargs || op->kind == EventKind::fail;
    if ((!is_local && !is_locked(op->kind)) || may_end_a_flight(machine, wave, *op)) {
      return;
    }
    if (is_local && machine.waves.choices(wave) != 0) {
      machine.waves.execute(wave, 0);
    } else if (issues_atomics && can_leave_behind(machine, wave)) {
      machine.waves.issue(wave);
    } else {
      return;
    }
    settle_used_loads(machine, wave);
  }
}

} // namespace

void run_ahead(Machine& machine, ThreadId thread, bool issues_atomics) {
  machine.is_host(thread) ? run_host_ahead(machine, thread)
                          : run_wave_ahead(machine, machine.waves.wave_of(thread), issues_atomics);
}

bool can_leave_behind(Machine& machine, WaveId wave) {
  Wavefronts& waves = machine.waves;
  if (!waves.can_issue(wave) || machine.spins(waves.thread_of(wave))) {
    return false;
  }
  const IssueWindow window = waves.window_with_next(wave);
  const Op* after = machine.programs.op_at(machine.programs.past(window.back().at, window.back().value));
  return !WaveOrder::waits_for_all(after) && waves.order.may_go_on(window, *after);
}

void settle_used_loads(Machine& machine, WaveId wave) {
  if (machine.faults.halted()) {
    return;
  }
  end_used_loads(machine, wave);
  WaveTable& table = machine.waves.table;
  while (true) {
    const IssueWindow& window = table.window(wave);
    const auto round = std::ranges::find(window, table.position(wave), &Issued::at);
    if (round == window.end() || std::ranges::count(round, window.end(), Flight::unserved, &Issued::flight) != 0) {
      return;
    }
    if (std::none_of(round, window.end(), std::mem_fn(&Issued::is_in_flight))) {
      table.set_window(wave, {window.begin(), round});
      return;
    }
    const auto last = static_cast<std::uint16_t>(std::ranges::count_if(window, &Issued::is_in_flight) - 1);
    machine.waves.serve(wave, {last, Wavefronts::as_loaded});
  }
}

} // namespace aqlsim::sim

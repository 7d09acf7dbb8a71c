#include "search/moves.hpp"

#include "search/run_ahead.hpp"

#include <algorithm>

namespace aqlsim::sim {
namespace {

Duty owed_if(bool owed) { return owed ? Duty::owed : Duty::optional; }

/// An unserved access that the wavefront cannot go on without, or the one that must be served before that. Among those
/// that nobody looks at, the order makes no difference.
std::optional<std::size_t> blocker_of(const Wavefronts& waves, WaveId wave) {
  const IssueWindow& window = waves.table.window(wave);
  const Op* next = waves.next_op(wave);
  const auto first_unserved = [&window](const auto& is_wanted) -> std::optional<std::size_t> {
    const auto found = std::ranges::find_if(
        window, [&](const Issued& entry) { return entry.flight == Flight::unserved && is_wanted(*entry.op); });
    return found != window.end() ? std::optional{static_cast<std::size_t>(found - window.begin())} : std::nullopt;
  };
  std::optional<std::size_t> needed = WaveOrder::waits_for_all(next) ? first_unserved([](const Op&) { return true; })
                                                                     : waves.order.needed_by(window, *next);
  if (!needed && next != nullptr && is_access(next->kind)) {
    needed = first_unserved([next](const Op& op) {
      return op.overlaps(*next) || (next->kind == EventKind::wait && op.kind == EventKind::load);
    });
  }
  for (std::optional<std::size_t> later; needed && needed != later;) {
    later = needed;
    needed = first_unserved([&](const Op& op) { return op.overlaps(*window[*later].op); });
  }
  return needed;
}

} // namespace

bool MoveLister::list(std::vector<Move>& moves) {
  Machine& machine = *machine_;
  if (machine.has_kernels && machine.waves.is_contradicted()) {
    machine.faults.drop_run();
    return false;
  }
  moves_ = &moves;
  const std::size_t first = moves.size();
  demand_.gather();
  for (ThreadId thread; thread.value < machine.threads.count().value; ++thread.value) {
    list_thread(thread);
  }
  for (PacketProcessor& processor : machine.processors) {
    list_processor(processor);
  }
  if (machine.has_kernels) {
    for (WaveId wave; wave.value < machine.waves.table.size(); ++wave.value) {
      list_wave(wave);
    }
    list_write_backs();
  }
  const std::span<const Move> listed = std::span{moves}.subspan(first);
  const auto executes = [](const Move& move) { return move.step.action == Action::execute; };
  if (std::ranges::any_of(listed, [&](const Move& move) { return move.duty == Duty::owed && !executes(move); }) ||
      std::ranges::any_of(listed, [&](const Move& move) {
        return move.duty == Duty::owed && !machine.spins(ThreadId{move.step.agent});
      })) {
    return true;
  }
  if (const std::optional<Step> step = leftover()) {
    add(*step);
    return true;
  }
  machine.observers.on_end();
  // An outcome shows memory, so it can tell which stores the caches have kept.
  for (Step step{Action::write_back};
       machine.threads.are_observed() && step.index < machine.caches.state().dirty.size(); ++step.index) {
    if (machine.can(step)) {
      add(step, Duty::optional);
    }
  }
  return false;
}

bool MoveLister::stays_put(ThreadId thread, const Op& op, std::uint64_t value) {
  if (op.kind == EventKind::wait) {
    return !op.event.condition.holds(value);
  }
  const Position at = machine_->position(thread);
  return only_reads(op, value) && machine_->programs.after(at, value) == at;
}

void MoveLister::list_thread(ThreadId thread) {
  Machine& machine = *machine_;
  const Op* op = machine.threads.next_op(thread);
  const bool reads = op != nullptr && op->reads() && op->trouble == Trouble::none;
  const std::size_t choices = op != nullptr ? machine.threads.choices(thread, *op) : 0;
  for (Step step{Action::execute, thread.value}; step.index < choices; ++step.index) {
    if (!reductions_.lazy_drains && !machine.can(step)) {
      continue;
    }
    if (!reads || !stays_put(thread, *op, machine.host_memory.value(thread, *op, step.index))) {
      add(step, owed_if(step.index == 0));
    } else if (op->in(RegionKind::ring) && op->kind != EventKind::wait &&
               machine.processor(op->queue()).phase(op->slot) == SlotPhase::fetched) {
      add(step, Duty::optional);
    }
  }
  if (!machine.host_memory.is_drained(thread)) {
    list_drains(thread);
  }
}

void MoveLister::list_drains(ThreadId thread) {
  Machine& machine = *machine_;
  const StoreBuffer& own = machine.host_memory.buffer(thread);
  if (!reductions_.lazy_drains) {
    for (Step step{Action::drain, thread.value}; step.index < own.stores.size(); ++step.index) {
      if (machine.can(step)) {
        add(step);
      }
    }
    return;
  }
  // A processor may look at any moment, and a GPU's cache can tell in which order the parts of a word landed.
  const auto is_watched = [&](std::uint32_t position) {
    const Op& op = *own.stores[position].op;
    return op.in(RegionKind::buffer) ? machine.has_kernels : !op.sets_type();
  };
  for (const std::uint32_t position : own.notable) {
    if (is_watched(position)) {
      add({Action::drain, thread.value, position});
    }
  }
  // A header further on can only be prefetched, which shows a fault at once or changes nothing, unless a
  // locked operation then writes its kernargs or its signal.
  for (const std::uint32_t position : own.notable) {
    if (const Op& op = *own.stores[position].op; op.sets_type()) {
      const PacketProcessor& processor = machine.processor(op.queue());
      const bool awaited = !probes_ || demand_.has_locked_write() || op.slot == processor.ring().slot(processor.next());
      add({Action::drain, thread.value, position}, awaited ? Duty::owed : Duty::probe);
    }
  }
  for (std::uint32_t position = 0; demand_.may_cover(own.cell_bits) && position < own.stores.size(); ++position) {
    const Op& op = *own.stores[position].op;
    if (demand_.may_cover(op.cell_bit()) &&
        !(std::ranges::binary_search(own.notable, position) && is_watched(position)) && demand_.covers(op, thread)) {
      add({Action::drain, thread.value, position});
    }
  }
}

void MoveLister::list_processor(PacketProcessor& processor) {
  const bool eager = reductions_.eager_processor;
  const QueueId queue = processor.queue;
  if (!eager) {
    list_fetches(processor);
  }
  if (processor.can_launch()) {
    add({Action::launch, queue.value}, owed_if(processor.owes_progress()));
  }
  if (!processor.is_idle()) {
    list_running(processor);
  }
  // The slot is given back only when someone looks; until then it is the processor's, which is the worse case.
  // Hardware may hold it until its packet has completed.
  if (processor.has_reset_header()) {
    add({Action::advance_read_index, queue.value}, owed_if(!processor.oldest_is_running()));
  } else if ((!eager || demand_.reads_ring(queue) || demand_.reads_read_index(queue)) && processor.can_reset_header()) {
    add({!eager || demand_.reads_ring(queue) ? Action::reset_header : Action::advance_read_index, queue.value},
        owed_if(!processor.oldest_is_running()));
  }
}

void MoveLister::list_fetches(PacketProcessor& processor) {
  const Ring& ring = processor.ring();
  const PacketId next = processor.next();
  const PacketId covered = std::max(processor.covered_until(), next + PacketCount{1});
  for (PacketId id = next; ring.has_slot_for(id); ++id.value) {
    if (id >= covered && !ring.is_touched(id)) {
      continue;
    }
    const auto index = static_cast<std::uint32_t>(id.value - ring.read_index().value);
    if (processor.can_fetch_tail(id)) {
      add({Action::fetch_tail, processor.queue.value, index}, Duty::optional);
    }
    if (processor.can_fetch(id)) {
      add({Action::fetch, processor.queue.value, index}, owed_if(id == next && processor.owes_progress()));
    }
  }
  if (processor.can_sleep()) {
    add({Action::sleep, processor.queue.value}, Duty::optional);
  }
}

void MoveLister::list_running(PacketProcessor& processor) {
  for (std::uint32_t position = 0; position < processor.running_count(); ++position) {
    const Launch& packet = processor.running_packet(position);
    for (std::uint32_t dependency = 0; dependency < packet.dependencies.count; ++dependency) {
      if (const std::uint32_t index = position * PacketProcessor::dependency_stride + dependency;
          processor.can_satisfy(index)) {
        add({Action::satisfy, processor.queue.value, index});
      }
    }
    const bool awaited = !reductions_.eager_processor || !completes_quietly(*machine_, packet.packet) ||
                         (processor.next_is_fetched() && !processor.can_launch());
    if (awaited && processor.can_complete(position)) {
      add({Action::complete, processor.queue.value, position});
    }
  }
}

void MoveLister::list_wave(WaveId wave) {
  Machine& machine = *machine_;
  const ThreadId thread = machine.waves.thread_of(wave);
  const Op* op = machine.waves.next_op(wave);
  const std::size_t choices = machine.waves.choices(wave);
  const bool issues = can_leave_behind(machine, wave);
  if (issues) {
    add({Action::issue, thread.value});
  }
  // An access that is issued can be served at any moment, so it need not be performed at once as well.
  const bool only_issues = issues && reductions_.lazy_drains && choices == 1;
  for (std::uint32_t age = 0; age < choices && !only_issues; ++age) {
    // A cache may keep its oldest value for ever.
    const bool oldest = age + 1 == choices;
    if (!oldest || !op->reads() || op->trouble != Trouble::none ||
        !stays_put(thread, *op, machine.value_for(thread, *op))) {
      add({Action::execute, thread.value, age}, owed_if(oldest));
    }
  }
  if (!machine.waves.table.window(wave).empty()) {
    list_servings(wave, choices == 0 && !issues ? blocker_of(machine.waves, wave) : std::nullopt);
  }
}

bool MoveLister::is_awaited(const Op& write, ThreadId by) const {
  const bool is_watched =
      write.lies_in.meets({RegionKind::signal, RegionKind::doorbell, RegionKind::write_index}) || write.sets_type();
  return !reductions_.lazy_drains || is_watched || demand_.covers(write, by);
}

void MoveLister::list_servings(WaveId wave, std::optional<std::size_t> blocker) {
  Machine& machine = *machine_;
  Wavefronts& waves = machine.waves;
  const ThreadId thread = waves.thread_of(wave);
  const IssueWindow& window = waves.table.window(wave);
  bool blocks_a_release = false;
  waves.order.for_each_member(wave, [&](WaveId member) {
    const Op* next = waves.next_op(member);
    blocks_a_release =
        blocks_a_release || (next != nullptr && next->kind == EventKind::release && next->event.scope >= Scope::agent);
  });
  Serving serving;
  for (const Issued& entry : window) {
    if (entry.flight == Flight::loaded && &entry != &window.back()) {
      if (waves.value_if_served(wave, serving).value_or(entry.value) != entry.value) {
        add({Action::serve, thread.value, serving.index()}, Duty::optional);
      }
    } else if (entry.flight == Flight::unserved) {
      const std::size_t choices = entry.op->reads() ? machine.caches.readable(wave, *entry.op).size() : 1;
      const bool needed = blocker == static_cast<std::size_t>(&entry - window.data()) ||
                          (blocks_a_release && entry.fenced != 0) || choices > 1 || is_awaited(*entry.op, thread);
      for (Serving aged = serving; needed && aged.age < choices; ++aged.age) {
        if (waves.value_if_served(wave, aged)) {
          add({Action::serve, thread.value, aged.index()}, owed_if(aged.age == 0));
        }
      }
    }
    serving.position = static_cast<std::uint16_t>(serving.position + (entry.is_in_flight() ? 1 : 0));
  }
}

void MoveLister::list_write_backs() {
  const Caches& caches = machine_->caches;
  for (std::uint32_t position = 0; position < caches.state().dirty.size(); ++position) {
    const Dirty& dirty = caches.state().dirty[position];
    if (caches.can_write_back(position) && is_awaited(*dirty.op, machine_->waves.thread_of(dirty.wave))) {
      add({Action::write_back, 0, position}, owed_if(caches.owes_write_back(position)));
    }
  }
}

// What was put off, now that nothing else is left to do.
std::optional<Step> MoveLister::leftover() {
  Machine& machine = *machine_;
  for (ThreadId thread; thread.value < machine.threads.count().value; ++thread.value) {
    if (!machine.host_memory.is_drained(thread)) {
      return Step{Action::drain, thread.value, all_left};
    }
  }
  for (WaveId wave; wave.value < machine.waves.table.size(); ++wave.value) {
    const IssueWindow& window = machine.waves.table.window(wave);
    for (Serving serving; const std::optional<std::size_t> index = find_in_flight(window, serving.position);
         ++serving.position) {
      if (window[*index].flight == Flight::unserved && machine.waves.value_if_served(wave, serving)) {
        return Step{Action::serve, machine.waves.thread_of(wave).value, serving.index()};
      }
    }
  }
  for (std::uint32_t position = 0; position < machine.caches.state().dirty.size(); ++position) {
    if (machine.caches.can_write_back(position) && machine.caches.owes_write_back(position)) {
      return Step{Action::write_back, 0, position};
    }
  }
  for (const PacketProcessor& processor : machine.processors) {
    for (std::uint32_t position = 0; position < processor.running_count(); ++position) {
      if (processor.can_complete(position)) {
        return Step{Action::complete, processor.queue.value, position};
      }
    }
    if (processor.ring().read_index() < processor.next() && !processor.oldest_is_running()) {
      return Step{Action::advance_read_index, processor.queue.value, all_left};
    }
  }
  return std::nullopt;
}

} // namespace aqlsim::sim

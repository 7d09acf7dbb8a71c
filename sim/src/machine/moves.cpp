// Which moves a state has. The reduction is here: a write that nothing is about to look at gets no move of its own,
// and happens when something needs it. Any run can be rearranged so, without changing what anyone reads.
#include "machine/machine.hpp"

#include <algorithm>

namespace aqlsim::sim {
namespace {

Duty owed_if(bool owed) { return owed ? Duty::owed : Duty::optional; }

bool has_bit(std::uint64_t bits, QueueId queue) { return (bits >> queue.value & 1U) != 0; }

} // namespace

bool Machine::list_moves(std::vector<Move>& moves) {
  const std::size_t first = moves.size();
  gather_demand();
  for (ThreadId thread; thread.value < threads_.size(); ++thread.value) {
    list_thread_moves(thread, moves);
  }
  for (QueueId queue; queue.value < queues_.size(); ++queue.value) {
    list_queue_moves(queue, moves);
  }
  if (has_kernels_) {
    list_device_moves(moves);
  }
  const std::span<const Move> listed = std::span{moves}.subspan(first);
  const auto executes = [](const Move& move) { return move.step.action == Action::execute; };
  if (std::ranges::any_of(listed, [&](const Move& move) { return move.duty == Duty::owed && !executes(move); }) ||
      std::ranges::any_of(
          listed, [&](const Move& move) { return move.duty == Duty::owed && !spins(ThreadId{move.step.agent}); })) {
    return true;
  }
  if (const std::optional<Step> leftover = leftover_move()) {
    moves.push_back({*leftover});
    return true;
  }
  if (has_work_left()) {
    raise({Fault::Kind::stuck});
  }
  // An outcome shows memory, so it can tell which stores the caches have kept.
  for (Step step{Action::write_back}; observing_ && has_kernels_ && step.index < device().dirty.size(); ++step.index) {
    if (can(step)) {
      moves.push_back({step, Duty::optional});
    }
  }
  return false;
}

void Machine::gather_demand() {
  demand_.reads.clear();
  demand_.contended_cells = demand_.read_indices = demand_.rings = 0;
  demand_.locked_buffer = false;
  std::uint64_t used_cells = 0;
  for (ThreadId thread, end{all_threads().value}; thread < end; ++thread.value) {
    std::uint64_t cells = thread.value < threads_.size() ? buffer(thread).cell_bits : 0;
    if (const Op* op = next_op(thread); op != nullptr && op->reads() && op->trouble == Trouble::none) {
      demand_.reads.emplace_back(thread, op);
      cells |= op->cell_bit();
      demand_.locked_buffer = demand_.locked_buffer || (op->space == Space::buffer && is_locked(op->kind));
      if (op->space == Space::read_index) {
        demand_.read_indices |= std::uint64_t{1} << op->object;
      } else if (op->space == Space::ring) {
        demand_.rings |= std::uint64_t{1} << op->object;
        demand_.contended_cells |= std::uint64_t{1} << op->slot.value % 64;
      }
    }
    demand_.contended_cells |= used_cells & cells;
    used_cells |= cells;
  }
  if (has_kernels_) {
    for (const Dirty& dirty : device().dirty) {
      demand_.contended_cells |= dirty.op->cell_bit();
    }
    for (const InFlight& load : device().in_flight) {
      demand_.reads.emplace_back(ThreadId{host_threads().value + load.wave.value}, load.op);
      demand_.contended_cells |= load.op->cell_bit();
    }
  }
}

bool Machine::is_demanded(const Op& store, ThreadId by) const {
  for (const auto& [reader, op] : demand_.reads) {
    // A thread may read a slot too late even if the header is its own.
    if ((reader != by && op->cell == store.cell) || (store.sets_type() && op->slot == store.slot)) {
      return true;
    }
  }
  for (ThreadId other; other.value < threads_.size(); ++other.value) {
    const StoreBuffer& theirs = buffer(other);
    if (other != by && (theirs.cell_bits & store.cell_bit()) != 0 &&
        std::ranges::any_of(theirs.stores, [&](const Pending& pending) { return pending.op->cell == store.cell; })) {
      return true;
    }
  }
  return has_kernels_ && std::ranges::any_of(device().dirty, [&](const Dirty& dirty) {
           return dirty.op->cell == store.cell &&
                  (dirty.wave.value + threads_.size() != by.value || dirty.op->mask != store.mask);
         });
}

bool Machine::stays_put(ThreadId thread, const Op& op, std::uint64_t value) {
  if (op.kind == EventKind::wait) {
    return !op.event.condition.holds(value);
  }
  const Position at = position(thread);
  return only_reads(op, value) && programs_.after(at, value) == at;
}

void Machine::list_thread_moves(ThreadId thread, std::vector<Move>& moves) {
  if (const Op* op = next_op(thread); op != nullptr && (reductions_.lazy_drains || can_execute(thread))) {
    const bool reads = op->reads() && op->trouble == Trouble::none;
    const bool reads_owned_slot = reads && op->space == Space::ring && phase(op->slot) == SlotPhase::fetched;
    if (!reads || !stays_put(thread, *op, op->value_in(forwarded(thread, *op)))) {
      moves.push_back({{Action::execute, thread.value}});
    } else if (reads_owned_slot && op->kind != EventKind::wait) {
      moves.push_back({{Action::execute, thread.value}, Duty::optional});
    }
  }
  if (buffer_state(thread) != BufferState{}) {
    list_drains(thread, moves);
  }
}

void Machine::list_drains(ThreadId thread, std::vector<Move>& moves) {
  const StoreBuffer& own = buffer(thread);
  if (!reductions_.lazy_drains) {
    for (Step step{Action::drain, thread.value}; step.index < own.stores.size(); ++step.index) {
      if (can(step)) {
        moves.push_back({step});
      }
    }
    return;
  }
  for (const std::uint32_t position : own.watched) {
    moves.push_back({{Action::drain, thread.value, position}});
  }
  // A header further on can only be prefetched, which shows a fault at once or changes nothing, unless a
  // locked operation then writes its kernargs.
  for (const auto& [position, op] : own.headers) {
    const QueueId queue{op->object};
    const bool awaited = !probes_ || demand_.locked_buffer || op->slot == model_.slot(queue, next_packet(queue));
    moves.push_back({{Action::drain, thread.value, position}, awaited ? Duty::owed : Duty::probe});
  }
  if ((own.cell_bits & demand_.contended_cells) == 0) {
    return;
  }
  for (std::uint32_t position = 0; position < own.stores.size(); ++position) {
    const Op& op = *own.stores[position].op;
    if ((op.cell_bit() & demand_.contended_cells) != 0 && !std::ranges::binary_search(own.watched, position) &&
        is_demanded(op, thread)) {
      moves.push_back({{Action::drain, thread.value, position}});
    }
  }
}

void Machine::list_queue_moves(QueueId queue, std::vector<Move>& moves) {
  const bool eager = reductions_.eager_processor;
  if (!eager) {
    list_fetches(queue, moves);
  }
  if (can_launch(queue)) {
    moves.push_back({{Action::launch, queue.value}, owed_if(owes_progress(queue))});
  }
  if (word(queues_[queue.value].running) != 0) {
    list_running_moves(queue, moves);
  }
  // The slot is given back only when someone looks; until then it is the processor's, which is the worse case.
  // Hardware may hold it until its packet has completed.
  if (word(queues_[queue.value].reset) != 0) {
    moves.push_back({{Action::advance_read_index, queue.value}, owed_if(!oldest_is_running(queue))});
  } else if ((!eager || has_bit(demand_.rings | demand_.read_indices, queue)) &&
             can_step_queue({Action::reset_header, queue.value})) {
    const Action action = !eager || has_bit(demand_.rings, queue) ? Action::reset_header : Action::advance_read_index;
    moves.push_back({{action, queue.value}, owed_if(!oldest_is_running(queue))});
  }
}

void Machine::list_running_moves(QueueId queue, std::vector<Move>& moves) {
  for (std::uint32_t position = 0; position < running_count(queue); ++position) {
    const Launch& packet = running_packet(queue, position);
    for (std::uint32_t dependency = 0; dependency < packet.dependencies.count; ++dependency) {
      if (can_satisfy(queue, position * 8 + dependency)) {
        moves.push_back({{Action::satisfy, queue.value, position * 8 + dependency}});
      }
    }
    const bool awaited =
        !packet.quiet || !reductions_.eager_processor || (next_is_fetched(queue) && !can_launch(queue));
    if (awaited && can_complete(queue, position)) {
      moves.push_back({{Action::complete, queue.value, position}});
    }
  }
}

void Machine::list_fetches(QueueId queue, std::vector<Move>& moves) {
  const PacketId next = next_packet(queue);
  const PacketId covered = std::max({write_index(queue), rung_until(queue), next + PacketCount{1}});
  const std::uint64_t slots = queues_[queue.value].slots.value;
  const std::vector<WordId>& touched = model_.touched_slots(queue);
  for (PacketId id = next; id.value - read_index(queue).value < slots; ++id.value) {
    if (id >= covered && (id.value % slots >= touched.size() || touched[id.value % slots].value == 0)) {
      continue;
    }
    const auto index = static_cast<std::uint32_t>(id.value - read_index(queue).value);
    for (const Action action : {Action::fetch_tail, Action::fetch}) {
      if (can_step_queue({action, queue.value, index})) {
        moves.push_back(
            {{action, queue.value, index}, owed_if(action == Action::fetch && id == next && owes_progress(queue))});
      }
    }
  }
  if (can_sleep(queue)) {
    moves.push_back({{Action::sleep, queue.value}, Duty::optional});
  }
}

void Machine::list_device_moves(std::vector<Move>& moves) {
  const Caches now = caches();
  for (ThreadId thread{host_threads().value}; thread.value < all_threads().value; ++thread.value) {
    const Op* op = next_op(thread);
    if (op == nullptr || !op->reads() || op->trouble != Trouble::none) {
      if (can_execute_wave(thread, 0)) {
        moves.push_back({{Action::execute, thread.value}});
      }
      continue;
    }
    // A cache may keep its oldest value for ever.
    const std::vector<std::uint64_t> words = now.readable(wave_of(thread), *op);
    for (std::uint32_t age = 0; age < words.size(); ++age) {
      const bool oldest = age + 1 == words.size();
      if (!oldest || !stays_put(thread, *op, op->value_in(words[age]))) {
        moves.push_back({{Action::execute, thread.value, age}, owed_if(oldest)});
      }
    }
  }
  for (std::uint32_t position = 0; position < now.state.dirty.size(); ++position) {
    const Dirty& dirty = now.state.dirty[position];
    const ThreadId writer{host_threads().value + dirty.wave.value};
    if (now.can_write_back(position) &&
        (!reductions_.lazy_drains || dirty.op->space == Space::signal || is_demanded(*dirty.op, writer))) {
      moves.push_back({{Action::write_back, 0, position}, owed_if(now.owes_write_back(position))});
    }
  }
}

// Whether the thread, left alone, would only ever come back to where it is.
bool Machine::spins(ThreadId thread) {
  const Position start = position(thread);
  constexpr std::size_t most_loads = 1024;
  Position at = start;
  for (std::size_t loads = 0; loads < most_loads;) {
    const Op* op = programs_.op_at(at);
    if (op == nullptr || has_effect(*op) || op->kind == EventKind::fail || op->trouble != Trouble::none) {
      return false;
    }
    const std::uint64_t value = op->reads() ? value_for(thread, *op) : 0;
    if (op->kind == EventKind::wait ? !op->event.condition.holds(value) : !only_reads(*op, value)) {
      return false;
    }
    // A wavefront's fence changes what the next round reads, unless it has nothing left to do.
    if (op->kind >= EventKind::acquire && (thread.value < threads_.size() || caches().has_work(wave_of(thread), *op))) {
      return false;
    }
    loads += yields_value(op->kind) ? 1U : 0U;
    at = yields_value(op->kind) ? programs_.after(at, value) : programs_.after(at);
    if (at == start) {
      return true;
    }
  }
  return false;
}

// What was put off, now that nothing else is left to do.
std::optional<Step> Machine::leftover_move() {
  for (ThreadId thread; thread.value < threads_.size(); ++thread.value) {
    if (buffer_state(thread) != BufferState{}) {
      return Step{Action::drain, thread.value, all_left};
    }
  }
  for (std::uint32_t position = 0; has_kernels_ && position < device().dirty.size(); ++position) {
    if (const Caches now = caches(); now.can_write_back(position) && now.owes_write_back(position)) {
      return Step{Action::write_back, 0, position};
    }
  }
  for (QueueId queue; queue.value < queues_.size(); ++queue.value) {
    for (std::uint32_t position = 0; position < running_count(queue); ++position) {
      if (can_complete(queue, position)) {
        return Step{Action::complete, queue.value, position};
      }
    }
    if (read_index(queue) < next_packet(queue) && !oldest_is_running(queue)) {
      return Step{Action::advance_read_index, queue.value, all_left};
    }
  }
  return std::nullopt;
}

bool Machine::has_work_left() const {
  for (ThreadId thread; thread.value < all_threads().value; ++thread.value) {
    if (next_op(thread) != nullptr) {
      return true;
    }
  }
  for (QueueId queue; queue.value < queues_.size(); ++queue.value) {
    if (running_count(queue) != 0 || next_packet(queue) < rung_until(queue) || left_behind(queue)) {
      return true;
    }
  }
  return false;
}

} // namespace aqlsim::sim

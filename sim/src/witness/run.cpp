#include "witness/run.hpp"

#include <algorithm>

namespace aqlsim::sim {
namespace {

MachineOptions single_stepping(MachineOptions options) {
  options.reductions = no_reductions;
  return options;
}

} // namespace

ByteMask Entry::bytes_of(WordId slot) const {
  ByteMask bytes = 0;
  for (const Op* op : ops) {
    bytes |= op->space == Space::ring && op->slot == slot ? op->slot_bytes : 0;
  }
  return bytes;
}

bool Entry::lands() const {
  return step.action == Action::drain || (step.action == Action::execute && !only_reads(*ops.front(), value));
}

Run::Run(const Cast& cast, MachineOptions options)
    : machine(cast, single_stepping(std::move(options))), pending_(machine.host_threads().value) {
  machine.start();
}

bool Run::take(Step step) {
  if (!machine.can(step)) {
    return false;
  }
  Entry entry{.step = step, .thread = ThreadId{step.agent}};
  switch (step.action) {
  case Action::execute: note_instruction(entry); break;
  case Action::drain: note_drain(entry); break;
  case Action::write_back: note_write_back(entry); break;
  default: note_queue_step(entry);
  }
  journal.push_back(std::move(entry));
  machine.apply(step);
  machine.forget_old_buffers();
  return true;
}

void Run::finish() {
  if (std::vector<Move> moves; !machine.fault()) {
    machine.list_moves(moves);
  }
}

std::optional<EntryIndex> Run::last_write(Address address) const {
  const auto found = writes_.find(Address{address.value & ~std::uint64_t{7}});
  return found != writes_.end() ? std::optional{found->second} : std::nullopt;
}

void Run::note_instruction(Entry& entry) {
  const bool host = entry.thread.value < pending_.size();
  const Op& first = *machine.next_op(entry.thread);
  entry.ops.push_back(&first);
  if (first.trouble != Trouble::none) {
    return;
  }
  if (first.reads()) {
    note_read(entry, first);
  }
  if (host && StoreBuffers::enters_buffer(first)) {
    for (Position at = machine.programs().after(machine.position(entry.thread)); at.rest.value != 0;
         at = machine.programs().after(at)) {
      const Op* piece = machine.programs().op_at(at);
      if (!piece->event.same_instruction || piece->kind != first.kind || piece->trouble != Trouble::none) {
        break;
      }
      entry.ops.push_back(piece);
    }
  }
  if (host && is_store(first.kind)) {
    pending_[entry.thread.value].insert(pending_[entry.thread.value].end(), entry.ops.size(), now());
  } else if (is_store(first.kind) || entry.lands() || (!host && is_locked(first.kind))) {
    writes_[first.cell_address()] = now();
    if (!host) {
      wave_stores_[first.cell_address()] = now();
    }
  }
}

void Run::note_read(Entry& entry, const Op& op) {
  const bool host = entry.thread.value < pending_.size();
  entry.value = machine.value_for(entry.thread, op, entry.step.index);
  entry.source = last_write(op.event.address);
  const auto wave_store = wave_stores_.find(op.cell_address());
  const std::vector<Dirty>& all_dirty = machine.device().dirty;
  const auto held_back = std::ranges::find_if(all_dirty, [&](const Dirty& dirty) {
    return dirty.op->cell == op.cell && op.value_in(dirty.bits) != entry.value;
  });
  if (held_back != all_dirty.end() && wave_store != wave_stores_.end()) {
    entry.missed_in_cache = held_back->level >= held_back->target;
    entry.missed = wave_store->second;
    entry.source.reset();
  } else if (!host && entry.step.index != 0 && entry.source) {
    entry.missed = journal[*entry.source].step.action == Action::execute ? entry.source : journal[*entry.source].source;
    entry.source.reset();
  }
  for (ThreadId other; !entry.missed && other.value < pending_.size(); ++other.value) {
    const std::vector<Pending>& stores = machine.buffer(other).stores;
    for (std::size_t position = 0; other != entry.thread && position < stores.size(); ++position) {
      if (stores[position].op->range().overlaps(op.range())) {
        entry.missed = pending_[other.value][position];
      }
    }
  }
}

void Run::note_drain(Entry& entry) {
  std::vector<EntryIndex>& issued = pending_[entry.thread.value];
  entry.ops = machine.landing(entry.thread, entry.step.index).stores;
  entry.source = issued[entry.step.index];
  const auto first = issued.begin() + entry.step.index;
  issued.erase(first, first + static_cast<std::ptrdiff_t>(entry.ops.size()));
  for (const Op* op : entry.ops) {
    writes_[op->cell_address()] = now();
  }
}

void Run::note_write_back(Entry& entry) {
  const Dirty& dirty = machine.device().dirty[entry.step.index];
  entry.thread = ThreadId{machine.host_threads().value + dirty.wave.value};
  entry.ops.push_back(dirty.op);
  entry.value = static_cast<std::uint64_t>(dirty.level);
  entry.source = wave_stores_.at(dirty.op->cell_address());
  writes_[dirty.op->cell_address()] = now();
}

void Run::note_queue_step(Entry& entry) {
  const QueueId queue{entry.step.agent};
  const auto address_in = [queue](Space space, std::uint64_t offset = 0) {
    return model_address({space, queue.value, Bytes{offset}});
  };
  const auto header_of = [&](PacketId id) {
    return address_in(Space::ring,
                      id.value % machine.model().layout.queues[queue.value].slots.value * packet_size.value);
  };
  entry.id = machine.read_index(queue);
  switch (entry.step.action) {
  case Action::fetch:
  case Action::fetch_tail:
    entry.id.value += entry.step.index;
    entry.words = machine.packet_in(machine.model().slot(queue, entry.id)).words;
    entry.source = entry.step.action == Action::fetch ? last_write(header_of(entry.id)) : std::nullopt;
    break;
  case Action::sleep:
  case Action::launch:
    entry.id = machine.next_packet(queue);
    entry.source = last_write(address_in(Space::doorbell));
    break;
  case Action::reset_header: writes_[header_of(entry.id)] = now(); break;
  case Action::advance_read_index: writes_[address_in(Space::read_index)] = now(); break;
  case Action::satisfy: {
    const Launch& barrier = machine.running_packet(queue, entry.step.index / 8);
    entry.id = barrier.id;
    entry.value = barrier.dependencies.list()[entry.step.index % 8].signal.value().value;
    entry.source = last_write(Address{entry.value});
    break;
  }
  default: {
    const Launch& packet = machine.running_packet(queue, entry.step.index);
    entry.id = packet.id;
    writes_[packet.packet.completion_signal().value()] = now();
  }
  }
}

std::vector<const Op*> Run::upcoming(ThreadId thread) {
  std::vector<const Op*> ops;
  for (Position at = machine.position(thread); at != Position{}; at = machine.programs().after(at)) {
    ops.push_back(machine.programs().op_at(at));
    if (at.rest.value == 0) {
      break;
    }
  }
  return ops;
}

Witness Run::witness(FindingKind finding) {
  Witness made{.scenario = machine.cast().title,
               .layout = machine.model().layout,
               .bindings = model_bindings(machine.model().layout),
               .processor = machine.processor(),
               .finding = finding,
               .host_threads = machine.host_threads()};
  const auto add = [&made](ThreadId thread, Event event, std::uint64_t result) {
    event.site = made.texts.keep(event.site);
    event.text = made.texts.keep(event.text);
    made.scripts[thread.value].events.push_back({event, yields_value(event.kind) ? result : 0});
  };
  for (ThreadId thread; thread.value < machine.all_threads().value; ++thread.value) {
    made.scripts.push_back({thread_name(machine, thread), {}});
  }
  for (const Entry& entry : journal) {
    made.steps.push_back(entry.step);
    for (const Op* op : entry.ops) {
      // A wait that goes on, and an event that stops the run, are still upcoming.
      const bool passed = op->kind == EventKind::wait ? op->event.condition.holds(entry.value)
                                                      : op->kind != EventKind::fail && op->trouble == Trouble::none;
      if (entry.step.action == Action::execute && passed) {
        add(entry.thread, op->event, entry.value);
      }
    }
  }
  for (ThreadId thread; thread.value < made.scripts.size(); ++thread.value) {
    std::vector<const Op*> next = upcoming(thread);
    if (machine.fault()->kind == Fault::Kind::stuck && !next.empty()) {
      const Op& first = *next.front();
      const bool blocked =
          first.kind == EventKind::workgroup_barrier ||
          (first.kind == EventKind::wait && !first.event.condition.holds(machine.value_for(thread, first)));
      // A script has no loops, so a spin becomes a wait for another value.
      Event stuck = blocked ? first.event : next.back()->event;
      if (!blocked) {
        stuck.kind = EventKind::wait;
        stuck.value = 0;
        stuck.condition = not_equal_to(static_cast<std::int64_t>(machine.value_for(thread, *next.back())));
      }
      add(thread, stuck, 0);
      next.clear();
    }
    for (const Op* op : next) {
      add(thread, op->event, 0);
    }
  }
  return made;
}

} // namespace aqlsim::sim

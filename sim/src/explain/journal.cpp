#include "explain/journal.hpp"

#include <algorithm>

namespace aqlsim::sim {

bool Entry::reads() const {
  return (step.action == Action::execute || step.action == Action::serve) && ops.front()->reads() &&
         ops.front()->trouble == Trouble::none && !superseded;
}

ByteMask Entry::bytes_of(WordId slot) const {
  ByteMask bytes = 0;
  for (const Op* op : ops) {
    bytes |= op->slot == slot ? op->slot_bytes : 0;
  }
  return bytes;
}

Journal::Journal(Machine& of) : machine(of) { machine.start(); }

bool Journal::take(Step step) {
  if (!machine.can(step)) {
    return false;
  }
  Entry entry{.step = step, .thread = ThreadId{step.agent}};
  switch (step.action) {
  case Action::execute:
  case Action::issue: note_instruction(entry); break;
  case Action::serve: note_serving(entry); break;
  case Action::drain: note_drain(entry); break;
  case Action::write_back: note_write_back(entry); break;
  default: note_queue_step(entry);
  }
  entries_.push_back(std::move(entry));
  machine.apply(step);
  machine.host_memory.forget_old_buffers();
  return true;
}

std::optional<EntryIndex> Journal::issue_of(ThreadId thread, const Op& op) const {
  for (EntryIndex index = now(); index-- > 0;) {
    const Entry& entry = entries_[index];
    if (entry.is_instruction() && entry.thread == thread && std::ranges::count(entry.ops, &op) != 0) {
      return index;
    }
  }
  return std::nullopt;
}

std::vector<EntryIndex> Journal::writes_to(Range bytes) const {
  std::vector<EntryIndex> found;
  if (const auto all = writes_.find(Address{bytes.begin.value & ~std::uint64_t{7}}); all != writes_.end()) {
    std::ranges::copy_if(all->second, std::back_inserter(found), [&](EntryIndex index) {
      const std::vector<const Op*>& ops = entries_[index].ops;
      return ops.empty() || std::ranges::any_of(ops, [&](const Op* op) { return op->range().overlaps(bytes); });
    });
  }
  return found;
}

std::optional<EntryIndex> Journal::last_write(Address address) const {
  const auto found = writes_.find(address);
  return found != writes_.end() ? std::optional{found->second.back()} : std::nullopt;
}

void Journal::note_instruction(Entry& entry) {
  const bool host = machine.is_host(entry.thread);
  const Op& first = *machine.next_op(entry.thread);
  entry.ops.push_back(&first);
  if (first.trouble != Trouble::none) {
    return;
  }
  if (entry.step.action == Action::issue) {
    entry.value = machine.waves.window_with_next(machine.waves.wave_of(entry.thread)).back().value;
  } else if (first.reads()) {
    entry.value = machine.value_for(entry.thread, first, entry.step.index);
    note_read(entry, entry.step.index);
  } else if (first.reads_clock()) {
    entry.value = entry.step.index;
  }
  entry.result = entry.value;
  if (host && StoreBuffers::enters_buffer(first)) {
    for (const Op* const* piece = machine.programs.ops_at(machine.position(entry.thread)) + 1;
         *piece != nullptr && (*piece)->event.same_instruction && (*piece)->kind == first.kind &&
         (*piece)->trouble == Trouble::none;
         ++piece) {
      entry.ops.push_back(*piece);
    }
    issued_[entry.thread].insert(issued_[entry.thread].end(), is_store(first.kind) ? entry.ops.size() : 0, now());
    return;
  }
  if (!host && (first.kind != EventKind::wait || first.event.condition.holds(entry.value))) {
    issued_[entry.thread].push_back(now());
  }
  if (entry.step.action == Action::execute) {
    note_landing(entry);
  }
}

void Journal::note_landing(Entry& entry) {
  const Op& op = *entry.ops.front();
  entry.lands = is_store(op.kind) || !only_reads(op, entry.value);
  if (entry.lands) {
    note_write(op.event.address);
  }
}

void Journal::note_serving(Entry& entry) {
  const WaveId wave = machine.waves.wave_of(entry.thread);
  const Serving serving = Serving::of(entry.step);
  const IssueWindow& before = machine.waves.table.window(wave);
  const std::size_t served = *find_in_flight(before, serving.position);
  const IssueWindow after = *machine.waves.window_if_served(wave, served, serving.age);
  const std::span<const EntryIndex> issues = std::span{issued_[entry.thread]}.last(before.size());
  for (std::size_t index = 0; index < before.size(); ++index) {
    Entry& issue = entries_[issues[index]];
    issue.superseded = issue.superseded || after[index].value != before[index].value;
    issue.result = after[index].value;
  }
  entry.ops.push_back(before[served].op);
  entry.issue = issues[served];
  entry.value = entry.result = after[served].value;
  const bool unserved = before[served].flight == Flight::unserved;
  entry.superseded = !unserved && entry.value == before[served].value;
  if (entry.reads()) {
    note_read(entry, serving.age);
  }
  if (unserved) {
    note_landing(entry);
  }
}

void Journal::note_read(Entry& entry, std::size_t age) {
  const Op& op = *entry.ops.front();
  const bool host = machine.is_host(entry.thread);
  std::vector<EntryIndex> seen = writes_to(op.range());
  machine.for_each_pending(op.lies_in, [&](const PendingWrite& write) {
    if (write.thread == entry.thread || !write.op.overlaps(op) ||
        (!host && write.dirty != nullptr && machine.caches.sees(machine.waves.wave_of(entry.thread), *write.dirty))) {
      return;
    }
    const std::optional<EntryIndex> issue = issue_of(write.thread, write.op);
    std::erase_if(seen, [&](EntryIndex index) { return issue_of(index) == issue; });
    if (issue >= entry.missed) {
      entry.missed = issue;
      entry.miss = write.dirty == nullptr ? (machine.is_host(write.thread) ? Miss::on_its_way : Miss::unserved)
                   : write.dirty->level >= write.dirty->target ? Miss::in_cache
                                                               : Miss::on_its_way;
    }
  });
  const bool old =
      age != 0 || (!host && machine.caches.readable(machine.waves.wave_of(entry.thread), op).front().outdated);
  if (old && !seen.empty()) {
    entry.missed = issue_of(seen.back());
    entry.miss = Miss::behind_old_value;
  } else if (!seen.empty()) {
    entry.source = seen.back();
  }
}

void Journal::note_drain(Entry& entry) {
  std::vector<EntryIndex>& issued = issued_[entry.thread];
  entry.ops = machine.host_memory.landing(entry.thread, entry.step.index).stores;
  entry.issue = issued[entry.step.index];
  entry.lands = true;
  const auto first = issued.begin() + entry.step.index;
  issued.erase(first, first + static_cast<std::ptrdiff_t>(entry.ops.size()));
  for (const Op* op : entry.ops) {
    note_write(op->event.address);
  }
}

void Journal::note_write_back(Entry& entry) {
  const Dirty& dirty = machine.caches.state().dirty[entry.step.index];
  entry.thread = machine.waves.thread_of(dirty.wave);
  entry.ops.push_back(dirty.op);
  entry.value = static_cast<std::uint64_t>(dirty.level);
  entry.issue = issue_of(entry.thread, *dirty.op);
  note_write(dirty.op->event.address);
}

void Journal::note_queue_step(Entry& entry) {
  const PacketProcessor& processor = machine.processor(QueueId{entry.step.agent});
  Ring& ring = processor.ring();
  entry.id = ring.read_index();
  switch (entry.step.action) {
  case Action::fetch:
  case Action::fetch_tail:
    entry.id.value += entry.step.index;
    entry.words = ring.packet_in(ring.slot(entry.id)).words;
    entry.source = entry.step.action == Action::fetch ? last_write(ring.place.slot(entry.id)) : std::nullopt;
    break;
  case Action::sleep:
  case Action::launch:
    entry.id = processor.next();
    entry.source = last_write(ring.place.doorbell);
    break;
  case Action::reset_header: note_write(ring.place.slot(entry.id)); break;
  case Action::advance_read_index: note_write(ring.place.read_index); break;
  case Action::satisfy: {
    const Launch& barrier = processor.running_packet(entry.step.index / PacketProcessor::dependency_stride);
    entry.id = barrier.id;
    entry.value =
        barrier.dependencies.list()[entry.step.index % PacketProcessor::dependency_stride].signal.value().value;
    entry.source = last_write(Address{entry.value});
    break;
  }
  default: {
    const Launch& packet = processor.running_packet(entry.step.index);
    entry.id = packet.id;
    note_write(packet.packet.completion_signal().value());
  }
  }
}

std::vector<const Op*> Journal::upcoming(ThreadId thread) const {
  std::vector<const Op*> ops;
  for (Position at = machine.position(thread); at != Position{}; at = machine.programs.after(at)) {
    ops.push_back(machine.programs.op_at(at));
    if (at.rest.value == 0) {
      break;
    }
  }
  return ops;
}

} // namespace aqlsim::sim

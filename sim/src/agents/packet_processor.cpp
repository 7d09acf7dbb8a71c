#include "agents/packet_processor.hpp"

#include <algorithm>

namespace aqlsim::sim {

PacketProcessor::PacketProcessor(Surroundings& around, Wavefronts& waves, QueueId of, Processor behaviour)
    : queue(of), model(behaviour), around_(&around), waves_(&waves), ring_(&around.memory.ring(of)),
      phases_(around.memory.words), next_(around.memory.words.add(ring_->first_id().value)),
      fetched_until_(around.memory.words.add(ring_->first_id().value)),
      rung_until_(around.memory.words.add(ring_->first_id().value)), awake_(around.memory.words.add(0)),
      has_reset_header_(around.memory.words.add(0)), running_(around.memory.words.add(0)) {}

bool PacketProcessor::can(Step step) {
  const PacketId id = ring_->read_index() + PacketCount{step.index};
  switch (step.action) {
  case Action::fetch_tail: return can_fetch_tail(id);
  case Action::fetch: return can_fetch(id);
  case Action::sleep: return can_sleep();
  case Action::launch: return can_launch();
  case Action::reset_header: return can_reset_header();
  case Action::advance_read_index: return has_reset_header();
  case Action::satisfy: return can_satisfy(step.index);
  case Action::complete: return step.index < running_count() && can_complete(step.index);
  default: return false;
  }
}

void PacketProcessor::apply(Step step) {
  const PacketId id = ring_->read_index() + PacketCount{step.index};
  switch (step.action) {
  case Action::fetch_tail: fetch_tail(id); break;
  case Action::fetch: fetch(id); break;
  case Action::sleep: sleep(); break;
  case Action::launch: launch(); break;
  case Action::reset_header:
    reset_header();
    set(has_reset_header_, 1);
    break;
  case Action::advance_read_index: advance_read_index(); break;
  case Action::satisfy: satisfy(step.index); break;
  default: complete(step.index);
  }
}

// Only the highest value counts.
void PacketProcessor::hear_doorbell(PacketId last) {
  set(rung_until_, std::max(word(rung_until_), last.value + 1));
  set(awake_, 1);
}

bool PacketProcessor::may_read(PacketId id) const {
  if (id < next() || !ring_->has_slot_for(id) || (id != next() && !around_->applies(Rule::prefetch))) {
    return false;
  }
  if (model == Processor::hsa) {
    return around_->applies(Rule::early_fetch) || id < rung_until();
  }
  return id < covered_until() || !around_->applies(Rule::bounded_fetch);
}

bool PacketProcessor::can_fetch(PacketId id) {
  if (!may_read(id)) {
    return false;
  }
  const WordId slot = ring_->slot(id);
  return is_published(slot) && phase(slot) != SlotPhase::fetched;
}

void PacketProcessor::fetch(PacketId id) {
  note(Action::fetch, id.value - ring_->read_index().value);
  const WordId slot = ring_->slot(id);
  phases_.set(slot, static_cast<std::uint64_t>(SlotPhase::fetched));
  set(fetched_until_, std::max(word(fetched_until_), id.value + 1));
  around_->observers.on_fetch({queue, id, ring_->packet_in(slot)}, slot);
}

bool PacketProcessor::can_fetch_tail(PacketId id) {
  return model == Processor::amd_split && around_->applies(Rule::split_fetch) && may_read(id) &&
         phase(ring_->slot(id)) == SlotPhase::unread;
}

void PacketProcessor::fetch_tail(PacketId id) {
  note(Action::fetch_tail, id.value - ring_->read_index().value);
  phases_.set(ring_->slot(id), static_cast<std::uint64_t>(SlotPhase::tail_read));
}

bool PacketProcessor::can_sleep() {
  return word(awake_) != 0 && around_->applies(Rule::sleep_on_invalid) &&
         (ring_->write_index() <= next() || (ring_->has_slot_for(next()) && !is_published(ring_->slot(next()))));
}

void PacketProcessor::sleep() {
  note(Action::sleep);
  set(awake_, 0);
}

bool PacketProcessor::owes_progress() const {
  return word(awake_) != 0 && (next() < rung_until() || !around_->applies(Rule::progress_to_doorbell));
}

bool PacketProcessor::next_is_fetched() const {
  return next().value < word(fetched_until_) && phase(ring_->slot(next())) == SlotPhase::fetched;
}

bool PacketProcessor::can_launch() {
  if (!next_is_fetched()) {
    return false;
  }
  if (is_idle()) {
    return true;
  }
  const std::size_t last = running_count() - 1;
  const bool held = is_barrier(kind_of(running_packet(last).packet)) || !dependencies_met(last);
  return !(held && around_->applies(Rule::barrier_blocks)) &&
         !(next_packet().header().barrier() && around_->applies(Rule::barrier_bit));
}

void PacketProcessor::launch() {
  note(Action::launch);
  const Packet packet = next_packet();
  const TakenPacket taken{queue, next(), packet};
  const LaunchId launched = around_->launches.add(taken);
  set(next_, taken.id.value + 1);
  edited_ = running();
  edited_.push_back({launched});
  set(running_, lists_.intern(edited_));
  if (around_->has_kernels) {
    waves_->start_kernel(launched);
  }
  around_->observers.on_launch(taken);
}

void PacketProcessor::launch_and_complete() {
  note(Action::launch);
  const Packet packet = next_packet();
  const TakenPacket taken{queue, next(), packet};
  set(next_, taken.id.value + 1);
  around_->observers.on_launch(taken);
  note(Action::complete, running_count());
  around_->observers.on_completion(taken);
}

bool PacketProcessor::can_satisfy(std::size_t dependency) const {
  const std::size_t position = dependency / dependency_stride;
  const std::size_t which = dependency % dependency_stride;
  if (position >= running_count() || has_seen(position, which) || dependencies_met(position)) {
    return false;
  }
  const std::span<const Dependency> list = running_packet(position).dependencies.list();
  return which < list.size() && list[which].condition.holds(around_->memory.peek(list[which].signal.value()));
}

void PacketProcessor::satisfy(std::size_t dependency) {
  note(Action::satisfy, dependency);
  edited_ = running();
  edited_[dependency / dependency_stride].satisfied |= 1U << dependency % dependency_stride;
  set(running_, lists_.intern(edited_));
}

bool PacketProcessor::dependencies_met(std::size_t position) const {
  const Dependencies& dependencies = running_packet(position).dependencies;
  return std::popcount(running()[position].satisfied) >= (dependencies.any ? 1 : dependencies.count);
}

bool PacketProcessor::can_complete(std::size_t position) const {
  return dependencies_met(position) && (!around_->has_kernels || waves_->have_finished(running_id(position)));
}

void PacketProcessor::complete(std::size_t position) {
  note(Action::complete, position);
  AddressSpace& memory = around_->memory;
  const Launch& done = running_packet(position);
  if (around_->has_kernels) {
    waves_->finish_kernel(running_id(position));
  }
  edited_ = running();
  edited_.erase(edited_.begin() + static_cast<std::ptrdiff_t>(position));
  set(running_, edited_.empty() ? 0 : lists_.intern(edited_));
  around_->observers.on_completion(done.taken());
  if (const Signal signal = done.packet.completion_signal(); is_signal(memory.regions, signal)) {
    const WordId cell = memory.cell_at(signal.value());
    memory.set(cell, word(cell) + static_cast<std::uint64_t>(completion_step));
  }
}

bool PacketProcessor::oldest_is_running() const {
  return !is_idle() && running_packet(0).id <= ring_->read_index() &&
         std::ranges::any_of(
             running(), [this](Running entry) { return around_->launches[entry.launch].id == ring_->read_index(); });
}

bool PacketProcessor::can_reset_header() const {
  return !has_reset_header() && ring_->read_index() < next() &&
         (around_->applies(Rule::early_slot_release) || !oldest_is_running());
}

void PacketProcessor::reset_header() {
  note(Action::reset_header);
  const WordId slot = ring_->slot(ring_->read_index());
  around_->memory.set(slot, aql_format::given_back(word(slot)));
  phases_.set(slot, static_cast<std::uint64_t>(SlotPhase::unread));
  around_->observers.on_header_reset(slot);
}

void PacketProcessor::advance_read_index() {
  if (!has_reset_header()) {
    reset_header();
  }
  note(Action::advance_read_index);
  set(has_reset_header_, 0);
  around_->memory.set(ring_->read_index_cell, ring_->read_index().value + 1);
}

} // namespace aqlsim::sim

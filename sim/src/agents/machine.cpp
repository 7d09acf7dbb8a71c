#include "agents/machine.hpp"

namespace aqlsim::sim {

Machine::Machine(const ThreadBodies& of, const MachineOptions& options)
    : Surroundings(of, options), processor_model(options.processor), threads(*this, options.observing), waves(*this) {
  for (QueueId queue; queue.value < memory.layout.queues.size(); ++queue.value) {
    processors.emplace_back(*this, waves, queue, options.processor);
  }
  memory.on_write_to(RegionKind::doorbell).add([this](const Op& doorbell, std::uint64_t last) {
    processor(doorbell.queue()).hear_doorbell(PacketId{last});
  });
  if (has_kernels) {
    faults.is_real = [this] { return !waves.is_contradicted(); };
  }
}

void Machine::start() {
  memory.words.reset();
  faults.clear();
  threads.start();
}

bool Machine::can(Step step) {
  const ThreadId thread{step.agent};
  const bool is_wave = !is_host(thread) && thread.value < thread_count().value;
  switch (step.action) {
  case Action::execute:
    return is_wave ? step.index < waves.choices(waves.wave_of(thread))
                   : is_host(thread) && threads.can_execute(thread, step.index);
  case Action::drain: return is_host(thread) && host_memory.can_land(thread, step.index);
  case Action::issue: return is_wave && waves.can_issue(waves.wave_of(thread));
  case Action::serve: return is_wave && waves.value_if_served(waves.wave_of(thread), Serving::of(step));
  case Action::write_back: return caches.can_write_back(step.index);
  default: return step.agent < processors.size() && processors[step.agent].can(step);
  }
}

void Machine::apply(Step step) {
  const ThreadId thread{step.agent};
  switch (step.action) {
  case Action::execute:
    is_host(thread) ? threads.execute(thread, step.index) : waves.execute(waves.wave_of(thread), step.index);
    break;
  case Action::drain: host_memory.land(thread, host_memory.landing(thread, step.index)); break;
  case Action::issue: waves.issue(waves.wave_of(thread)); break;
  case Action::serve: waves.serve(waves.wave_of(thread), Serving::of(step)); break;
  case Action::write_back:
    observers.on_step(step);
    caches.write_back(step.index);
    caches.keep();
    break;
  default: processors[step.agent].apply(step);
  }
}

std::uint64_t Machine::value_for(ThreadId thread, const Op& op, std::optional<std::size_t> age) const {
  if (is_host(thread)) {
    return host_memory.value(thread, op, age.value_or(0));
  }
  const std::vector<Readable> words = caches.readable(waves.wave_of(thread), op);
  return op.value_in(words.at(age.value_or(words.size() - 1)).word);
}

std::uint64_t Machine::own_word(ThreadId thread, WordId cell, std::span<const Op* const> then) const {
  std::uint64_t word =
      is_host(thread) ? host_memory.word(thread, cell) : waves.order.expected_word(waves.wave_of(thread), cell);
  for (const Op* op : then) {
    word = op->cell == cell ? op->applied_to(word) : word;
  }
  return word;
}

bool Machine::is_running(LaunchId launch) const {
  const PacketProcessor& owner = processors[launches[launch].queue.value];
  for (std::size_t position = 0; position < owner.running_count(); ++position) {
    if (owner.running_id(position) == launch) {
      return true;
    }
  }
  return false;
}

PacketCount Machine::packets_taken() const {
  PacketCount taken;
  for (const PacketProcessor& each : processors) {
    taken.value += each.next().value - each.ring().first_id().value;
  }
  return taken;
}

Bytes Machine::footprint() const {
  Bytes sum;
  for (const Bytes part : {memory.footprint(), caches.footprint(), host_memory.footprint(), programs.footprint(),
                           launches.footprint(), threads.footprint(), waves.table.footprint()}) {
    sum.value += part.value;
  }
  for (const PacketProcessor& each : processors) {
    sum.value += each.footprint().value;
  }
  return sum;
}

} // namespace aqlsim::sim

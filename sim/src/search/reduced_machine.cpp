#include "search/reduced_machine.hpp"

#include "search/run_ahead.hpp"

namespace aqlsim::sim {

ReducedMachine::ReducedMachine(const ThreadBodies& of, const SearchOptions& options)
    : MonitoredMachine(of, options.machine), reductions_(options.reductions), issues_atomics_(options.issues_atomics),
      lister_(*this, options.reductions, options.probes), fingerprinter_(*this, options.reductions.symmetry) {
  if (reductions_.eager_processor) {
    eager_.emplace(*this);
  }
}

void ReducedMachine::run_ahead_from(ThreadId first, ThreadCount end) {
  for (ThreadId thread = first; reductions_.lazy_drains && thread.value < end.value; ++thread.value) {
    run_ahead(*this, thread, issues_atomics_);
  }
}

void ReducedMachine::restart() {
  start();
  run_ahead_from({}, threads.count());
  if (eager_) {
    for (const PacketProcessor& each : processors) {
      eager_->unsettle(each.queue);
    }
    eager_->settle();
  }
}

void ReducedMachine::make(Step move) {
  const ThreadId thread{move.agent};
  switch (move.action) {
  case Action::execute:
  case Action::issue:
  case Action::serve:
    apply(move);
    if (!is_host(thread)) {
      settle_used_loads(*this, waves.wave_of(thread));
    }
    run_ahead_from(thread, ThreadCount{thread.value + 1});
    break;
  case Action::drain:
    host_memory.land(thread, move.index == all_left ? host_memory.buffers.emptied(host_memory.state(thread))
                                                    : host_memory.landing(thread, move.index));
    break;
  case Action::write_back: apply(move); break;
  default: {
    PacketProcessor& stepping = processors[move.agent];
    const ThreadId first_new_wave{thread_count().value};
    if (move.action == Action::advance_read_index) {
      advance_read_index(stepping, move.index == all_left);
    } else if (move.action == Action::launch && eager_) {
      eager_->launch(stepping);
    } else {
      stepping.apply(move);
    }
    run_ahead_from(first_new_wave, thread_count());
    if (eager_) {
      eager_->unsettle(stepping.queue);
    }
  }
  }
  if (eager_) {
    eager_->settle();
  }
}

void ReducedMachine::advance_read_index(PacketProcessor& processor, bool to_the_end) {
  const Ring& ring = processor.ring();
  do {
    const PacketId next_lap = ring.read_index() + PacketCount{ring.place.slots.value};
    processor.advance_read_index();
    if (eager_) {
      eager_->look_at(processor, next_lap);
    }
  } while (to_the_end && !faults.halted() && ring.read_index() < processor.next() && !processor.oldest_is_running());
  run_ahead_from({}, threads.count());
}

void ReducedMachine::log_to(const std::shared_ptr<std::vector<Step>>& log) {
  observers.on_step.add([this, log](Step step) {
    if (!faults.halted()) {
      log->push_back(step);
    }
  });
  host_memory.on_landing.add([this](ThreadId thread, const Landing& landing) {
    for (const std::uint32_t position : landing.steps) {
      observers.step(Action::drain, thread.value, position);
    }
  });
}

} // namespace aqlsim::sim

#include "machine/machine.hpp"

#include <algorithm>

namespace aqlsim::sim {

Machine::Machine(const Cast& cast, const MachineOptions& options)
    : cast_(&cast), processor_(options.processor), reductions_(options.reductions),
      probes_(options.probes && options.reductions.eager_processor), observing_(options.observing),
      has_kernels_(!cast.layout->kernels.empty()), model_(*cast.layout, options.rules),
      programs_(model_, options.guesses, options.tick), buffers_(programs_, options.rules, has_kernels_),
      device_(model_.words.add(0)) {
  Words& words = model_.words;
  for (std::uint32_t index = 0; const QueueSpec& spec : cast.layout->queues) {
    queues_.push_back({.slots = spec.slots,
                       .write_index = model_.cell_at(model_address({Space::write_index, index})),
                       .read_index = model_.cell_at(model_address({Space::read_index, index})),
                       .next = words.add(spec.first_id.value),
                       .rung_until = words.add(spec.first_id.value),
                       .examined = words.add(spec.first_id.value),
                       .awake = words.add(0),
                       .reset = words.add(0),
                       .running = words.add(0),
                       .kernargs_until = words.add(0)});
    ++index;
  }
  for (const Cast::Group& group : cast.groups) {
    const Position start = group.count.value != 0 ? programs_.add(group.body) : Position{};
    const auto end = static_cast<std::uint32_t>(threads_.size() + group.count.value);
    while (threads_.size() < end) {
      threads_.push_back({words.add_unweighed(), start, end, {words.new_key(), words.new_key()}});
      words.add_unweighed();
    }
  }
}

void Machine::start() {
  model_.words.reset();
  fault_.reset();
  for (ThreadId thread; thread.value < threads_.size(); ++thread.value) {
    move_to(thread, threads_[thread.value].start);
  }
  for (ThreadId thread; thread.value < threads_.size(); ++thread.value) {
    run_ahead(thread);
  }
  unsettled_queues_ = queues_.empty() ? 0 : ~std::uint64_t{0} >> (64 - queues_.size());
  settle();
}

void Machine::apply(Step step) {
  const ThreadId thread{step.agent};
  if (step.action == Action::execute && step.agent < threads_.size()) {
    execute(thread);
    run_ahead(thread);
  } else if (step.action == Action::execute) {
    execute_wave(thread, step.index);
    run_wave_ahead(thread);
  } else if (step.action == Action::drain) {
    land(thread, step.index == all_left ? buffers_.emptied(buffer_state(thread)) : landing(thread, step.index));
  } else if (step.action == Action::write_back) {
    log(step.action, step.agent, step.index);
    Caches changed = caches();
    changed.write_back(step.index);
    keep(changed);
  } else {
    step_queue(step);
  }
  settle();
}

bool Machine::can(Step step) {
  const ThreadId thread{step.agent};
  switch (step.action) {
  case Action::execute:
    return step.agent < threads_.size() ? step.index == 0 && can_execute(thread)
                                        : step.agent < all_threads().value && can_execute_wave(thread, step.index);
  case Action::drain:
    if (step.agent < threads_.size() && step.index < buffer(thread).stores.size()) {
      const std::vector<std::uint32_t>& steps = landing(thread, step.index).steps;
      return steps.size() == 1 && steps.front() == step.index;
    }
    return false;
  case Action::write_back: return caches().can_write_back(step.index);
  default: return step.agent < queues_.size() && can_step_queue(step);
  }
}

void Machine::undo(const Words::Mark& mark) {
  model_.words.undo(mark);
  fault_.reset();
}

// Threads of one group run the same code, and nothing else in the state names a thread, so their order is immaterial.
Fingerprint Machine::fingerprint() {
  sorted_threads_.clear();
  for (const Thread& thread : threads_) {
    sorted_threads_.push_back(Fingerprint{word(thread.position)} << 64U | word(thread.position + 1));
  }
  for (std::size_t first = 0; reductions_.symmetry && first < threads_.size(); first = threads_[first].group_end) {
    std::sort(sorted_threads_.data() + first, sorted_threads_.data() + threads_[first].group_end);
  }
  Fingerprint sum = model_.words.fingerprint();
  for (std::size_t index = 0; index < threads_.size(); ++index) {
    sum += threads_[index].keys[0].weigh(static_cast<std::uint64_t>(sorted_threads_[index] >> 64U)) +
           threads_[index].keys[1].weigh(static_cast<std::uint64_t>(sorted_threads_[index]));
  }
  return sum;
}

void Machine::forget_old_buffers() {
  constexpr Bytes fits_in_cache{std::uint64_t{256} << 10U};
  if (buffers_.footprint().value <= 4 * buffers_kept_.value + fits_in_cache.value) {
    return;
  }
  StoreBuffers kept{programs_, model_.rules, has_kernels_};
  for (ThreadId thread; thread.value < threads_.size(); ++thread.value) {
    set_buffer(thread, kept.intern(buffer(thread).stores, buffer(thread).fenced));
  }
  buffers_ = std::move(kept);
  buffers_kept_ = buffers_.footprint();
}

Bytes Machine::footprint() const {
  const DeviceState& now = device();
  const std::size_t per_device = 256 + 2 * sizeof(Stale) * (now.waves.size() + now.dirty.size() + now.stale.size());
  const std::size_t per_list = 128 + sizeof(std::uint64_t) * lists_[lists_.size() - 1].size();
  return Bytes{model_.footprint().value + programs_.footprint().value + buffers_.footprint().value +
               devices_.size() * per_device + lists_.size() * per_list + launches_.size() * 2 * sizeof(Launch)};
}

ThreadCount Machine::all_threads() const {
  return ThreadCount{static_cast<std::uint32_t>(threads_.size() + (has_kernels_ ? device().waves.size() : 0))};
}

std::uint64_t Machine::value_for(ThreadId thread, const Op& op, std::optional<std::size_t> age) {
  if (thread.value < threads_.size()) {
    return op.value_in(forwarded(thread, op));
  }
  const std::vector<std::uint64_t> words = caches().readable(wave_of(thread), op);
  return op.value_in(words.at(age.value_or(words.size() - 1)));
}

const std::vector<std::uint64_t>& Machine::observed(ThreadId thread) const {
  return lists_[word(threads_[thread.value].position + 1) >> 32U];
}

PacketCount Machine::packets_taken() const {
  PacketCount taken;
  for (std::size_t queue = 0; queue < queues_.size(); ++queue) {
    taken.value += word(queues_[queue].next) - model_.layout.queues[queue].first_id.value;
  }
  return taken;
}

} // namespace aqlsim::sim

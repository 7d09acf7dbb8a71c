#include "agents/host_threads.hpp"

namespace aqlsim::sim {

HostThreads::HostThreads(Surroundings& around, bool observing) : around_(&around), observing_(observing) {
  for (const ThreadBodies::Group& group : around.bodies.groups) {
    for (std::uint32_t member = 0; member < group.count.value; ++member) {
      starts_.push_back(around.programs.add(around.bodies.body_of(group, member)));
    }
  }
}

void HostThreads::start() {
  for (ThreadId thread; thread.value < starts_.size(); ++thread.value) {
    move_to(thread, starts_[thread.value]);
  }
}

std::size_t HostThreads::choices(ThreadId thread, const Op& op) const {
  const bool reads = op.reads() && op.trouble == Trouble::none;
  return reads ? around_->host_memory.choices(thread, op) : op.reads_clock() ? 2 : 1;
}

bool HostThreads::can_execute(ThreadId thread, std::size_t age) {
  HostMemory& memory = around_->host_memory;
  const Op* op = next_op(thread);
  if (op == nullptr || op->trouble != Trouble::none) {
    return op != nullptr && age == 0;
  }
  if (age >= choices(thread, *op)) {
    return false;
  }
  return (op->kind != EventKind::wait || op->event.condition.holds(memory.value(thread, *op, age))) &&
         memory.is_ready_for(thread, *op);
}

void HostThreads::execute(ThreadId thread, std::size_t age) {
  HostMemory& memory = around_->host_memory;
  const Position at = position(thread);
  const Op& op = *around_->programs.op_at(at);
  if (op.kind >= EventKind::acquire) {
    throw_unmodelled("a wavefront's operation in a host thread", op);
  }
  if ((op.trouble != Trouble::none || op.kind == EventKind::fail) && fails_at(around_->observers, thread, op)) {
    return;
  }
  if (StoreBuffers::enters_buffer(op)) {
    enqueue(thread, memory.buffers.issue(memory.state(thread), around_->programs.ops_at(at), 1));
    return;
  }
  if (op.reads()) {
    access(thread, op, age);
    return;
  }
  if (op.kind == EventKind::mfence) {
    memory.prepare_for(thread, op);
    memory.fence_loads(thread);
  }
  around_->observers.step(Action::execute, thread.value, static_cast<std::uint32_t>(age));
  move_to(thread, around_->programs.past(at, age));
  if (op.kind == EventKind::observe) {
    observe(thread, op.event.value);
  } else if (op.kind == EventKind::size_kernargs) {
    around_->observers.on_remark(thread, op);
  }
}

void HostThreads::issue_stores(ThreadId thread) {
  HostMemory& memory = around_->host_memory;
  const Position at = position(thread);
  enqueue(thread, memory.buffers.issue_all(memory.state(thread), at.rest, around_->programs.ops_at(at)));
}

void HostThreads::enqueue(ThreadId thread, const Issue& issued) {
  const Observers& observers = around_->observers;
  for (std::uint32_t count = observers.on_step.is_heard() ? issued.instructions : 0; count > 0; --count) {
    observers.step(Action::execute, thread.value);
  }
  observers.on_issue(thread, issued.writes);
  around_->host_memory.enqueue(thread, issued);
  move_to(thread, around_->programs.skip(position(thread), issued.events));
}

void HostThreads::access(ThreadId thread, const Op& op, std::size_t age) {
  HostMemory& memory = around_->host_memory;
  const bool held_device_stores = memory.buffer(thread).holds_device_stores;
  // Stores that land now change which old values there are, and so what an age means.
  const std::optional<std::uint64_t> early = age != 0 ? std::optional{memory.value(thread, op, age)} : std::nullopt;
  memory.prepare_for(thread, op);
  const std::uint64_t value = early.value_or(memory.value(thread, op));
  if (op.kind == EventKind::wait && !op.event.condition.holds(value)) {
    return;
  }
  around_->observers.step(Action::execute, thread.value, early ? memory.age_of(thread, op, value) : 0);
  if (stores_after(op, value)) {
    around_->observers.on_issue(thread, locked_write_.only(op));
    memory.write_locked(op, op.bits_after(value));
  }
  memory.note_load(thread, op, value, held_device_stores);
  const Position at = position(thread);
  move_to(thread, around_->programs.past(at, value));
  around_->observers.on_load(thread, op, {.value = value, .outdated = early.has_value(), .at = at});
}

void HostThreads::observe(ThreadId thread, std::uint64_t value) {
  if (observing_) {
    std::vector<std::uint64_t> values = observed(thread);
    values.push_back(value);
    around_->thread_words.set(thread, ThreadField::observations, observations_.intern(values));
  }
}

} // namespace aqlsim::sim

#include "explain/witness.hpp"

#include "explain/wording.hpp"

namespace aqlsim::sim {
namespace {

/// A script has no loops, so a spin becomes a wait for another value.
Event endless_wait(const Machine& machine, ThreadId thread, std::span<const Op* const> next) {
  const Op& first = *next.front();
  if (first.kind == EventKind::workgroup_barrier ||
      (first.kind == EventKind::wait && !first.event.condition.holds(machine.value_for(thread, first)))) {
    return first.event;
  }
  Event wait = next.back()->event;
  wait.kind = EventKind::wait;
  wait.value = 0;
  wait.condition = not_equal_to(static_cast<std::int64_t>(machine.value_for(thread, *next.back())));
  return wait;
}

} // namespace

Witness witness_of(const Journal& journal, const Fault& fault, FindingKind finding) {
  const Machine& machine = journal.machine;
  Witness made{.scenario = machine.bodies.title,
               .layout = machine.memory.layout,
               .bindings = machine.memory.bindings,
               .processor = machine.processor_model,
               .finding = finding,
               .host_threads = machine.threads.count()};
  const auto add = [&made](ThreadId thread, Event event, std::uint64_t result) {
    event.site = made.texts.keep(event.site);
    event.text = made.texts.keep(event.text);
    made.scripts[thread.value].events.push_back({event, yields_value(event.kind) ? result : 0});
  };
  for (ThreadId thread; thread.value < machine.thread_count().value; ++thread.value) {
    made.scripts.push_back({thread_name(machine, thread), {}});
  }
  for (const Entry& entry : journal.entries()) {
    made.steps.push_back(entry.step);
    for (const Op* op : entry.ops) {
      // A wait that goes on, and an event that stops the run, are still upcoming.
      const bool passed = op->kind == EventKind::wait ? op->event.condition.holds(entry.value)
                                                      : op->kind != EventKind::fail && op->trouble == Trouble::none;
      if (entry.is_instruction() && passed) {
        add(entry.thread, op->event, entry.result);
      }
    }
  }
  for (ThreadId thread; thread.value < made.scripts.size(); ++thread.value) {
    const std::vector<const Op*> next = journal.upcoming(thread);
    if (fault.kind->sequel == FaultKind::Sequel::stuck && !next.empty()) {
      add(thread, endless_wait(machine, thread, next), 0);
      continue;
    }
    for (const Op* op : next) {
      add(thread, op->event, 0);
    }
  }
  return made;
}

} // namespace aqlsim::sim

#include "program/thread_bodies.hpp"

#include "memory/undecided.hpp"

#include <fmt/core.h>

namespace aqlsim::sim {
namespace {

// A script knows nothing of other values. Replay compares them, and so can say where a run diverges.
Body playing(const Script& script) {
  return [&script](EventSink& sink) {
    for (const Performed& performed : script.events) {
      sink.perform(performed.event);
    }
  };
}

} // namespace

ThreadCount ThreadBodies::host_threads() const {
  ThreadCount count;
  for (const Group& group : groups) {
    count.value += group.count.value;
  }
  return count;
}

ThreadBodies bodies_of(const Scenario& scenario) { return bodies_of(scenario, scenario.simulated_bindings()); }

ThreadBodies bodies_of(const Scenario& scenario, Bindings at) {
  const auto bindings = std::make_shared<const Bindings>(std::move(at));
  ThreadBodies bodies{.title = scenario.name, .layout = &scenario.layout, .bindings = bindings};
  for (const ThreadGroup& group : scenario.threads) {
    bodies.groups.push_back({group.name, group.count, [&group, bindings](EventSink& sink) {
                               EventPort port{*bindings, sink};
                               group.as_events(port);
                             }});
  }
  bodies.wave_body = [&scenario, bindings](KernelId kernel, WaveIdentity identity, std::size_t) -> Body {
    return [&body = scenario.kernels[kernel.value], bindings, identity](EventSink& sink) {
      WavePort port{*bindings, sink, identity};
      body(port);
    };
  };
  return bodies;
}

ThreadBodies bodies_of(const Witness& witness) {
  ThreadBodies bodies{.title = witness.scenario,
                      .layout = &witness.layout,
                      .bindings = std::make_shared<const Bindings>(witness.bindings),
                      .scripted = true};
  for (const Script& script : std::span{witness.scripts}.first(witness.host_threads.value)) {
    bodies.groups.push_back({script.thread, ThreadCount{1}, playing(script)});
  }
  bodies.wave_body = [&witness](KernelId, WaveIdentity, std::size_t ordinal) {
    if (witness.host_threads.value + ordinal >= witness.scripts.size()) {
      throw Undecided(fmt::format("the witness has no script for wavefront {}", ordinal));
    }
    return playing(witness.scripts[witness.host_threads.value + ordinal]);
  };
  return bodies;
}

} // namespace aqlsim::sim

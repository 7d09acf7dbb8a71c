#include "machine/cast.hpp"

#include "program/programs.hpp"

#include <fmt/core.h>

namespace aqlsim::sim {
namespace {

Body playing(const Script& script) {
  return [&script](EventSink& sink) {
    for (const Performed& performed : script.events) {
      // A script knows nothing of other values. Replay compares them first, and so can say where a run diverges.
      if (sink.perform(performed.event) != performed.result && yields_value(performed.event.kind)) {
        return;
      }
    }
  };
}

} // namespace

Cast cast_of(const Scenario& scenario) {
  const auto bindings = std::make_shared<const Bindings>(model_bindings(scenario.layout));
  Cast cast{.title = scenario.name, .layout = &scenario.layout};
  for (const ThreadGroup& group : scenario.threads) {
    cast.groups.push_back({group.name, group.count, [&group, bindings](EventSink& sink) {
                             EventPort port{*bindings, sink};
                             group.as_events(port);
                           }});
  }
  cast.wave_body = [&scenario, bindings](KernelId kernel, WaveIdentity identity, std::size_t) -> Body {
    return [&body = scenario.kernels[kernel.value], bindings, identity](EventSink& sink) {
      WavePort port{*bindings, sink, identity};
      body(port);
    };
  };
  return cast;
}

Cast cast_of(const Witness& witness) {
  Cast cast{.title = witness.scenario, .layout = &witness.layout, .scripted = true};
  for (const Script& script : std::span{witness.scripts}.first(witness.host_threads.value)) {
    cast.groups.push_back({script.thread, ThreadCount{1}, playing(script)});
  }
  cast.wave_body = [&witness](KernelId, WaveIdentity, std::size_t ordinal) {
    if (witness.host_threads.value + ordinal >= witness.scripts.size()) {
      throw Undecided(fmt::format("the witness has no script for wavefront {}", ordinal));
    }
    return playing(witness.scripts[witness.host_threads.value + ordinal]);
  };
  return cast;
}

} // namespace aqlsim::sim

// Who runs on a machine: a scenario's code, or a witness's scripts.
#pragma once

#include "program/body_run.hpp"

#include <aqlsim/core/scenario.hpp>
#include <aqlsim/core/witness.hpp>

namespace aqlsim::sim {

/// It refers to the scenario or witness that it was made from.
struct ThreadBodies {
  struct Group {
    std::string name;
    ThreadCount count;
    Body body;
  };

  std::string title;
  const Layout* layout = nullptr;
  std::shared_ptr<const Bindings> bindings;
  std::vector<Group> groups;
  /// `ordinal` counts wavefronts in order of launch.
  std::function<Body(KernelId kernel, WaveIdentity identity, std::size_t ordinal)> wave_body;
  /// Whether a wavefront's body depends on its ordinal, and loops are already unrolled.
  bool scripted = false;

  [[nodiscard]] ThreadCount host_threads() const;
};

ThreadBodies bodies_of(const Scenario& scenario);
ThreadBodies bodies_of(const Scenario& scenario, Bindings at);
ThreadBodies bodies_of(const Witness& witness);

} // namespace aqlsim::sim

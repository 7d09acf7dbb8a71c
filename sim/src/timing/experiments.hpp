// What calibration runs, on the backend and in the model alike.
#pragma once

#include <aqlsim/core/backend.hpp>
#include <aqlsim/sim/profile.hpp>

namespace aqlsim::sim {

/// A scenario whose threads can run again and again. It does the same thing `repeats` times.
class Experiment {
public:
  Experiment(Scenario scenario, std::uint64_t repeats) : scenario_(std::move(scenario)), repeats_(repeats) {}

  /// Adds samples. Throws Unavailable if it gets none.
  void measure(Backend& backend);

  /// Both are for one repeat, in the steady state.
  [[nodiscard]] Nanoseconds measured() const;
  [[nodiscard]] Nanoseconds predicted(const Profile& profile) const;
  /// The greatest value of `cost` with which the model is no slower than the measurement.
  [[nodiscard]] Nanoseconds fit(Cost cost, Profile profile) const;

private:
  Scenario scenario_;
  std::uint64_t repeats_;
  std::vector<Nanoseconds> samples_;
};

struct CostExperiment {
  Cost cost;
  std::string_view what;
  Experiment experiment;
};

/// One for each cost of a host thread that this CPU can show. Each depends only on the costs before it.
std::vector<CostExperiment> host_experiments();

Experiment writer_experiment(WriterKind kind, SlotCount slots, PacketCount batch);

} // namespace aqlsim::sim

#include "timing/experiments.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/core/writer_choice.hpp>
#include <aqlsim/sim/calibration.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace aqlsim {
namespace {

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values.empty() ? 0 : (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Nanoseconds in_tenths(Nanoseconds time) { return Nanoseconds{std::round(time.count() * 10) / 10}; }

/// The writers at one ring size and batch size.
struct Setting {
  Setting(SlotCount ring, PacketCount packets) : slots(ring), batch(packets) {
    for (const Writer writer : each_writer()) {
      if (writer.kind != WriterKind::movdir64b || cpu_has_movdir64b()) {
        writers.emplace_back(writer.kind, sim::writer_experiment(writer.kind, slots, batch));
      }
    }
  }

  SlotCount slots;
  PacketCount batch;
  std::vector<std::pair<WriterKind, sim::Experiment>> writers;
};

/// The first is the one to fit to.
std::vector<Setting> settings_for(const CalibrationOptions& options) {
  if (options.slots > limits::calibration_slots) {
    throw InputError(fmt::format("a calibration's ring may have {} slots, not {}", limits::calibration_slots.value,
                                 options.slots.value));
  }
  std::vector<Setting> settings{{options.slots, options.batch}};
  for (SlotCount slots{1}; slots <= limits::calibration_slots; slots.value *= 4) {
    for (const PacketCount batch : {PacketCount{1}, PacketCount{4}, PacketCount{16}}) {
      if (batch.value <= slots.value && (slots != options.slots || batch != options.batch)) {
        settings.emplace_back(slots, batch);
      }
    }
  }
  return settings;
}

// A thread sees only how fast slots come free, so the processor's stages cannot be told apart.
void fit_processor(Profile& profile, const Setting& setting) {
  for (const Cost cost : {Cost::doorbell_transit, Cost::prefetch, Cost::wake_up, Cost::launch, Cost::kernel,
                          Cost::agent_acquire, Cost::agent_release, Cost::system_acquire, Cost::system_release}) {
    profile.set(cost, {}, "assumed: part of decode");
  }
  for (const Cost cost :
       {Cost::fetch, Cost::local_fetch, Cost::signal_read, Cost::completion, Cost::read_index_write_back}) {
    profile.set(cost, profile.costs[Cost::line_transfer], "assumed: as line-transfer");
  }
  std::vector<double> fits;
  for (const auto& [kind, experiment] : setting.writers) {
    // A writer that the model finds too slow by itself says nothing about the processor.
    if (const Nanoseconds fit = experiment.fit(Cost::decode, profile); fit.count() > 0) {
      fits.push_back(fit.count());
    }
  }
  profile.set(Cost::decode, in_tenths(Nanoseconds{median_of(fits)}),
              fmt::format("measured: the processor's whole time for a packet, with {} slots and batches of {}",
                          setting.slots.value, setting.batch.value));
}

} // namespace

double CalibrationTest::median_error() const { return Calibration{.tests = {*this}}.median_error(); }

double Calibration::median_error() const {
  std::vector<double> sizes;
  for (const CalibrationTest& test : tests) {
    for (const Prediction& prediction : test.writers) {
      sizes.push_back(std::abs(prediction.error()));
    }
  }
  return median_of(std::move(sizes));
}

std::string Calibration::report() const {
  const std::vector<Prediction>& columns = tests.at(0).writers;
  std::string text = "Time for each packet, measured and predicted, where the profile was not fitted:\nslots batch";
  for (const Prediction& column : columns) {
    text += fmt::format("  {:>25}", name(column.writer));
  }
  text += "  median error\n";
  for (const CalibrationTest& test : tests) {
    text += fmt::format("{:>5} {:>5}", test.slots.value, test.batch.value);
    for (const Prediction& cell : test.writers) {
      text += fmt::format("  {:>9} {:>9} {:>+4.0f}%", to_string(cell.measured), to_string(cell.predicted),
                          100 * cell.error());
    }
    text += fmt::format("  {:>11.0f}%\n", 100 * test.median_error());
  }
  return text + fmt::format("median error over all: {:.0f}%{}\n", 100 * median_error(),
                            columns.size() < each_writer().size() ? "; movdir64b was skipped: this CPU lacks it" : "");
}

Calibration calibrate(Backend& backend, Backend& cpu, const CalibrationOptions& options) {
  std::vector<Setting> settings = settings_for(options);
  std::vector<sim::CostExperiment> host = sim::host_experiments();
  // In turns, so that a change in the machine's speed touches all alike.
  const auto start = std::chrono::steady_clock::now();
  do {
    for (sim::CostExperiment& entry : host) {
      entry.experiment.measure(cpu);
    }
    for (Setting& setting : settings) {
      for (auto& [kind, experiment] : setting.writers) {
        experiment.measure(backend);
      }
    }
  } while (std::chrono::floor<std::chrono::milliseconds>(std::chrono::steady_clock::now() - start) < options.duration &&
           (options.cancel == nullptr || !*options.cancel));

  Calibration result{options.base};
  Profile& profile = result.profile;
  profile.name = backend.name();
  profile.description = fmt::format("The {} backend on {}", backend.name(), backend.hardware());
  for (const Cost cost : Costs::keys()) {
    profile.sources[cost] = fmt::format("assumed: as in {}", options.base.name);
  }
  for (const sim::CostExperiment& entry : host) {
    profile.set(entry.cost, in_tenths(entry.experiment.fit(entry.cost, profile)),
                fmt::format("measured: {}", entry.what));
  }
  fit_processor(profile, settings.front());
  for (const Setting& setting : std::span{settings}.subspan(1)) {
    CalibrationTest& test = result.tests.emplace_back(CalibrationTest{setting.slots, setting.batch});
    for (const auto& [kind, experiment] : setting.writers) {
      test.writers.push_back({kind, experiment.measured(), experiment.predicted(profile)});
    }
  }
  return result;
}

} // namespace aqlsim

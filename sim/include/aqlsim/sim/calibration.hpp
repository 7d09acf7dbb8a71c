// Measures a profile on a live backend, then tests it on workloads that it was not measured with.
#pragma once

#include <aqlsim/core/backend.hpp>
#include <aqlsim/sim/timing.hpp>

namespace aqlsim {

struct CalibrationOptions {
  /// The one ring size and batch size that the profile is fitted to.
  SlotCount slots{64};
  PacketCount batch{8};
  /// All measurements are repeated in turn for this long, and made at least once.
  std::chrono::milliseconds duration{3000};
  /// For the costs that no backend can show.
  Profile base = default_profile();
  /// Set it to end after the present turn.
  const std::atomic<bool>* cancel = nullptr;
};

/// The time for each packet of one producer that never stops.
struct Prediction {
  WriterKind writer{};
  Nanoseconds measured{};
  Nanoseconds predicted{};

  /// Positive if the model is too slow.
  [[nodiscard]] double error() const { return predicted / measured - 1; }
};

struct CalibrationTest {
  SlotCount slots;
  PacketCount batch;
  /// For each writer that this CPU can run.
  std::vector<Prediction> writers;

  /// Of the errors' sizes, here and below.
  [[nodiscard]] double median_error() const;
};

struct Calibration {
  Profile profile;
  /// None has the ring size and the batch size of the fit.
  std::vector<CalibrationTest> tests;

  [[nodiscard]] double median_error() const;
  [[nodiscard]] std::string report() const;
};

namespace limits {
inline constexpr SlotCount calibration_slots{256};
} // namespace limits

/// `cpu` runs the scenarios that have no queue, which a GPU's backend refuses; it may be `backend` itself.
/// Throws InputError for bad options, and Unavailable if the backend cannot run the measurements or finds a fault.
Calibration calibrate(Backend& backend, Backend& cpu, const CalibrationOptions& options = {});

} // namespace aqlsim

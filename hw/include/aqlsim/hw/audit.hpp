// Judges the stores and fences that unmodified machine code executes when it submits packets.
#pragma once

#include <aqlsim/core/backend.hpp>
#include <aqlsim/hw/capture.hpp>
#include <aqlsim/hw/recorder.hpp>

namespace aqlsim {

struct ProgramCapture {
  Capture capture;
  ChildExit exit;
};

/// Runs a program, and captures its submissions and its children's. Throws InputError if it cannot be started, and
/// Unavailable if it submitted nothing for lack of a GPU.
ProgramCapture capture_program(const std::vector<std::string>& program, const RecordOptions& options = {});

struct AuditOptions {
  std::vector<Processor> processors{all_processors.begin(), all_processors.end()};
  /// For each path and processor.
  std::chrono::milliseconds deadline{60'000};
  const std::atomic<bool>* cancel = nullptr;
};

struct AuditRow {
  Processor processor{};
  /// The worst path's. Its finding names library, function, file and line.
  RunResult result;
  /// The position of that path, unless it is clean.
  std::optional<std::size_t> path;
  /// In the order of the capture's paths.
  std::vector<RunResult> path_results;
};

struct Audit {
  Capture capture;
  std::vector<AuditRow> rows;

  /// The worst row decides.
  [[nodiscard]] Verdict verdict() const;
  [[nodiscard]] bool clean() const { return verdict() == Verdict::clean; }
  /// The first row with a finding, or null.
  [[nodiscard]] const AuditRow* first_violation() const;
  /// What was checked and a line for each processor; the worst path, or all of them; and the first finding.
  [[nodiscard]] std::string report(bool all_paths = false) const;
};

/// Runs each path on `checker`, which is normally a SimBackend.
Audit audit(Capture capture, Backend& checker, const AuditOptions& options = {});

} // namespace aqlsim

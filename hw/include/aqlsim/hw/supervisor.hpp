// Runs a job that drives a device in a child process, so that a hang or a crash becomes a result.
#pragma once

#include <aqlsim/core/backend.hpp>

#include <functional>
#include <span>

namespace aqlsim {

/// What a supervised job can tell its parent. Any thread of the job may call it.
class DeviceRun {
public:
  /// The caller's options, with a `cancel` that is set on cancellation and at the deadline.
  [[nodiscard]] virtual const RunOptions& options() const = 0;

  /// From now on the movement of these rings counts as progress, and a failure shows their state. They must stay
  /// mapped until the next call, which may pass none.
  virtual void watch(std::span<const Queue> queues) = 0;

  /// The result if the job goes no further. It counts as progress, and costs a system call.
  virtual void report(const RunResult& so_far) = 0;

  /// Ends the job with this finding and the rings' state: for a runtime's error callback.
  [[noreturn]] virtual void fail(FindingKind kind, const std::string& summary) = 0;

protected:
  ~DeviceRun() = default;
};

struct Supervision {
  /// For the runtime to start. The deadline counts from the job's first `watch` or `report`.
  std::chrono::milliseconds startup{60'000};
  /// A job that makes no progress for this long while it watches rings has hung.
  std::chrono::milliseconds patience{10'000};
  /// How long a job has to return once its `cancel` is set.
  std::chrono::milliseconds grace{2'000};
  /// Called in this process with each of the job's reports.
  std::function<void(const RunResult&)> on_progress;
};

/// Forks, and runs `job` in the child, which alone should load a GPU runtime. A hang gives a deadlock finding and
/// a death a crash finding, on top of the last report. What the job throws is thrown here. No process outlives the
/// call, or this process. A result's witness does not come back.
RunResult supervise(const RunOptions& options, const std::function<RunResult(DeviceRun&)>& job,
                    const Supervision& supervision = {});

} // namespace aqlsim

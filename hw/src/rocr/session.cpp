#include "rocr/session.hpp"

#include "harness/steering.hpp"

#include <aqlsim/core/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim::rocr {
namespace {

/// From a doorbell to the kernel's reading its arguments: about ten microseconds.
constexpr Cycles time_to_launch{32768};

ThreadPlacement placement_beside_the_gpu() {
  std::vector<Core> cores = usable_cores();
  // One core is left for this thread, and one for the emulated GPU's.
  const std::size_t taken = std::min<std::size_t>(cores.size(), emulated_driver_loaded() ? 2 : 1);
  cores.erase(cores.begin(), cores.begin() + static_cast<std::ptrdiff_t>(taken));
  return {.with_caller = true, .cores = cores};
}

/// A run that has begun is seen to its end even after the deadline, so that a hang is never taken for a short test.
class Session {
public:
  Session(const Scenario& scenario, const Plan& plan, const RocrOptions& options, DeviceRun& run)
      : scenario_(scenario), run_(run), options_(run.options()), stall_(options.supervision.patience / 10),
        resources_(plan, options.emulator, run), map_(plan.layout, resources_.bindings()),
        native_threads_(scenario, resources_.bindings(), map_, placement_beside_the_gpu()),
        steering_(scenario, options_, time_to_launch), steered_(resources_.bindings()) {}

  RunResult run_all() {
    run_.watch(resources_.bindings().queues);
    test_probe();
    const Clock::time_point start = Clock::now();
    Clock::time_point reported = start;
    while (result_.runs < options_.runs && !*options_.cancel && run_once()) {
      if (const Clock::time_point now = Clock::now(); now - reported > std::chrono::milliseconds{100}) {
        run_.report(result_);
        reported = now;
      }
    }
    result_.elapsed = Clock::now() - start;
    result_.reason = result_.finding ? "" : fmt::format("not observed in {} runs", result_.runs.value);
    return result_;
  }

private:
  using Clock = std::chrono::steady_clock;

  /// If the reports of a sound packet cannot be trusted, neither can a finding.
  void test_probe() {
    flush();
    for (GpuQueue& queue : resources_.queues()) {
      if (!queue.flush_reported_itself()) {
        throw Unavailable("the probe kernel ran, but did not report its packet id, grid and kernarg address");
      }
      queue.make_stale(PacketId{0}, PacketId{queue.queue.slots.value});
      queue.begin_next_run();
    }
  }

  /// Returns whether the queues are fit for another run.
  bool run_once() {
    resources_.reset();
    steer();
    native_threads_.start();
    const bool ended = await([this] {
      threads_state_ = native_threads_.poll();
      return threads_state_ == ThreadsState::failed || (threads_state_ == ThreadsState::finished && drained());
    });
    if (!ended) {
      count_run(explain_stall());
      return false;
    }
    native_threads_.stop();
    const bool failed = threads_state_ == ThreadsState::failed;
    std::optional<Finding> finding = failed ? native_threads_.failure() : std::nullopt;
    // A thread that fails in the middle of a submission leaves a slot that the GPU never gets past.
    if (failed && !await([this] { return drained(); })) {
      count_run(finding);
      return false;
    }
    flush();
    for (GpuQueue& queue : resources_.queues()) {
      result_.packets.value += queue.flush_id().value - queue.first.value;
      finding = failed || finding ? finding : queue.judge(map_);
      queue.begin_next_run();
    }
    count_run(finding);
    return true;
  }

  /// A real ring cannot be rewound, so Steering gets each ring shifted to the slot at which this run starts.
  void steer() {
    for (const GpuQueue& gpu : resources_.queues()) {
      const std::uint64_t last_start = gpu.queue.slots.value - scenario_.layout.queues[gpu.id.value].slots.value;
      Queue& shown = steered_.queues[gpu.id.value];
      shown.ring = gpu.queue.slot(PacketId{std::min(gpu.first.value % gpu.queue.slots.value, last_start)});
      shown.doorbell = gpu.queue.reserved; // a register is no cache line, and reading one is not harmless
    }
    steered_.hdp_flush_registers.front() = steered_.queues.front().reserved; // nor is this one
    steering_.advance(native_threads_);
    steering_.pace(native_threads_, steered_);
    steering_.place_lines(steered_);
  }

  [[nodiscard]] bool counts(FindingKind kind) const { return kind == options_.only_finding.value_or(kind); }

  void count_run(const std::optional<Finding>& finding) {
    ++result_.runs.value;
    if (finding && counts(finding->kind)) {
      steering_.reward(finding->kind);
      if (++result_.observed.value == 1) {
        result_.verdict = Verdict::violation;
        result_.finding = finding;
      }
    }
  }

  /// Only a lost wake-up is cured by ringing again.
  Finding explain_stall() {
    native_threads_.stop();
    const std::uint64_t before = packets_taken();
    for (const GpuQueue& queue : resources_.queues()) {
      if (!queue.drained()) {
        NativePort::ring(queue.queue, PacketId{queue.write_index().value - 1});
      }
    }
    if (await([&] { return packets_taken() != before || drained(); }) && packets_taken() != before) {
      return {FindingKind::lost_wakeup, "a published packet was taken only after its doorbell was rung again"};
    }
    if (counts(FindingKind::deadlock)) {
      report_deadlock(native_threads_.waits());
    }
    return {FindingKind::deadlock};
  }

  /// Ends the job, so that the finding gets the rings' state.
  void report_deadlock(const std::vector<Cause>& waits) {
    std::string summary = fmt::format("nothing moved for {} ms", stall_.count());
    for (const Cause& wait : waits) {
      summary += fmt::format("; {} {} at {}", wait.actor, wait.action, wait.where);
    }
    run_.report(result_);
    run_.fail(FindingKind::deadlock, summary);
  }

  void flush() {
    std::ranges::for_each(resources_.queues(), &GpuQueue::submit_flush);
    if (!await([this] { return std::ranges::all_of(resources_.queues(), &GpuQueue::flush_complete); })) {
      report_deadlock({});
    }
  }

  bool drained() { return std::ranges::all_of(resources_.queues(), &GpuQueue::drained); }

  std::uint64_t packets_taken() {
    std::uint64_t sum = 0;
    for (const GpuQueue& queue : resources_.queues()) {
      sum += queue.read_index().value;
    }
    return sum;
  }

  /// False if the rings stood still for too long while no thread was at work. Only time that this thread spent
  /// looking counts, so a busy or suspended machine causes no stall.
  template <class Over> bool await(Over over) {
    constexpr Clock::duration longest_look = std::chrono::milliseconds{1};
    Backoff backoff;
    Clock::duration still{};
    Clock::time_point looked = Clock::now();
    for (std::uint64_t taken = packets_taken(); !over(); backoff.idle()) {
      const Clock::time_point now = Clock::now();
      still += std::min(now - std::exchange(looked, now), longest_look);
      if (const std::uint64_t taken_now = packets_taken(); taken_now != taken) {
        taken = taken_now;
        still = {};
        backoff.reset();
      }
      if (still > stall_ && threads_state_ != ThreadsState::running) {
        return false;
      }
    }
    return true;
  }

  const Scenario& scenario_;
  DeviceRun& run_;
  const RunOptions& options_;
  std::chrono::milliseconds stall_;
  GpuResources resources_;
  MemoryMap map_;
  NativeThreads native_threads_;
  ThreadsState threads_state_ = ThreadsState::finished;
  Steering steering_;
  Bindings steered_;
  RunResult result_;
};

} // namespace

RunResult run_session(const Scenario& scenario, const Plan& plan, const RocrOptions& options, DeviceRun& run) {
  // Never destroyed: ROCr's threads may still call into it, and the process ends with the job.
  static Session* session = nullptr;
  session = new Session{scenario, plan, options, run};
  return session->run_all();
}

} // namespace aqlsim::rocr

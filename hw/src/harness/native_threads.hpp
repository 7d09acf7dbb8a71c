// A scenario's threads as real instructions on pinned cores, run after run. The caller owns the memory, resets it
// between runs, and stands in for the device or watches it:
//
//   NativeThreads threads{scenario, bindings, memory, placement};
//   for (each run) {
//     threads.start();
//     while (threads.poll() < ThreadsState::finished) { check the deadline }
//     threads.stop();
//   }
#pragma once

#include "harness/cores.hpp"
#include "harness/kernarg_sizes.hpp"
#include "harness/memory_map.hpp"
#include "harness/pacing.hpp"

#include <aqlsim/core/finding.hpp>
#include <aqlsim/core/scenario.hpp>

#include <atomic>
#include <memory>
#include <span>

namespace aqlsim {

class ThreadFiber;

/// No state is ever guessed from elapsed time, so a thread that loses its CPU changes none of them.
enum class ThreadsState : std::uint8_t {
  running,
  /// Every thread has finished or waits, all their stores have landed, and none moves unless the device does.
  waiting,
  /// The same, and for long enough that no thread that spins by itself can be expected to give up.
  stuck,
  /// Every thread has ended, and all their stores have landed.
  finished,
  failed,
};

/// A worker is an operating-system thread that runs some of the scenario's threads. They are assigned round-robin.
struct ThreadPlacement {
  /// The caller is the first worker, and runs its share inside `poll`.
  bool with_caller = false;
  /// Each further worker is pinned to one of these.
  std::vector<Core> cores;
};

/// Why the scenario's threads cannot run as real instructions. Empty if they can.
std::optional<std::string> native_threads_refusal(const Scenario& scenario);

class NativeThreads {
public:
  /// Keeps references to the first three. Bindings and map may be changed between runs.
  NativeThreads(const Scenario& scenario, const Bindings& bindings, const MemoryMap& memory,
                const ThreadPlacement& placement);
  NativeThreads(const NativeThreads&) = delete;
  NativeThreads& operator=(const NativeThreads&) = delete;
  ~NativeThreads();

  /// Between runs. It holds until it is changed.
  Pacing& pacing(ThreadId thread);
  /// Between runs: how far the thread got in the first one.
  [[nodiscard]] Tick ticks(ThreadId thread) const;

  void start();
  ThreadsState poll();
  /// Call it after writing anything that a thread may be waiting for.
  void disturb();
  /// Ends the run, dropping threads that have not ended.
  void stop();

  /// When failed, after `stop`. Rethrows what a thread threw: Unavailable for a MOVDIR64B that this CPU lacks.
  /// Empty if the thread abandoned the run.
  [[nodiscard]] std::optional<Finding> failure() const;
  /// When stuck, after `stop`: what each thread was waiting for.
  [[nodiscard]] std::vector<Cause> waits() const;
  /// When not running: appends every value that threads stored to the queue's doorbell in this run.
  void list_rings(QueueId queue, std::vector<PacketId>& values) const;
  [[nodiscard]] const KernargSizes& kernarg_sizes() const { return kernarg_sizes_; }

private:
  class Worker;

  /// What the caller tells the workers.
  struct alignas(128) Orders {
    std::atomic<std::uint64_t> run{0};
    std::atomic<std::uint64_t> stopped_run{0};
    /// A serial number. A worker echoes it once all of its threads have looked at memory again and still wait.
    std::atomic<std::uint64_t> question{0};
    std::atomic<bool> leave{false};
  };

  Orders orders_;
  KernargSizes kernarg_sizes_;
  std::vector<std::unique_ptr<ThreadFiber>> fibers_;
  std::vector<std::unique_ptr<Worker>> workers_;
  Worker* own_worker_ = nullptr;
  /// The workers' moves at the last answer, and how many answers in a row have had that count.
  std::uint64_t moves_ = 0;
  std::uint64_t still_answers_ = 0;
};

} // namespace aqlsim

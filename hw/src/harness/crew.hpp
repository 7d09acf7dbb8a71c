// A scenario's threads as real instructions on pinned cores, run after run. The caller owns the memory, resets it
// between runs, and plays or watches the device:
//
//   Crew crew{scenario, bindings, memory, seating};
//   for (each run) {
//     crew.start();
//     while (crew.poll() < CrewState::finished) { check the deadline }
//     crew.stop();
//   }
#pragma once

#include "harness/cores.hpp"
#include "harness/memory_map.hpp"
#include "harness/pacing.hpp"

#include <aqlsim/core/finding.hpp>
#include <aqlsim/core/scenario.hpp>

#include <atomic>
#include <memory>
#include <span>

namespace aqlsim {

class Player;

/// No state is ever guessed from elapsed time, so a thread that loses its CPU changes none of them.
enum class CrewState : std::uint8_t {
  running,
  /// Every thread has finished or waits, all their stores have landed, and none moves unless the device does.
  waiting,
  /// The same, and for long enough that no thread that spins by itself can be expected to give up.
  stuck,
  /// Every thread has ended, and all their stores have landed.
  finished,
  failed,
};

/// Threads are dealt out over these seats in turn.
struct Seating {
  /// The first seat is the caller's own thread, whose threads run inside `poll`.
  bool with_caller = false;
  /// An operating-system thread is pinned to each that is needed.
  std::vector<Core> cores;
};

/// Why no Crew can run the scenario's threads, if none can.
std::optional<std::string> crew_refusal(const Scenario& scenario);

class Crew {
public:
  /// Keeps references to the first three. Bindings and map may be changed between runs.
  Crew(const Scenario& scenario, const Bindings& bindings, const MemoryMap& memory, const Seating& seating);
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew();

  /// Between runs. It holds until it is changed.
  Pacing& pacing(ThreadId thread);
  /// Between runs: how far the thread got in the first one.
  [[nodiscard]] Tick ticks(ThreadId thread) const;

  void start();
  CrewState poll();
  /// Call it after writing anything that a thread may be waiting for.
  void disturb();
  /// Ends the run, dropping threads that have not ended.
  void stop();

  /// When failed, after `stop`. Rethrows what a thread threw: Unavailable for a MOVDIR64B that this CPU lacks.
  /// Empty if the thread abandoned the run.
  [[nodiscard]] std::optional<Finding> failure() const;
  /// When stuck, after `stop`: who waited for what.
  [[nodiscard]] std::vector<Cause> waits() const;
  /// When not running: appends every value that threads stored to the queue's doorbell in this run.
  void list_rings(QueueId queue, std::vector<PacketId>& values) const;

private:
  class Seat;

  /// What the caller tells the seats.
  struct alignas(128) Orders {
    std::atomic<std::uint64_t> run{0};
    std::atomic<std::uint64_t> stopped_run{0};
    /// A seat answers once all of its threads have looked at memory again and still wait.
    std::atomic<std::uint64_t> question{0};
    std::atomic<bool> leave{false};
  };

  Orders orders_;
  std::vector<std::unique_ptr<Player>> players_;
  std::vector<std::unique_ptr<Seat>> seats_;
  Seat* own_seat_ = nullptr;
  /// The seats' moves at the last answer, and how many answers in a row have had that count.
  std::uint64_t moves_ = 0;
  std::uint64_t still_answers_ = 0;
};

} // namespace aqlsim

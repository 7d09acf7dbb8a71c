#include "harness/native_threads.hpp"

#include "harness/thread_fiber.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim {
namespace {

/// A thread that spins without `wait` may give up after a count of its own. It makes 251 reads for each answer.
constexpr std::uint64_t answers_until_spin_is_stuck = 256;

} // namespace

/// The threads that share one core.
class NativeThreads::Worker {
public:
  struct alignas(128) Report {
    std::atomic<std::uint64_t> ended_run{0};
    std::atomic<std::uint64_t> answered{0};
    /// These three are written before either of the above.
    std::atomic<std::uint64_t> moves{0};
    std::atomic<bool> spinning{false};
    std::atomic<bool> failed{false};
  };

  explicit Worker(const Orders& orders) : orders_(&orders) {}

  void start_on(Core core) {
    thread_ = std::jthread{[this, core] {
      const Pinned pinned{core};
      for (Backoff backoff; !orders_->leave.load(std::memory_order_acquire);) {
        take_turn() ? backoff.reset() : backoff.idle();
      }
    }};
  }

  /// Gives each thread one turn. Returns whether anything happened.
  bool take_turn() {
    if (const std::uint64_t ordered = orders_->run.load(std::memory_order_acquire); ordered != run_) {
      run_ = ordered;
      in_run_ = true;
      std::ranges::for_each(fibers, &ThreadFiber::begin_run);
    }
    if (!in_run_) {
      return false;
    }
    const std::uint64_t question = orders_->question.load(std::memory_order_acquire);
    const std::uint64_t moves_before = moves_;
    if (orders_->stopped_run.load(std::memory_order_relaxed) != run_) {
      for (ThreadFiber* fiber : fibers) {
        moves_ += !fiber->ended() && fiber->resume() ? 1U : 0U;
      }
      if (!any(ThreadFiber::State::failed) && !std::ranges::all_of(fibers, &ThreadFiber::ended)) {
        if (moves_ == moves_before && question != report.answered.load(std::memory_order_relaxed)) {
          publish(report.answered, question);
        }
        return moves_ != moves_before;
      }
    }
    std::ranges::for_each(fibers, &ThreadFiber::stop);
    in_run_ = false;
    publish(report.ended_run, run_);
    return true;
  }

  Report report;
  std::vector<ThreadFiber*> fibers;

private:
  [[nodiscard]] bool any(ThreadFiber::State state) const {
    return std::ranges::count(fibers, state, &ThreadFiber::state) != 0;
  }

  // No fence: ThreadFiber::resume has already drained the thread's stores.
  void publish(std::atomic<std::uint64_t>& field, std::uint64_t value) {
    report.moves.store(moves_, std::memory_order_relaxed);
    report.spinning.store(any(ThreadFiber::State::spinning), std::memory_order_relaxed);
    report.failed.store(any(ThreadFiber::State::failed), std::memory_order_relaxed);
    field.store(value, std::memory_order_release);
  }

  const Orders* orders_;
  std::uint64_t run_ = 0;
  bool in_run_ = false;
  std::uint64_t moves_ = 0;
  std::jthread thread_;
};

std::optional<std::string> native_threads_refusal(const Scenario& scenario) {
  for (const ThreadGroup& group : scenario.threads) {
    if (!group.on_hardware) {
      return fmt::format("thread '{}' takes only the simulator's port", group.name);
    }
  }
  return std::nullopt;
}

NativeThreads::NativeThreads(const Scenario& scenario, const Bindings& bindings, const MemoryMap& memory,
                             const ThreadPlacement& placement)
    : kernarg_sizes_(scenario.layout, memory) {
  for (const ThreadGroup& group : scenario.threads) {
    for (std::uint32_t member = 0; member < group.count.value; ++member) {
      std::string name = group.count.value == 1 ? group.name : fmt::format("{} {}", group.name, member);
      fibers_.push_back(
          std::make_unique<ThreadFiber>(std::move(name), group.on_hardware, bindings, memory, kernarg_sizes_));
    }
  }
  const std::size_t own = placement.with_caller || placement.cores.empty() ? 1 : 0;
  while (workers_.size() < std::min(fibers_.size(), own + placement.cores.size())) {
    workers_.push_back(std::make_unique<Worker>(orders_));
  }
  for (std::size_t index = 0; index < fibers_.size(); ++index) {
    workers_[index % workers_.size()]->fibers.push_back(fibers_[index].get());
  }
  if (own != 0) {
    own_worker_ = workers_.front().get();
    std::ranges::for_each(own_worker_->fibers, [](ThreadFiber* fiber) { fiber->unattended = true; });
  }
  try {
    for (std::size_t index = own; index < workers_.size(); ++index) {
      workers_[index]->start_on(placement.cores[index - own]);
    }
  } catch (...) {
    orders_.leave = true;
    throw;
  }
}

NativeThreads::~NativeThreads() {
  stop();
  orders_.leave = true;
}

Pacing& NativeThreads::pacing(ThreadId thread) { return fibers_.at(thread.value)->pacing; }

Tick NativeThreads::ticks(ThreadId thread) const { return fibers_.at(thread.value)->ticks(); }

void NativeThreads::start() {
  kernarg_sizes_.forget_all();
  disturb();
  orders_.run.store(orders_.run.load(std::memory_order_relaxed) + 1, std::memory_order_release);
}

void NativeThreads::disturb() {
  still_answers_ = 0;
  orders_.question.store(orders_.question.load(std::memory_order_relaxed) + 1, std::memory_order_release);
}

// Two answers in a row with the same moves prove that all threads waited at the moment of the second question.
ThreadsState NativeThreads::poll() {
  if (own_worker_ != nullptr) {
    own_worker_->take_turn();
  }
  const std::uint64_t run = orders_.run.load(std::memory_order_relaxed);
  const std::uint64_t question = orders_.question.load(std::memory_order_relaxed);
  bool all_ended = true;
  bool all_answered = true;
  bool spinning = false;
  std::uint64_t moves = 0;
  for (const auto& worker : workers_) {
    const Worker::Report& report = worker->report;
    const bool ended = report.ended_run.load(std::memory_order_acquire) == run;
    if (ended && report.failed.load(std::memory_order_relaxed)) {
      return ThreadsState::failed;
    }
    all_ended = all_ended && ended;
    all_answered = all_answered && (ended || report.answered.load(std::memory_order_acquire) == question);
    spinning = spinning || report.spinning.load(std::memory_order_relaxed);
    moves += report.moves.load(std::memory_order_relaxed);
  }
  if (all_ended || !all_answered) {
    return all_ended ? ThreadsState::finished : ThreadsState::running;
  }
  const std::uint64_t still = std::exchange(moves_, moves) == moves ? still_answers_ + 1 : 1;
  disturb();
  still_answers_ = still;
  if (still < 2) {
    return ThreadsState::running;
  }
  return spinning && still < answers_until_spin_is_stuck ? ThreadsState::waiting : ThreadsState::stuck;
}

void NativeThreads::stop() {
  const std::uint64_t run = orders_.run.load(std::memory_order_relaxed);
  Backoff backoff;
  for (const auto& worker : workers_) {
    while (worker->report.ended_run.load(std::memory_order_acquire) != run) {
      if (orders_.stopped_run.load(std::memory_order_relaxed) != run) {
        orders_.stopped_run.store(run, std::memory_order_relaxed);
      }
      std::ranges::for_each(worker->fibers, &ThreadFiber::interrupt);
      worker.get() == own_worker_ ? static_cast<void>(worker->take_turn()) : backoff.idle();
    }
  }
}

std::optional<Finding> NativeThreads::failure() const {
  return (*std::ranges::find(fibers_, ThreadFiber::State::failed, &ThreadFiber::state))->failure();
}

std::vector<Cause> NativeThreads::waits() const {
  std::vector<Cause> causes;
  for (const auto& fiber : fibers_) {
    if (fiber->state() == ThreadFiber::State::stopped) {
      causes.push_back(fiber->wait());
    }
  }
  return causes;
}

void NativeThreads::list_rings(QueueId queue, std::vector<PacketId>& values) const {
  for (const auto& fiber : fibers_) {
    for (const DoorbellRing* ring = fiber->last_ring(); ring != nullptr; ring = ring->previous) {
      if (ring->queue == queue) {
        values.push_back(ring->value);
      }
    }
  }
}

} // namespace aqlsim

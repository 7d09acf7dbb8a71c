#include "gpu.hpp"

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <thread>
#include <utility>

namespace aqlsim::emulator {

std::optional<QueueId> Gpu::add_queue(const std::function<std::unique_ptr<Engine>(QueueId)>& make_engine) {
  const auto lock = interrupt_serving();
  QueueId id;
  while (engines_.contains(id)) {
    ++id.value;
  }
  if (id.value >= most_queues) {
    return std::nullopt;
  }
  engines_[id] = make_engine(id);
  if (!std::exchange(started_, true)) {
    std::thread{[this] { serve(); }}.detach();
  }
  return id;
}

void Gpu::remove_queue(QueueId id) {
  const auto lock = interrupt_serving();
  engines_.erase(id);
}

void Gpu::hurry() { wake_.notify_one(); }

std::unique_lock<std::mutex> Gpu::interrupt_serving() {
  ++interruptions_;
  std::unique_lock lock{mutex_};
  --interruptions_;
  return lock;
}

bool Gpu::step_all() {
  constexpr int steps_per_turn = 64;
  bool worked = false;
  for (const auto& [id, engine] : engines_) {
    for (int step = 0; step < steps_per_turn && engine->step(); ++step) {
      worked = true;
    }
  }
  return worked;
}

void Gpu::serve() {
  // Signals sent to the program are for its own threads.
  sigset_t signals;
  sigfillset(&signals);
  sigdelset(&signals, SIGSEGV);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  pthread_setname_np(pthread_self(), "aqlsim-gpu");

  using Clock = std::chrono::steady_clock;
  constexpr Clock::duration spin_time = std::chrono::microseconds{50};
  constexpr Clock::duration longest_sleep = std::chrono::milliseconds{2};
  for (auto last_work = Clock::now();;) {
    std::unique_lock lock{mutex_};
    const bool worked = step_all();
    const auto now = Clock::now();
    last_work = worked ? now : last_work;
    if (const auto idle = now - last_work; idle > spin_time) {
      wake_.wait_for(lock, std::min(idle / 8, longest_sleep));
    }
    lock.unlock();
    while (interruptions_ > 0) {
      std::this_thread::yield();
    }
  }
}

} // namespace aqlsim::emulator

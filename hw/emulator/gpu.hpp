#pragma once

#include "engine.hpp"

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

namespace aqlsim::emulator {

/// One thread that serves all queues in turn, for the life of the process. A doorbell is a plain store that wakes
/// nobody, so the thread polls, and does so less and less often while it finds nothing to do.
class Gpu {
public:
  /// As many as the doorbell page has room for.
  static constexpr std::uint32_t most_queues = 1024;

  /// Empty if there are too many.
  std::optional<QueueId> add_queue(const std::function<std::unique_ptr<Engine>(QueueId)>& make_engine);
  /// Once this returns, the queue's memory is not touched again.
  void remove_queue(QueueId id);
  /// Says that a thread is about to wait for the GPU, which should therefore not sleep.
  void hurry();

private:
  [[noreturn]] void serve();
  bool step_all();
  std::unique_lock<std::mutex> interrupt_serving();

  std::mutex mutex_;
  std::condition_variable wake_;
  /// Threads that want the mutex, which a busy GPU would otherwise retake at once.
  std::atomic<unsigned> interruptions_;
  std::map<QueueId, std::unique_ptr<Engine>> engines_;
  bool started_ = false;
};

} // namespace aqlsim::emulator

// One writer's share of a timed replay. The writer's own code runs against a port that only keeps time.
#pragma once

#include "timing/clocks.hpp"

#include <aqlsim/sim/timed_replay.hpp>

namespace aqlsim::sim {

/// The packets that one doorbell covers.
struct TracedBatch {
  ThreadId thread;
  QueueId queue;
  Instant not_before{};
  PacketCount packets;
  PacketCount kernarg_blocks;
};

/// A packet that the replay has found able to complete.
struct TracedCompletion {
  PacketTraits traits;
  /// Empty for a copy.
  std::optional<QueueId> queue;
  trace::Serial serial;
  Nanoseconds kernel_time{};
  /// The thread that submitted the copy, or that set the signal which the packet waited for.
  std::optional<ThreadId> after_thread;
  /// Zero where there is none.
  std::array<trace::Serial, 5> after_packets{};
};

class WriterRun {
public:
  /// Keeps a reference to the options.
  WriterRun(const TimedReplayOptions& options, Writer writer) : options_(&options), writer_(writer) {}
  WriterRun(const WriterRun&) = delete;
  WriterRun& operator=(const WriterRun&) = delete;
  ~WriterRun() = default;

  /// Threads are numbered in the order in which they are added.
  void add_thread();
  void open_queue(QueueId queue, SlotCount slots, MemoryType ring);
  void close_queue(QueueId queue) { queues_[queue.value].reset(); }

  void skip_to(ThreadId thread, Instant then) { threads_[thread.value].skip_to(then); }
  void submit(const TracedBatch& batch);
  /// The packets of one queue come in ring order, each after its batch.
  void complete(const TracedCompletion& packet);
  void wait(ThreadId thread, trace::Serial setter);

  [[nodiscard]] Timing summary() const;

private:
  class Port;

  struct TimedQueue {
    QueueClock clock;
    SlotCount slots;
    MemoryType ring{};
    PacketId next;
    CacheLine write_index;
    CacheLine reserved;
    CacheLine committed;
    CacheLine read_index;
    /// When a thread last read it.
    PacketCount read_index_value;
    Fifo<Passage> unlaunched;
  };

  struct Completed {
    trace::Serial serial;
    Instant at{};
  };

  struct SlotState {
    CacheLine line;
    Instant begun{};
    Instant published{};
  };

  [[nodiscard]] std::optional<Instant> completion_of(trace::Serial serial) const;

  const TimedReplayOptions* options_;
  Writer writer_;
  Tally tally_;
  std::vector<ThreadClock> threads_;
  std::vector<std::unique_ptr<TimedQueue>> queues_;
  std::vector<Completed> history_ = std::vector<Completed>(limits::timed_history);
  /// Of the batch that is being written, in its order.
  std::array<SlotState, limits::batch.value> slots_;
  /// Copies take no time, and complete in order.
  Instant last_copy_{};
};

} // namespace aqlsim::sim

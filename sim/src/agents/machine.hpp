// The one machine: memory, and the agents that move. It takes one step at a time, and neither chooses nor judges.
#pragma once

#include "agents/faults.hpp"
#include "agents/host_threads.hpp"
#include "agents/packet_processor.hpp"

namespace aqlsim::sim {

/// A write that has been issued and has not reached memory.
struct PendingWrite {
  ThreadId thread;
  const Op& op;
  /// Null unless it is in a GPU's cache.
  const Dirty* dirty = nullptr;
};

class Machine : public Surroundings {
public:
  Machine(const ThreadBodies& of, const MachineOptions& options);

  /// Makes a monitor, which subscribes to what it judges.
  template <class Monitor> void attach() { monitors_.push_back(std::make_shared<Monitor>(*this)); }

  /// This and what follows may throw Undecided.
  void start();
  bool can(Step step);
  void apply(Step step);

  /// Host threads and the wavefronts launched so far.
  [[nodiscard]] ThreadCount thread_count() const { return ThreadCount{threads.count().value + waves.table.size()}; }
  [[nodiscard]] bool is_host(ThreadId thread) const { return thread.value < threads.count().value; }
  [[nodiscard]] Position position(ThreadId thread) const {
    return is_host(thread) ? threads.position(thread) : waves.table.position(waves.wave_of(thread));
  }
  [[nodiscard]] const Op* next_op(ThreadId thread) const { return programs.op_at(position(thread)); }
  /// What the thread's access would read if it took the value `age` versions old. Without that, a wavefront takes the
  /// oldest, which its cache may keep for ever.
  [[nodiscard]] std::uint64_t value_for(ThreadId thread, const Op& op, std::optional<std::size_t> age = {}) const;
  /// The cell, as the thread's own writes so far, and `then` these, will leave it.
  [[nodiscard]] std::uint64_t own_word(ThreadId thread, WordId cell, std::span<const Op* const> then = {}) const;
  /// Whether the thread, left alone, would only ever come back to where it is.
  bool spins(ThreadId thread);

  /// Calls `visit(PendingWrite)` for those that lie in such regions, each thread's in program order.
  template <class Visit> void for_each_pending(RegionKinds where, Visit visit) const;

  PacketProcessor& processor(QueueId queue) { return processors[queue.value]; }
  [[nodiscard]] bool is_running(LaunchId launch) const;
  [[nodiscard]] PacketCount packets_taken() const;
  [[nodiscard]] Bytes footprint() const;

  const Processor processor_model;
  HostThreads threads;
  Wavefronts waves;
  std::deque<PacketProcessor> processors;
  Faults faults;

private:
  std::vector<std::shared_ptr<void>> monitors_;
};

inline bool are_in_one_workgroup(const Machine& machine, ThreadId one, ThreadId other) {
  const auto leader_of = [&machine](ThreadId wave) {
    return machine.caches.state().waves[machine.waves.wave_of(wave).value].leader;
  };
  return !machine.is_host(one) && !machine.is_host(other) && leader_of(one) == leader_of(other);
}

template <class Visit> void Machine::for_each_pending(RegionKinds where, Visit visit) const {
  for (ThreadId thread; thread.value < threads.count().value; ++thread.value) {
    if (const Writes& buffered = host_memory.buffer(thread).writes; buffered.lie_in.meets(where)) {
      for (const Op* op : buffered.ops) {
        if (op->lies_in.meets(where)) {
          visit(PendingWrite{thread, *op});
        }
      }
    }
  }
  if (!has_kernels) {
    return;
  }
  for (const Dirty& dirty : caches.state().dirty) {
    if (dirty.op->lies_in.meets(where)) {
      visit(PendingWrite{waves.thread_of(dirty.wave), *dirty.op, &dirty});
    }
  }
  for (WaveId wave; wave.value < waves.table.size(); ++wave.value) {
    for (const Issued& entry : waves.table.window(wave)) {
      if (entry.flight == Flight::unserved && entry.op->lies_in.meets(where) &&
          (is_store(entry.op->kind) || !only_reads(*entry.op, entry.value))) {
        visit(PendingWrite{waves.thread_of(wave), *entry.op});
      }
    }
  }
}

} // namespace aqlsim::sim

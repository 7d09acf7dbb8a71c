#include "timing/writer_run.hpp"

namespace aqlsim::sim {
namespace {

/// Every batch is written to these addresses. They are constants so that the compiler can tell them apart. The ring is
/// last, since its size varies.
constexpr Address timed_kernargs{0x1000};
constexpr Queue timed_queue{.ring = Address{0x3000},
                            .write_index = Address{0x2000},
                            .read_index = Address{0x2040},
                            .doorbell = Address{0x2080},
                            .reserved = Address{0x20C0},
                            .committed = Address{0x2100}};

} // namespace

/// The operations that the writers use.
class WriterRun::Port {
public:
  Port(WriterRun& run, TimedQueue& timed, const ThreadClock& thread)
      : clock(thread), run_(&run), queue_(&timed), first_(timed.next), mask_(timed.slots.value - 1), ring_(timed.ring) {
  }

  std::uint64_t fetch_add(Address at, std::uint64_t amount, Site = {}) {
    clock.locked(counter(at));
    return std::exchange(queue_->next.value, queue_->next.value + amount);
  }

  void wait(Address on, Condition until) {
    // Batches are timed one by one, so it is always this one's turn to commit.
    if (on == timed_queue.read_index) {
      const PacketCount needed{static_cast<std::uint64_t>(std::max<std::int64_t>(until.operand, 0))};
      clock.wait_until(queue_->clock.when_released(needed), ThreadTime::ring_full);
      if (const PacketCount value = queue_->clock.read_index_at(clock.now()); value != queue_->read_index_value) {
        queue_->read_index_value = value;
        queue_->read_index = {};
      }
    }
    clock.load(counter(on));
  }

  template <class T> void store(Address to, const T&) { write(EventKind::store, to); }
  template <class T> void store_release(Address to, const T&) { write(EventKind::store, to); }
  template <class T> void store_nt(Address to, const T&, Site = {}) { write(EventKind::store_nt, to); }
  void store_direct(Address to, const Packet&) { write(EventKind::store_direct, to); }
  void sfence() { clock.fence(EventKind::sfence); }
  void ring(const Queue& queue, PacketId last) {
    sfence();
    store(queue.doorbell, last);
  }

  /// Makes it the slot in hand. A batch begins its slots in ring order.
  const SlotState& turn_to(Address slot) {
    const std::uint64_t index = ((slot - timed_queue.ring).value / packet_size.value - first_.value) & mask_;
    if (index != in_hand_) {
      run_->slots_[in_hand_] = slot_;
      slot_ = index < begun_ ? run_->slots_[index] : SlotState{};
      in_hand_ = index;
    }
    return slot_;
  }

  /// A copy, which the compiler can keep in registers.
  ThreadClock clock;
  Instant rung{};

private:
  CacheLine& counter(Address at) {
    return at == timed_queue.write_index ? queue_->write_index
           : at == timed_queue.reserved  ? queue_->reserved
           : at == timed_queue.committed ? queue_->committed
                                         : queue_->read_index;
  }

  void write(EventKind kind, Address to) {
    CacheLine unread;
    if (to >= timed_queue.ring) {
      turn_to(to);
      if (in_hand_ == begun_) {
        slot_.begun = clock.now();
        ++begun_;
      }
      // The header is the last store to a slot.
      slot_.published = clock.store(kind, ring_, slot_.line);
    } else if (to == timed_queue.doorbell) {
      rung = clock.store(kind, QueueSpec{}.doorbell, unread);
    } else {
      clock.store(kind, MemoryType::write_back, to - timed_kernargs < probe_kernarg_size ? unread : counter(to));
    }
  }

  WriterRun* run_;
  TimedQueue* queue_;
  PacketId first_;
  std::uint64_t mask_;
  MemoryType ring_;
  /// Both count from the batch's first slot.
  std::uint64_t in_hand_ = 0;
  std::uint64_t begun_ = 0;
  SlotState slot_;
};

void WriterRun::add_thread() {
  threads_.emplace_back(options_->profile.costs, ThreadId{static_cast<std::uint32_t>(threads_.size())});
}

void WriterRun::open_queue(QueueId queue, SlotCount slots, MemoryType ring) {
  queues_.resize(std::max<std::size_t>(queues_.size(), queue.value + 1));
  queues_[queue.value] = std::make_unique<TimedQueue>(
      TimedQueue{QueueClock{options_->profile.costs, tally_, options_->processor, false}, slots, ring});
}

// Inlined whole, so that the writer's addresses are constants and the port stays in registers.
[[gnu::flatten]] void WriterRun::submit(const TracedBatch& batch) {
  // What a store costs does not depend on its value.
  static constexpr std::array<Packet, limits::batch.value> any_packets{};
  static constexpr ProbeKernargs any_kernargs{};
  TimedQueue& timed = *queues_[batch.queue.value];
  Queue queue = timed_queue;
  queue.slots = timed.slots;
  queue.ring_type = timed.ring;
  Port port{*this, timed, threads_[batch.thread.value]};
  port.clock.skip_to(batch.not_before);

  const PacketId first = reserve(port, queue, writer_, batch.packets);
  for (std::uint64_t block = 0; block < batch.kernarg_blocks.value; ++block) {
    write_kernargs(port, timed_kernargs, any_kernargs);
  }
  publish(port, queue, writer_, first, std::span{any_packets}.first(batch.packets.value),
          batch.kernarg_blocks.value != 0 ? Kernargs::written : Kernargs::none);
  commit(port, queue, writer_, first, batch.packets);

  for (PacketId id = first; id < first + batch.packets; ++id.value) {
    const SlotState& slot = port.turn_to(queue.slot(id));
    timed.unlaunched.push({slot.begun, slot.published, port.rung});
  }
  tally_.reach(later(port.clock.now(), port.clock.all_landed()));
  threads_[batch.thread.value] = port.clock;
}

std::optional<Instant> WriterRun::completion_of(trace::Serial serial) const {
  const Completed& entry = history_[serial.value % limits::timed_history];
  return entry.serial == serial && serial.value != 0 ? std::optional{entry.at} : std::nullopt;
}

[[gnu::flatten]] void WriterRun::complete(const TracedCompletion& packet) {
  Instant done = packet.after_thread ? threads_[packet.after_thread->value].now() : Instant{};
  for (std::size_t index = 0; index < packet.after_packets.size() && packet.after_packets[index].value != 0; ++index) {
    done = later(done, completion_of(packet.after_packets[index]).value_or(Instant{}));
  }
  if (packet.queue) {
    TimedQueue& timed = *queues_[packet.queue->value];
    Passage passage = timed.unlaunched.front();
    timed.unlaunched.pop();
    timed.clock.fetch(passage);
    done = later(done, timed.clock.launch(passage, packet.traits));
    timed.clock.satisfy(done);
    done = timed.clock.complete(passage.begun, done + packet.kernel_time, packet.traits);
  } else {
    done = last_copy_ = later(last_copy_, done);
  }
  if (packet.traits.signals) {
    history_[packet.serial.value % limits::timed_history] = {packet.serial, done};
  }
}

void WriterRun::wait(ThreadId thread, trace::Serial setter) {
  if (const std::optional<Instant> set = completion_of(setter)) {
    ThreadClock& clock = threads_[thread.value];
    CacheLine signal;
    clock.wait_until(*set, ThreadTime::waiting);
    clock.load(signal);
    tally_.reach(clock.now());
  }
}

Timing WriterRun::summary() const {
  Timing timing = tally_.summary(std::string{name(writer_.kind)});
  for (const ThreadClock& thread : threads_) {
    timing.threads.add(thread.spent());
  }
  return timing;
}

} // namespace aqlsim::sim

// Public bugs in the use of doorbells and indices.
#include "public_bug.hpp"

#include <aqlsim/core/port_lock.hpp>

namespace aqlsim {
namespace {

/// One producer, which publishes `Count` packets, calls `announce(port, queue, first)` and waits for the last one.
template <std::size_t Count, class Announce> Scenario announcing(Announce announce) {
  Scenario scenario;
  const QueueId queue_id = scenario.add_queue();
  const SignalId done = scenario.add_signal({.name = "done"});
  scenario.add_thread("producer", [=](auto& port) {
    const Queue& queue = port[queue_id];
    const PacketId first = reserve(port, queue, in_order, PacketCount{Count});
    std::array<Packet, Count> packets;
    for (std::size_t index = 0; index < Count; ++index) {
      KernelDispatch dispatch = port.probe(first + PacketCount{index});
      dispatch.completion_signal = index + 1 == Count ? port[done] : Signal{};
      packets[index] = dispatch;
    }
    publish(port, queue, in_order, first, packets);
    announce(port, queue, first);
    port.wait(port[done].value(), equal_to(0));
  });
  return scenario;
}

Scenario batch_doorbell(Code code) {
  return announcing<2>([code](auto& port, const Queue& queue, PacketId first) {
    port.store_release(queue.write_index, first.value + 2);
    port.ring(queue, code == Code::before ? first : first + lone_packet);
  });
}

Scenario batch_space(Code code) {
  Scenario scenario;
  scenario.add_thread("producer", [code, queue_id = scenario.add_queue({.slots = SlotCount{4}})](auto& port) {
    const Queue& queue = port[queue_id];
    constexpr PacketCount batch{3};
    for (int round = 0; round < 2; ++round) {
      const PacketId first{port.fetch_add(queue.reserved, batch.value)};
      const PacketId tested_end = first + (code == Code::before ? lone_packet : batch);
      port.wait(queue.read_index, at_least(static_cast<std::int64_t>(tested_end.value - queue.slots.value)));
      const std::array<Packet, batch.value> packets{port.probe(first), port.probe(first + PacketCount{1}),
                                                    port.probe(first + PacketCount{2})};
      publish(port, queue, in_order, first, packets);
      commit(port, queue, in_order, first, batch);
    }
  });
  return scenario;
}

Scenario relaxed_doorbell(Code code) {
  return announcing<1>([code](auto& port, const Queue& queue, PacketId id) {
    if (code == Code::before) {
      port.store(queue.write_index, id.value + 1);
      port.store(queue.doorbell, id.value);
    } else {
      port.sfence(); // ROCr's release stores begin with one
      port.store_release(queue.write_index, id.value + 1);
      port.ring(queue, id);
    }
  });
}

Scenario exchanged_doorbell(Code code) {
  return announcing<1>([code](auto& port, const Queue& queue, PacketId id) {
    port.store_release(queue.write_index, id.value + 1);
    if (code == Code::before) {
      port.sfence();
      port.exchange(queue.doorbell, id.value);
    } else {
      port.ring(queue, id);
    }
  });
}

/// The application writes to a shadow queue. Its doorbell call submits the shadow packets that are ready, in order.
Scenario interposed_doorbell(Code code) {
  Scenario scenario;
  const QueueId queue_id = scenario.add_queue();
  const BufferId shadow_ring = scenario.add_buffer({.name = "shadow ring"});
  const BufferId lock = scenario.add_buffer({.name = "profiler's lock"});
  scenario.add_threads("application", ThreadCount{2}, [=](auto& port) {
    const Queue& queue = port[queue_id];
    const auto shadow_slot = [&](PacketId id) { return port[shadow_ring] + Bytes{id.value % 4 * 8}; };
    const PacketId own = reserve(port, queue, in_order, lone_packet);
    port.store_release(shadow_slot(own), own.value + 1);

    const PortLock held{port, port[lock]};
    const PacketId submitted{port.load(queue.write_index)};
    PacketId next = submitted;
    for (; port.load(shadow_slot(next)) == next.value + 1; ++next.value) {
      const Packet packet = port.probe(next);
      publish(port, queue, in_order, next, {&packet, 1});
      port.store_release(queue.write_index, next.value + 1);
    }
    if (code == Code::before) {
      port.ring(queue, own);
    } else if (next != submitted) {
      port.ring(queue, PacketId{next.value - 1});
    }
  });
  return scenario;
}

Scenario slot_reread(Code code) {
  Scenario scenario;
  const QueueId queue_id = scenario.add_queue({.slots = SlotCount{2}});
  const SignalId done = scenario.add_signal({.name = "done"});
  scenario.add_thread("waiter", [=](auto& port) {
    const Queue& queue = port[queue_id];
    KernelDispatch dispatch = port.probe({});
    dispatch.completion_signal = port[done];
    Signal signal = dispatch.completion_signal;
    const PacketId id = submit(port, queue, in_order, dispatch);
    if (code == Code::before) {
      signal.handle.value = port.load(queue.slot(id) + Bytes{offsetof(KernelDispatch, completion_signal)});
    }
    port.require(signal == port[done], "the thread waits on its own packet's signal");
    port.wait(signal.value(), equal_to(0));
  });
  scenario.add_thread("other producer", [=](auto& port) {
    submit(port, port[queue_id], in_order, port.probe(PacketId{1}));
    submit(port, port[queue_id], in_order, port.probe(PacketId{2}));
  });
  return scenario;
}

} // namespace

std::vector<CatalogueEntry> doorbell_bugs() {
  using enum FindingKind;
  const Expectation reread{{slot_used_after_publish, assertion_failed}};
  return pairs_of({
      {"bug-09-batch-doorbell", "https://github.com/ROCm/clr/commit/0711320cb", batch_doorbell,
       "A batch rings with its first id", everywhere(lost_wakeup), "A batch rings with its last id"},
      {"bug-10-batch-space", "https://github.com/ROCm/clr/issues/66", batch_space,
       "A batch waits for room for its first packet only", everywhere(slot_overwritten),
       "A batch waits for room for its last packet"},
      {"bug-11-relaxed-doorbell", "https://github.com/ROCm/ROCR-Runtime/commit/d5b407807", relaxed_doorbell,
       "No fence before the write index and the doorbell", torn_when_split(everywhere(lost_wakeup)),
       "An sfence before the write index and the doorbell"},
      {"bug-12-xchg-doorbell", "https://github.com/ROCm/rocm-systems/commit/f011a9506", exchanged_doorbell,
       "The doorbell is written with xchg", everywhere(lost_wakeup), "The doorbell is written with an ordinary store"},
      {"bug-13-profiler-doorbell", "https://github.com/ROCm/rocm-systems/pull/7796", interposed_doorbell,
       "A profiler forwards a doorbell value past what it submitted", everywhere(doorbell_past_write_index),
       "The profiler rings for what it submitted"},
      {"bug-14-slot-reread",
       "https://reviews.llvm.org/D110679",
       slot_reread,
       "The completion signal is read back out of a published slot",
       {reread, reread, reread},
       "The completion signal is kept in a local"},
  });
}

} // namespace aqlsim

// Public bugs in which a valid header stands over a stale body.
#include "public_bug.hpp"

namespace aqlsim {
namespace {

constexpr Packet with_first_dword(Packet packet, std::uint32_t dword) {
  packet.words[0] = std::uint64_t{packet.second_dword()} << 32U | dword;
  return packet;
}

constexpr Packet held_back(const Packet& packet) { return with_first_dword(packet, reset_dword); }

/// What assigning a packet to a slot compiles to.
template <class Port> void copy_packet(Port& port, Address slot, const Packet& packet) {
  for (std::size_t word = 0; word < packet.words.size(); ++word) {
    port.store(slot + Bytes{8 * word}, packet.words[word]);
  }
}

/// One producer, for which `fill(port, queue, first)` is all that comes between reservation and doorbell.
template <class Fill> Scenario filling_slots(PacketCount count, Fill fill, Scenario scenario = Scenario{}) {
  scenario.add_thread("producer", [=, queue_id = scenario.add_queue()](auto& port) {
    const Queue& queue = port[queue_id];
    const PacketId first = reserve(port, queue, Writer{}, count);
    fill(port, queue, first);
    commit(port, queue, Writer{}, first, count);
  });
  return scenario;
}

Scenario graph_replay(Code code) {
  return filling_slots(lone_packet, [code](auto& port, const Queue& queue, PacketId id) {
    const Packet captured = port.probe(id);
    copy_packet(port, queue.slot(id), code == Code::before ? captured : held_back(captured));
    port.store_release(queue.slot(id), captured.first_dword());
  });
}

Scenario zeroed_template(Code code) {
  Scenario scenario;
  const SignalId earlier_work = scenario.add_signal({.name = "earlier work", .initial = 0});
  const auto fill = [=](auto& port, const Queue& queue, PacketId id) {
    const Packet barrier = BarrierValue{.signal = port[earlier_work]};
    copy_packet(port, queue.slot(id), code == Code::before ? with_first_dword(barrier, 0) : held_back(barrier));
    port.store_release(queue.slot(id), barrier.first_dword());
  };
  return filling_slots(lone_packet, fill, scenario);
}

Scenario cleared_slot(Code code) {
  return filling_slots(lone_packet, [code](auto& port, const Queue& queue, PacketId id) {
    if (code == Code::before) {
      copy_packet(port, queue.slot(id), with_first_dword({}, 0));
    }
    const Packet packet = port.probe(id);
    publish(port, queue, Writer{}, id, {&packet, 1});
  });
}

Scenario batch_headers(Code code) {
  return filling_slots(PacketCount{2}, [code](auto& port, const Queue& queue, PacketId first) {
    const PacketId second = first + lone_packet;
    const Packet leading = port.probe(first);
    const Packet following = port.probe(second);
    copy_packet(port, queue.slot(first), held_back(leading));
    copy_packet(port, queue.slot(second), code == Code::before ? following : held_back(following));
    port.store_release(queue.slot(first), leading.first_dword());
    if (code == Code::after) {
      port.store_release(queue.slot(second), following.first_dword());
    }
  });
}

Scenario shared_ring(Code code) {
  const Reservation reservation = code == Code::before ? Reservation::fetch_add : Reservation::ordered;
  return make_scenario({.writer = {WriterKind::nt, reservation}, .producers = ThreadCount{2}});
}

Scenario unfenced_device_ring(Code code) {
  Scenario scenario;
  const QueueId queue_id = scenario.add_queue({.ring = MemoryType::write_combining, .ring_in_device_memory = true});
  scenario.add_thread("producer", [=](auto& port) {
    submit(port, port[queue_id], {.omit = {.body = code == Code::before}}, port.probe({}));
  });
  return scenario;
}

Scenario narrow_header(Code code) {
  return filling_slots(lone_packet, [code](auto& port, const Queue& queue, PacketId id) {
    const KernelDispatch dispatch = port.probe(id);
    write_body_plain(port, queue.slot(id), dispatch);
    if (code == Code::before) {
      port.store(queue.slot(id) + Bytes{offsetof(KernelDispatch, setup)}, dispatch.setup);
      port.store_release(queue.slot(id), dispatch.header.bits);
    } else {
      port.store_release(queue.slot(id), Packet{dispatch}.first_dword());
    }
  });
}

Scenario uninitialised_ring(Code code) {
  Scenario scenario = make_scenario({.producers = ThreadCount{2}});
  scenario.layout.queues.front().headers_initialised = code == Code::after;
  scenario.workload.reset();
  return scenario;
}

} // namespace

std::vector<CatalogueEntry> publication_bugs() {
  using enum FindingKind;
  const Expectations torn = everywhere(torn_packet);
  const Expectations premature = torn_when_split(everywhere(premature_publish));
  return pairs_of({
      {"bug-01-graph-replay", "https://github.com/ROCm/clr/commit/3959b5be1", graph_replay,
       "Graph replay copies a valid header along with the body", torn, "The copy's header is INVALID",
       torn_when_split()},
      {"bug-02-zeroed-template", "https://github.com/ROCm/clr/commit/f8121ada7", zeroed_template,
       "A barrier packet is copied with a zero header, which is a vendor packet", premature,
       "The template's header is INVALID", torn_when_split()},
      {"bug-03-cleared-slot", "https://github.com/llvm/llvm-project/pull/70695", cleared_slot,
       "The slot is zeroed before it is filled", premature, "The first dword is written once", torn_when_split()},
      {"bug-04-batch-headers", "https://github.com/ROCm/rocm-systems/pull/2236", batch_headers,
       "A batch holds back only its first header", torn, "A batch holds back every header", torn_when_split()},
      {"bug-05-split-fetch", "https://github.com/ROCm/rocm-systems/pull/10377", shared_ring,
       "The write index covers a slot that is still being written", torn_when_split(),
       "The write index moves only over finished slots", clean_everywhere(), Processor::amd_split},
      {"bug-06-device-ring", "https://github.com/ROCm/ROCR-Runtime/commit/3baaa6e9c", unfenced_device_ring,
       "A ring in device memory, with no fence between body and header", torn, "An sfence between body and header",
       torn_when_split()},
      // x86 keeps the two stores in order, so the model finds nothing wrong with either form.
      {"bug-07-narrow-header", "https://github.com/pocl/pocl/issues/266", narrow_header,
       "The header is published as 16 bits, after the setup field", torn_when_split(),
       "Header and setup are published as 32 bits", torn_when_split()},
      {"bug-08-uninitialised-ring", "https://github.com/ROCm/ROCR-Runtime/commit/9192dfe1b", uninitialised_ring,
       "A new ring's headers are left zero", premature, "A new ring's headers are INVALID", torn_when_split()},
  });
}

} // namespace aqlsim

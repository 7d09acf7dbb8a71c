// One producer and one packet: the smallest forms of the reorderings that real CPUs show, each with a sound twin.
#include "families.hpp"

namespace aqlsim {
namespace {

enum class Fence : std::uint8_t { none, sfence };

constexpr PacketCount one_packet{1};

template <class Port> void fence_with(Port& port, Fence fence) {
  if (fence == Fence::sfence) {
    port.sfence();
  }
}

template <class Port> void write_whole_packet_nt(Port& port, Address slot, const Packet& packet) {
  for (std::size_t word = 0; word < packet.words.size(); word += 2) {
    port.store_nt(slot + Bytes{8 * word}, WordPair{packet.words[word], packet.words[word + 1]});
  }
}

Scenario header_first() {
  Scenario scenario;
  scenario.add_thread("producer", [queue_id = scenario.add_queue()](auto& port) {
    const Queue& queue = port[queue_id];
    const PacketId id = reserve(port, queue, Writer{}, one_packet);
    const Packet packet = port.probe(id);
    port.store_release(queue.slot(id), packet.first_dword());
    write_body_plain(port, queue.slot(id), packet);
    commit(port, queue, Writer{}, id, one_packet);
  });
  return scenario;
}

/// `write(port, address, words)` is all that comes between the reservation and the packet.
template <class Write> Scenario kernargs_then_packet(WriterKind kind, Write write) {
  Scenario scenario;
  const QueueId queue_id = scenario.add_queue();
  const BufferId pool = scenario.add_buffer({.name = "kernargs", .size = probe_kernarg_size});
  scenario.add_thread("producer", [=](auto& port) {
    const Queue& queue = port[queue_id];
    const PacketId id = reserve(port, queue, Writer{kind}, one_packet);
    const Packet packet = port.probe(id, port[pool]);
    write(port, queue, port[pool], probe_kernargs(id));
    publish(port, queue, Writer{kind}, id, {&packet, 1});
    commit(port, queue, Writer{kind}, id, one_packet);
  });
  return scenario;
}

Scenario nt_kernargs_then_locked_add() {
  return kernargs_then_packet(WriterKind::plain, [](auto& port, const Queue& queue, Address to, ProbeKernargs words) {
    write_kernargs(port, to, words);
    port.fetch_add(queue.reserved, std::uint64_t{1});
  });
}

Scenario plain_kernargs_then_movdir64b() {
  return kernargs_then_packet(WriterKind::movdir64b, [](auto& port, const Queue&, Address to, ProbeKernargs words) {
    for (std::size_t word = 0; word < words.size(); ++word) {
      port.store(to + Bytes{8 * word}, words[word]);
    }
  });
}

Scenario nt_packet_then_doorbell(Fence fence) {
  Scenario scenario;
  const QueueId queue_id = scenario.add_queue({.doorbell = MemoryType::write_back});
  scenario.add_thread("producer", [=](auto& port) {
    const Queue& queue = port[queue_id];
    const PacketId id = reserve(port, queue, {.reservation = Reservation::ordered}, one_packet);
    write_whole_packet_nt(port, queue.slot(id), port.probe(id));
    fence_with(port, fence);
    port.store_release(queue.write_index, (id + one_packet).value);
    port.store_release(queue.doorbell, id.value);
  });
  return scenario;
}

Scenario movdir64b_then_doorbell(Fence fence) {
  Scenario scenario = make_scenario({.writer = {WriterKind::movdir64b, {}, {.doorbell = fence == Fence::none}}});
  scenario.layout.queues.front().doorbell = MemoryType::write_back;
  scenario.workload.reset();
  return scenario;
}

/// `write(port, earlier, later, packet)` fills two slots. No packet processor reads slots out of order, so a thread
/// does: it waits for the later slot's header, then looks at the earlier slot.
template <class Write> Scenario two_slots(Write write) {
  Scenario scenario;
  const BufferId earlier = scenario.add_buffer({.name = "slot written first"});
  const BufferId later = scenario.add_buffer({.name = "slot written last"});
  scenario.add_thread("producer", [=](auto& port) { write(port, port[earlier], port[later], port.probe({})); });
  scenario.add_thread("reader", [=](auto& port) {
    const Packet packet = port.probe({});
    port.template wait<std::uint32_t>(port[later], equal_to(packet.first_dword()));
    port.require(port.load(port[earlier]) == packet.words[0], "the slot written first is visible");
  });
  return scenario;
}

Scenario nt_second_packet(Fence fence) {
  return two_slots([fence](auto& port, Address second, Address first, const Packet& packet) {
    write_whole_packet_nt(port, second, packet);
    fence_with(port, fence);
    port.store_release(first, packet.first_dword());
  });
}

Scenario two_movdir64b(Fence fence) {
  return two_slots([fence](auto& port, Address earlier, Address later, const Packet& packet) {
    port.store_direct(earlier, packet);
    fence_with(port, fence);
    port.store_direct(later, packet);
  });
}

} // namespace

std::vector<CatalogueEntry> silicon_scenarios() {
  using enum WriterKind;
  using enum FindingKind;
  const auto one_producer = [](WriterKind kind, OmittedFences omit = {}, bool kernargs = false) {
    return factory_of({.writer = {kind, Reservation::fetch_add, omit}, .kernargs = kernargs});
  };
  const Expectations stale = torn_when_split(everywhere(stale_kernarg));
  const Expectation torn_or_lost{{torn_packet, lost_wakeup}};
  return {
      {"plain-body", "A plain body, then the header", one_producer(plain), torn_when_split()},
      {"nt-body", "A non-temporal body, no fence, the header", one_producer(nt, {.body = true}),
       everywhere(torn_packet)},
      {"nt-body-sfence", "A non-temporal body, sfence, the header", one_producer(nt), torn_when_split()},
      {"header-first", "A plain header, then the body", header_first, everywhere(torn_packet)},
      {"nt-kernarg-plain", "Non-temporal kernargs, no fence, a plain packet",
       one_producer(plain, {.kernarg = true}, true), stale},
      {"nt-kernarg-sfence-plain", "Non-temporal kernargs, sfence, a plain packet", one_producer(plain, {}, true),
       torn_when_split()},
      {"nt-kernarg-locked-add-plain", "Non-temporal kernargs, a locked add, a plain packet",
       nt_kernargs_then_locked_add, torn_when_split()},
      {"nt-second-packet", "A non-temporal second packet, no fence, the first packet's header",
       [] { return nt_second_packet(Fence::none); }, everywhere(assertion_failed)},
      {"nt-second-packet-sfence", "A non-temporal second packet, sfence, the first packet's header",
       [] { return nt_second_packet(Fence::sfence); }, clean_everywhere()},
      {"nt-packet-wb-doorbell",
       "A non-temporal packet, no fence, the write index and a write-back doorbell",
       [] { return nt_packet_then_doorbell(Fence::none); },
       {torn_or_lost, torn_or_lost, torn_or_lost},
       Processor::amd},
      {"nt-packet-sfence-wb-doorbell",
       "A non-temporal packet, sfence, the write index and a write-back doorbell",
       [] { return nt_packet_then_doorbell(Fence::sfence); },
       {Expectation{{torn_packet}}, {}, {}},
       Processor::amd},
      {"movdir64b-packet", "One MOVDIR64B", one_producer(movdir64b), torn_when_split()},
      {"nt-kernarg-movdir64b", "Non-temporal kernargs, no fence, MOVDIR64B",
       one_producer(movdir64b, {.kernarg = true}, true), stale},
      {"plain-kernarg-movdir64b", "Plain kernargs, no fence, MOVDIR64B", plain_kernargs_then_movdir64b, stale},
      {"nt-kernarg-sfence-movdir64b", "Non-temporal kernargs, sfence, MOVDIR64B", one_producer(movdir64b, {}, true),
       torn_when_split()},
      {"movdir64b-wb-doorbell", "MOVDIR64B, no fence, a write-back doorbell",
       [] { return movdir64b_then_doorbell(Fence::none); }, torn_when_split(everywhere(lost_wakeup))},
      {"movdir64b-sfence-wb-doorbell", "MOVDIR64B, sfence, a write-back doorbell",
       [] { return movdir64b_then_doorbell(Fence::sfence); }, torn_when_split()},
      {"two-movdir64b", "Two MOVDIR64B with no fence between them", [] { return two_movdir64b(Fence::none); },
       everywhere(assertion_failed)},
      {"two-movdir64b-sfence", "Two MOVDIR64B with sfence between them", [] { return two_movdir64b(Fence::sfence); },
       clean_everywhere()},
  };
}

} // namespace aqlsim

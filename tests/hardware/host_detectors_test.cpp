// Each bug here needs only an unlucky interleaving, so it shows on any x86 CPU. Each has a sound twin.
#include "showing.hpp"

#include <doctest/doctest.h>
#include <extended_dispatch.hpp>
#include <latching.hpp>

using namespace aqlsim;
using namespace aqlsim::test;

namespace {

constexpr PacketCount single{1};
constexpr Writer plain_writer;

/// `body(port, queue, broken)` is the only thread.
template <class Body> auto one_producer(Body body, QueueSpec spec = {}) {
  return [=](bool broken) {
    Scenario scenario;
    scenario.add_thread("producer",
                        [=, queue = scenario.add_queue(spec)](auto& port) { body(port, port[queue], broken); });
    return scenario;
  };
}

} // namespace

TEST_SUITE_BEGIN("host detectors" * doctest::skip(has_one_cpu()));

TEST_CASE("a header ahead of its body is a torn packet, also on a later lap") {
  for (const std::uint64_t bad_id : {0U, 3U}) {
    const auto body = [bad_id](auto& port, const Queue& queue, bool broken) {
      for (int packets = 0; packets < 4; ++packets) {
        const PacketId id = reserve(port, queue, plain_writer, single);
        const Packet packet = port.probe({});
        if (broken && id.value == bad_id) {
          port.store(queue.slot(id), packet.first_dword());
          write_body_plain(port, queue.slot(id), packet);
        } else {
          publish(port, queue, plain_writer, id, {&packet, 1});
        }
        commit(port, queue, plain_writer, id, single);
      }
    };
    check_pair(FindingKind::torn_packet, one_producer(body, {.slots = SlotCount{2}}));
  }
}

TEST_CASE("a field that is never written is a torn packet, unless it is reserved") {
  check_pair(FindingKind::torn_packet, one_producer([](auto& port, const Queue& queue, bool broken) {
               const PacketId id = reserve(port, queue, plain_writer, single);
               const Packet packet = port.probe(id);
               port.store(queue.slot(id) + Bytes{4}, packet.second_dword());
               for (std::size_t word = 1; word < 8; ++word) {
                 if (word != (broken ? 3 : 6)) {
                   port.store(queue.slot(id) + Bytes{8 * word}, packet.words[word]);
                 }
               }
               port.store(queue.slot(id), packet.first_dword());
               commit(port, queue, plain_writer, id, single);
             }));
}

TEST_CASE("a split fetch tears under fetch-add reservation and not under ordered") {
  const auto make = [](bool broken) {
    const Writer writer{WriterKind::nt, broken ? Reservation::fetch_add : Reservation::ordered};
    return make_scenario({.writer = writer, .producers = ThreadCount{2}});
  };
  check_pair(FindingKind::torn_packet, make, Processor::amd_split);
}

TEST_CASE("a prefetch keeps a later packet of a batch that holds back only its first header") {
  check_pair(FindingKind::torn_packet, one_producer([](auto& port, const Queue& queue, bool broken) {
               const PacketId first = reserve(port, queue, plain_writer, PacketCount{2});
               const std::array<Packet, 2> packets{port.probe(first), port.probe(first + single)};
               if (broken) {
                 port.store(queue.slot(first + single), packets[1].first_dword());
                 write_body_plain(port, queue.slot(first + single), packets[1]);
               }
               publish(port, queue, plain_writer, first, std::span{packets}.first(broken ? 1 : 2));
               commit(port, queue, plain_writer, first, PacketCount{2});
             }));
}

TEST_CASE("zeroing a slot publishes it") {
  check_pair(FindingKind::premature_publish, one_producer([](auto& port, const Queue& queue, bool broken) {
               const PacketId id = reserve(port, queue, plain_writer, single);
               const Packet packet = port.probe(id);
               port.store(queue.slot(id) + Bytes{broken ? 0U : 4U}, std::uint32_t{0});
               publish(port, queue, plain_writer, id, {&packet, 1});
               commit(port, queue, plain_writer, id, single);
             }));
}

TEST_CASE("kernargs are stale if rewritten before their kernel completes, in either format of dispatch") {
  for (const bool is_extended : {false, true}) {
    CAPTURE(is_extended);
    check_pair(FindingKind::stale_kernarg, [is_extended](bool broken) {
      Scenario scenario;
      const QueueId queue = scenario.add_queue();
      const BufferId kernargs = scenario.add_buffer();
      const SignalId done = scenario.add_signal();
      scenario.add_thread("producer", [=](auto& port) {
        KernelDispatch dispatch = port.probe({}, port[kernargs]);
        dispatch.completion_signal = port[done];
        port.store(port[kernargs], std::uint64_t{1});
        submit(port, port[queue], plain_writer, is_extended ? extended(dispatch) : Packet{dispatch});
        if (!broken) {
          port.wait(port[done].value(), equal_to(0));
        }
        port.store(port[kernargs], std::uint64_t{2});
      });
      return scenario;
    });
  }
}

TEST_CASE("kernargs with a size of their own end there, so a bump allocator may fill the next block at once") {
  const auto make = [](Bytes first_size) {
    Scenario scenario;
    const QueueId queue = scenario.add_queue();
    const BufferId pool = scenario.add_buffer({.size = Bytes{128}});
    scenario.add_thread("producer", [=](auto& port) {
      for (const auto& [offset, size] : {std::pair{Bytes{0}, first_size}, {Bytes{32}, Bytes{96}}}) {
        port.size_kernargs(port[pool] + offset, size);
        port.store(port[pool] + offset, std::uint64_t{1});
        submit(port, port[queue], plain_writer, port.probe({}, port[pool] + offset));
      }
    });
    return scenario;
  };
  HostBackend host;
  CHECK(shows(host, make(Bytes{48}), FindingKind::stale_kernarg));
  CHECK(anything_in(host, make(Bytes{32})) == "");
}

TEST_CASE("a barrier may pass although its signals were never zero together") {
  check_pair(FindingKind::assertion_failed, [](bool broken) {
    return with_signals_zero_in_turn(broken, [](auto& port, const Queue&, Signal first, Signal done) {
      port.require(port.load(done.value()) == 1, "the barrier still waits");
      port.store(first.value(), std::int64_t{0});
    });
  });
}

TEST_CASE("a ring ahead of the header is lost, unless the same value is rung again") {
  check_pair(FindingKind::lost_wakeup, one_producer([](auto& port, const Queue& queue, bool broken) {
               const PacketId id = reserve(port, queue, plain_writer, single);
               const Packet packet = port.probe(id);
               port.ring(queue, id);
               publish(port, queue, plain_writer, id, {&packet, 1});
               if (!broken) {
                 port.ring(queue, id);
               }
             }));
}

TEST_CASE("only the highest ring counts, even if a lower one overwrites it") {
  check_pair(FindingKind::lost_wakeup, one_producer([](auto& port, const Queue& queue, bool broken) {
               const PacketId first = reserve(port, queue, plain_writer, PacketCount{2});
               const std::array<Packet, 2> packets{port.probe(first), port.probe(first + single)};
               publish(port, queue, plain_writer, first, packets);
               if (!broken) {
                 port.ring(queue, first + single);
               }
               port.ring(queue, first);
             }));
}

TEST_CASE("a ring past the write index is seen") {
  check_pair(FindingKind::doorbell_past_write_index, one_producer([](auto& port, const Queue& queue, bool broken) {
               const PacketId id = submit(port, queue, plain_writer, port.probe({}));
               port.ring(queue, id + PacketCount{broken ? 1U : 0U});
             }));
}

TEST_CASE("a producer that does not wait for room overwrites a slot") {
  const auto body = [](auto& port, const Queue& queue, bool broken) {
    for (int packets = 0; packets < 3; ++packets) {
      const PacketId id = broken ? PacketId{port.fetch_add(queue.write_index, single.value)}
                                 : reserve(port, queue, plain_writer, single);
      const Packet packet = port.probe(id);
      publish(port, queue, plain_writer, id, {&packet, 1});
      commit(port, queue, plain_writer, id, single);
    }
  };
  check_pair(FindingKind::slot_overwritten, one_producer(body, {.slots = SlotCount{2}}));
}

TEST_CASE("a malformed packet is invalid") {
  check_pair(FindingKind::invalid_packet, one_producer([](auto& port, const Queue& queue, bool broken) {
               KernelDispatch dispatch = port.probe({});
               dispatch.grid_size[0] = broken ? 0 : 0xDEAD;
               submit(port, queue, plain_writer, dispatch);
             }));
}

TEST_CASE("a wild address is a finding and no crash") {
  check_pair(FindingKind::bad_address, one_producer([](auto& port, const Queue& queue, bool broken) {
               port.store(broken ? Address{8} : queue.reserved, std::uint64_t{0});
             }));
  check_pair(FindingKind::bad_address, one_producer([](auto& port, const Queue& queue, bool broken) {
               submit(port, queue, plain_writer, BarrierAnd{.completion_signal = {Address{broken ? 64U : 0U}}});
             }));
}

TEST_CASE("queues whose barriers wait for each other are deadlocked") {
  check_pair(FindingKind::deadlock, [](bool broken) {
    Scenario scenario;
    const std::array queues{scenario.add_queue(), scenario.add_queue()};
    const std::array signals{scenario.add_signal(), scenario.add_signal()};
    scenario.add_thread("producer", [=](auto& port) {
      submit(port, port[queues[0]], plain_writer,
             BarrierAnd{.dep_signal = {port[signals[1]]}, .completion_signal = port[signals[0]]});
      submit(port, port[queues[1]], plain_writer,
             BarrierAnd{.dep_signal = {broken ? port[signals[0]] : Signal{}}, .completion_signal = port[signals[1]]});
      port.wait(port[signals[0]].value(), equal_to(0));
    });
    return scenario;
  });
}

TEST_CASE("spin loops need no annotation: a lock that is never released is a deadlock") {
  check_pair(FindingKind::deadlock, [](bool broken) {
    Scenario scenario;
    const BufferId lock = scenario.add_buffer();
    const QueueId queue = scenario.add_queue();
    scenario.add_threads("producer", ThreadCount{2}, [=](auto& port) {
      while (port.exchange(port[lock], 1) != 0) {
      }
      const PacketId id = submit(port, port[queue], plain_writer, port.probe({}));
      while (port.load(port[queue].read_index) <= id.value) {
      }
      if (!broken) {
        port.store(port[lock], 0);
      }
    });
    return scenario;
  });
}

TEST_SUITE_END();

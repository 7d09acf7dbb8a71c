// The simulator and the host backend share only core, so each checks the other.
#include "showing.hpp"

#include <aqlsim/sim/check.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <random>

using namespace aqlsim;
using namespace aqlsim::test;

namespace {

enum class Move : std::uint8_t { kernargs, nt_kernargs, body, nt_body, header, sfence, ring, bare_ring, await, count };

/// A sound submission, with a few moves dropped, added or swapped.
std::vector<Move> random_moves(std::mt19937_64& random) {
  std::vector<Move> moves{random() % 2 == 0 ? Move::kernargs : Move::nt_kernargs,
                          random() % 2 == 0 ? Move::body : Move::nt_body, Move::sfence, Move::header, Move::ring};
  const auto anywhere = [&] { return moves.begin() + static_cast<std::ptrdiff_t>(random() % moves.size()); };
  for (std::uint64_t changes = random() % 3; changes > 0; --changes) {
    switch (random() % 4) {
    case 0: moves.erase(anywhere()); break;
    case 1: std::iter_swap(anywhere(), anywhere()); break;
    default: moves.insert(anywhere() + 1, static_cast<Move>(random() % static_cast<unsigned>(Move::count)));
    }
  }
  return moves;
}

template <class Port> void make_move(Port& port, Move move, const Queue& queue, PacketId id, Address kernargs) {
  const Packet packet = port.probe(id, kernargs);
  switch (move) {
  case Move::kernargs: port.store(kernargs, id.value + 1); break;
  case Move::nt_kernargs: port.store_nt(kernargs, id.value + 1); break;
  case Move::body: write_body_plain(port, queue.slot(id), packet); break;
  case Move::nt_body: write_body_nt(port, queue.slot(id), packet); break;
  case Move::header: port.store(queue.slot(id), packet.first_dword()); break;
  case Move::sfence: port.sfence(); break;
  case Move::ring: port.ring(queue, id); break;
  case Move::bare_ring: port.store(queue.doorbell, id.value); break;
  default: port.wait(queue.read_index, at_least(static_cast<std::int64_t>(id.value + 1)));
  }
}

Scenario random_submitters(std::mt19937_64& random) {
  Scenario scenario;
  const auto any_type = [&random] { return static_cast<MemoryType>(random() % 3); };
  const PacketId first_id{random() % 2 == 0 ? 0 : (std::uint64_t{1} << 32U) - 1};
  const QueueId queue = scenario.add_queue(
      {.slots = SlotCount{1U << random() % 3}, .ring = any_type(), .doorbell = any_type(), .first_id = first_id});
  const BufferId pool = scenario.add_buffer({.size = Bytes{256}, .type = any_type(), .kernarg_block = Bytes{64}});
  for (std::uint64_t threads = 1 + random() % 2; threads > 0; --threads) {
    scenario.add_thread("producer", [=, moves = random_moves(random), packets = 1 + random() % 2](auto& port) {
      for (std::uint64_t sent = 0; sent < packets; ++sent) {
        const PacketId id = reserve(port, port[queue], Writer{}, PacketCount{1});
        for (const Move move : moves) {
          make_move(port, move, port[queue], id, port[pool] + Bytes{id.value % 4 * 64});
        }
      }
    });
  }
  return scenario;
}

/// Sound submissions of packets that wait for each other and for the threads, which may or may not deadlock.
Scenario random_dependencies(std::mt19937_64& random) {
  Scenario scenario;
  const std::array queues{scenario.add_queue({.slots = SlotCount{2}}), scenario.add_queue({.slots = SlotCount{2}})};
  const std::array signals{scenario.add_signal(), scenario.add_signal(), scenario.add_signal({.initial = 0})};
  for (const QueueId queue : queues) {
    std::vector<std::array<std::uint64_t, 4>> moves(1 + random() % 3);
    std::ranges::generate(moves, [&random] { return std::array{random() % 7, random() % 3, random() % 3, random()}; });
    scenario.add_thread("producer", [=](auto& port) {
      for (const auto& [move, first, second, spare] : moves) {
        const Signal awaited = port[signals.at(first)];
        const Signal done = spare % 2 == 0 ? port[signals.at(second)] : Signal{};
        KernelDispatch dispatch = port.probe({});
        dispatch.header = make_header(PacketType::kernel_dispatch, {.barrier = spare % 3 == 0});
        dispatch.completion_signal = done;
        const std::array<Packet, 4> packets{
            dispatch, BarrierAnd{.dep_signal = {awaited}, .completion_signal = done},
            BarrierOr{.dep_signal = {awaited, port[signals[2]]}, .completion_signal = done},
            BarrierValue{.signal = awaited, .value = 1, .condition = 2, .completion_signal = done}};
        if (move < packets.size()) {
          submit(port, port[queue], Writer{.reservation = Reservation::ordered}, packets.at(move));
        } else if (move == packets.size()) {
          port.wait(awaited.value(), less_than(1));
        } else {
          port.store(awaited.value(), std::int64_t{0});
        }
      }
    });
  }
  return scenario;
}

void check_agreement(Scenario (*random_scenario)(std::mt19937_64&)) {
  HostBackend host;
  unsigned clean = 0;
  unsigned confirmed = 0;
  for (std::uint64_t seed = 0; seed < 150; ++seed) {
    std::mt19937_64 random{seed};
    const Scenario scenario = random_scenario(random);
    const RunOptions options{.processor = all_processors.at(random() % 3), .runs = RunCount{200}, .seed = Seed{seed}};
    const Verdict model = SimBackend{}.run(scenario, options).verdict;
    const RunResult hardware = host.run(scenario, options);
    clean += model == Verdict::clean ? 1U : 0U;
    confirmed += hardware.finding ? 1U : 0U;
    if (model == Verdict::clean && hardware.finding) {
      FAIL_CHECK("seed ", seed, ": ", report(*hardware.finding));
    }
  }
  CHECK(clean >= 15);
  CHECK(confirmed >= 15);
}

} // namespace

TEST_CASE("this CPU shows nothing in a random writer that the model finds clean" * doctest::skip(has_one_cpu())) {
  check_agreement(random_submitters);
}

TEST_CASE("nor in random barriers and signals that the model finds clean" * doctest::skip(has_one_cpu())) {
  check_agreement(random_dependencies);
}

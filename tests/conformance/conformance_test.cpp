// What every backend must do with the same scenarios.
#include <aqlsim/core/error.hpp>
#include <aqlsim/core/writer_choice.hpp>
#include <aqlsim/hw/host_backend.hpp>
#include <aqlsim/hw/rocr.hpp>
#include <aqlsim/sim/check.hpp>

#include <doctest/doctest.h>

#include <algorithm>

namespace aqlsim::test {
namespace {

using namespace std::chrono_literals;

std::unique_ptr<Backend> rocr_on_a_gpu() {
  try {
    return make_rocr_backend();
  } catch (const Unavailable& why) {
    MESSAGE("SKIPPED: ", std::string{why.what()});
    return nullptr;
  }
}

void on_each_backend(const std::function<void(Backend&)>& test) {
  SUBCASE("sim") { test(*std::make_unique<SimBackend>()); }
  SUBCASE("host") { test(*std::make_unique<HostBackend>()); }
  SUBCASE("rocr, emulated") {
    static const auto backend = make_rocr_backend({.emulator = EmulatorOptions{}});
    test(*backend);
  }
  SUBCASE("rocr") {
    if (static const auto backend = rocr_on_a_gpu(); backend) {
      test(*backend);
    }
  }
}

/// Only a search proves anything; hardware has to finish every run without a finding.
RunResult check_sound(Backend& backend, const Scenario& scenario, RunCount runs = RunCount{200}) {
  RunResult result = backend.run(scenario, {.runs = runs, .known_clean = true});
  INFO((result.finding ? report(*result.finding) : result.reason));
  CHECK(!result.finding);
  if (backend.name() == "sim") {
    CHECK(result.verdict == Verdict::clean);
  } else {
    CHECK(result.verdict == Verdict::inconclusive);
    CHECK(result.runs == runs);
  }
  return result;
}

void check_finds(Backend& backend, const Scenario& scenario, std::initializer_list<FindingKind> kinds) {
  const RunResult result = backend.run(scenario, {.runs = RunCount{50}, .allow_malformed = true});
  CHECK(result.verdict == Verdict::violation);
  REQUIRE(result.finding);
  INFO(report(*result.finding));
  CHECK(std::ranges::count(kinds, result.finding->kind) == 1);
}

void for_each_writer(const Backend& backend, const std::function<void(WriterKind)>& test) {
  for (const WriterKind kind : {WriterKind::plain, WriterKind::nt, WriterKind::movdir64b}) {
    INFO("writer: ", std::string{name(kind)});
    if (kind == WriterKind::movdir64b && backend.name() != "sim" && !cpu_has_movdir64b()) {
      MESSAGE("SKIPPED: this CPU has no MOVDIR64B");
    } else {
      test(kind);
    }
  }
}

constexpr Writer ordered_writer(WriterKind kind = WriterKind::plain) { return {kind, Reservation::ordered}; }

/// `body(port, queue, gate, done)` is the only thread. Both signals start at one.
template <class Body> Scenario with_two_signals(Body body) {
  Scenario scenario;
  const QueueId queue = scenario.add_queue();
  const SignalId gate = scenario.add_signal({"gate"});
  const SignalId done = scenario.add_signal({"done"});
  scenario.add_thread("producer", [=](auto& port) { body(port, port[queue], port[gate], port[done]); });
  return scenario;
}

template <class Port> void submit_probe(Port& port, const Queue& queue, Writer writer, Signal done) {
  const PacketId id = reserve(port, queue, writer, PacketCount{1});
  KernelDispatch dispatch = port.probe(id);
  dispatch.completion_signal = done;
  const Packet packet = dispatch;
  publish(port, queue, writer, id, {&packet, 1});
  commit(port, queue, writer, id, PacketCount{1});
}

/// `barrier(gate)` must hold a dispatch back until the gate is set to `opening`.
template <class Barrier> Scenario dispatch_behind(WriterKind kind, std::int64_t opening, Barrier barrier) {
  return with_two_signals([=](auto& port, const Queue& queue, Signal gate, Signal done) {
    submit(port, queue, ordered_writer(kind), barrier(gate));
    submit_probe(port, queue, ordered_writer(kind), done);
    for (int look = 0; look < 2; ++look) {
      port.require(port.load(done.value()) == 1, "the dispatch is held back");
    }
    port.store_release(gate.value(), opening);
    port.wait(done.value(), equal_to(0));
  });
}

} // namespace

TEST_CASE("each writer's packets and kernargs arrive whole, lap after lap") {
  on_each_backend([](Backend& backend) {
    for_each_writer(backend, [&](WriterKind kind) {
      check_sound(backend, make_scenario({.writer = ordered_writer(kind),
                                          .packets = PacketCount{3},
                                          .slots = SlotCount{2},
                                          .kernargs = true,
                                          .batch = PacketCount{2}}));
    });
  });
}

TEST_CASE("a million packets from two producers arrive whole with each writer") {
  on_each_backend([](Backend& backend) {
    for_each_writer(backend, [&](WriterKind kind) {
      // The search covers every interleaving of a few instead.
      const bool searches = backend.name() == "sim";
      const Workload workload{.writer = ordered_writer(kind),
                              .producers = ThreadCount{2},
                              .packets = searches ? PacketCount{1} : limits::packets_per_producer,
                              .slots = SlotCount{searches ? 2U : 256U},
                              .kernargs = true};
      const RunResult result = check_sound(backend, make_scenario(workload), RunCount{123});
      CHECK((searches || result.packets == PacketCount{1'007'616}));
    });
  });
}

TEST_CASE("a dispatch completes its signal and gives its slot back with an invalid header") {
  on_each_backend([](Backend& backend) {
    check_sound(backend, with_two_signals([](auto& port, const Queue& queue, Signal untouched, Signal done) {
                  const PacketId id{port.load(queue.write_index)};
                  submit_probe(port, queue, ordered_writer(), done);
                  port.wait(done.value(), equal_to(0));
                  port.wait(queue.read_index, equal_to(static_cast<std::int64_t>(id.value + 1)));
                  port.require(!Header{port.template load<std::uint16_t>(queue.slot(id))}.published(), "it is invalid");
                  port.require(port.load(untouched.value()) == 1, "no other signal changed");
                }));
  });
}

TEST_CASE("each kind of barrier, from each writer, holds back what follows until its condition is met") {
  on_each_backend([](Backend& backend) {
    for_each_writer(backend, [&](WriterKind kind) {
      check_sound(backend, dispatch_behind(kind, 0, [](Signal gate) { return BarrierAnd{.dep_signal = {gate}}; }));
      check_sound(backend, dispatch_behind(kind, 0, [](Signal gate) { return BarrierOr{.dep_signal = {{{}, gate}}}; }));
      check_sound(backend, dispatch_behind(kind, 0x16, [](Signal gate) {
                    return BarrierValue{.signal = gate, .value = 6, .mask = 0xF};
                  }));
    });
  });
}

TEST_CASE("one queue waits for another") {
  Scenario scenario;
  const std::array queues{scenario.add_queue(), scenario.add_queue()};
  const std::array signals{scenario.add_signal(), scenario.add_signal()};
  scenario.add_thread("waiter", [=](auto& port) {
    submit(port, port[queues[0]], ordered_writer(),
           BarrierAnd{.dep_signal = {port[signals[0]]}, .completion_signal = port[signals[1]]});
    port.wait(port[signals[1]].value(), equal_to(0));
    port.require(port.load(port[signals[0]].value()) == 0, "the other queue came first");
  });
  scenario.add_thread("launcher",
                      [=](auto& port) { submit_probe(port, port[queues[1]], ordered_writer(), port[signals[0]]); });
  on_each_backend([&](Backend& backend) { check_sound(backend, scenario); });
}

TEST_CASE("every run starts from the initial values") {
  Scenario scenario;
  scenario.add_queue();
  const BufferId buffer = scenario.add_buffer({.size = Bytes{16}, .initial = {7}});
  const SignalId signal = scenario.add_signal({.initial = 5});
  scenario.add_thread("thread", [=](auto& port) {
    const std::uint64_t one = 1;
    port.require(port.fetch_add(port[buffer], one) == 7 && port.fetch_add(port[buffer] + Bytes{8}, one) == 0 &&
                     port.fetch_add(port[signal].value(), one) == 5,
                 "memory is as it was declared");
  });
  on_each_backend([&](Backend& backend) { check_sound(backend, scenario); });
}

TEST_CASE("a failed assertion and a wild address are found") {
  on_each_backend([](Backend& backend) {
    check_finds(backend, with_two_signals([](auto& port, const Queue&, Signal gate, Signal) {
                  port.require(port.load(gate.value()) == 0, "the gate is open");
                }),
                {FindingKind::assertion_failed});
    check_finds(backend, with_two_signals([](auto& port, const Queue&, Signal, Signal) { port.load(Address{8}); }),
                {FindingKind::bad_address});
  });
}

TEST_CASE("a barrier that nobody opens is a deadlock") {
  on_each_backend([](Backend& backend) {
    check_finds(backend, with_two_signals([](auto& port, const Queue& queue, Signal gate, Signal done) {
                  submit(port, queue, ordered_writer(), BarrierAnd{.dep_signal = {gate}, .completion_signal = done});
                  port.wait(done.value(), equal_to(0));
                }),
                {FindingKind::deadlock});
  });
}

TEST_CASE("a packet without a doorbell is a lost wake-up") {
  on_each_backend([](Backend& backend) {
    check_finds(backend, with_two_signals([](auto& port, const Queue& queue, Signal, Signal) {
                  const PacketId id = reserve(port, queue, Writer{}, PacketCount{1});
                  const Packet packet = port.probe(id);
                  publish(port, queue, Writer{}, id, {&packet, 1});
                }),
                {FindingKind::lost_wakeup});
  });
}

TEST_CASE("a malformed packet is found") {
  on_each_backend([](Backend& backend) {
    check_finds(backend, with_two_signals([](auto& port, const Queue& queue, Signal, Signal) {
                  KernelDispatch dispatch = port.probe({});
                  dispatch.setup = 0;
                  submit(port, queue, ordered_writer(), dispatch);
                }),
                {FindingKind::invalid_packet, FindingKind::queue_error});
  });
}

} // namespace aqlsim::test

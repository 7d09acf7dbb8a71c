#include <aqlsim/core/native_ring.hpp>

#include <doctest/doctest.h>
#include <extended_dispatch.hpp>

#include <map>
#include <set>
#include <string>
#include <utility>

namespace aqlsim::test {
namespace {

constexpr Signal gate{Address{0x1000}};
constexpr Signal other_gate{Address{0x2000}};

KernelDispatch kernel(bool barrier_bit) {
  return {.header = make_header(PacketType::kernel_dispatch, {.barrier = barrier_bit})};
}

/// Writes down each step with its packet's id. Signals start at one, and kernels end at once unless they are slow.
template <SlotRelease Release = SlotRelease::at_completion> class LoggingProcessor {
public:
  LoggingProcessor(std::initializer_list<Packet> packets) {
    for (PacketId id; const Packet& packet : packets) {
      queue.fetch({packet, PacketId{id.value++}});
    }
  }

  /// The steps that have become possible since the last call.
  std::string steps() {
    const bool moved = queue.drain(*this);
    CHECK((moved || log_.empty()));
    return std::exchange(log_, {});
  }

  bool launch(const FetchedPacket& packet) { return !paused && note("launch", packet); }
  bool is_met(const FetchedPacket&, DependencyIndex, const Dependency& dependency) {
    return dependency.condition.holds(signals.try_emplace(dependency.signal.handle, 1).first->second);
  }
  bool run(const FetchedPacket& packet) { return !slow.contains(packet.id.value) && note("run", packet); }
  void release_slot(const FetchedPacket& packet) { note("release", packet); }
  void complete(const FetchedPacket& packet) { note("complete", packet); }

  QueueLifeCycle<FetchedPacket, Release> queue;
  std::map<Address, std::uint64_t> signals;
  std::set<std::uint64_t> slow;
  bool paused = false;

private:
  bool note(std::string_view step, const FetchedPacket& packet) {
    log_.append(log_.empty() ? "" : ", ").append(step).append(" ").append(std::to_string(packet.id.value));
    return true;
  }

  std::string log_;
};

TEST_CASE("a packet takes each step once, and none before the processor launches it") {
  LoggingProcessor processor{kernel(false), kernel(false)};
  processor.paused = true;
  CHECK(processor.steps() == "");
  processor.paused = false;
  CHECK(processor.steps() == "launch 0, run 0, release 0, complete 0, launch 1, run 1, release 1, complete 1");
  CHECK(processor.steps() == "");
  CHECK(processor.queue.in_flight().empty());
}

TEST_CASE("kernels overlap without the barrier bit, and still complete in order") {
  LoggingProcessor processor{kernel(true), kernel(false)};
  processor.slow = {0};
  CHECK(processor.steps() == "launch 0, launch 1, run 1");
  processor.slow = {};
  CHECK(processor.steps() == "run 0, release 0, complete 0, release 1, complete 1");
}

TEST_CASE("the barrier bit waits for every earlier packet, and so does what follows it") {
  LoggingProcessor processor{kernel(false), kernel(false), kernel(true), kernel(false)};
  processor.slow = {0, 1, 2, 3};
  CHECK(processor.steps() == "launch 0, launch 1");
  processor.slow.erase(0);
  CHECK(processor.steps() == "run 0, release 0, complete 0");
  processor.slow.erase(1);
  CHECK(processor.steps() == "run 1, release 1, complete 1, launch 2, launch 3");
}

TEST_CASE("a barrier packet holds its queue until it completes") {
  LoggingProcessor processor{BarrierAnd{.dep_signal = {gate}}, kernel(false)};
  processor.slow = {0, 1};
  CHECK(processor.steps() == "launch 0");
  processor.signals[gate.handle] = 0;
  CHECK(processor.steps() == "");
  processor.slow.erase(0);
  CHECK(processor.steps() == "run 0, release 0, complete 0, launch 1");
}

TEST_CASE("an extended dispatch holds its queue only until its dependency is met") {
  LoggingProcessor processor{extended(kernel(false), gate), kernel(false)};
  processor.slow = {0, 1};
  CHECK(processor.steps() == "launch 0");
  processor.signals[gate.handle] = 0;
  CHECK(processor.steps() == "launch 1");
  CHECK(holds_queue_until(extended(kernel(false))) == PacketPhase::launched);
}

TEST_CASE("a dependency stays met, but only if it was seen") {
  for (const bool seen : {true, false}) {
    LoggingProcessor processor{BarrierAnd{.dep_signal = {gate, other_gate}}};
    processor.signals[gate.handle] = seen ? 0 : 1;
    CHECK(processor.steps() == "launch 0");
    processor.signals = {{gate.handle, 1}, {other_gate.handle, 0}};
    CHECK(processor.steps() == (seen ? "run 0, release 0, complete 0" : ""));
  }
}

TEST_CASE("a barrier-OR with no signal passes only if that is waived") {
  LoggingProcessor processor{BarrierOr{}};
  CHECK(processor.steps() == "launch 0");
  processor.queue.begin()->progress.latch.waive();
  CHECK(processor.steps() == "run 0, release 0, complete 0");
}

TEST_CASE("a slot may be released while its packet still waits") {
  LoggingProcessor<SlotRelease::at_launch> processor{BarrierAnd{.dep_signal = {gate}}};
  CHECK(processor.steps() == "launch 0, release 0");
  processor.signals[gate.handle] = 0;
  CHECK(processor.steps() == "run 0, complete 0");
}

TEST_CASE("in real memory a completion resets only the first dword, moves the read index and lowers the signal") {
  struct SignalRecord {
    std::int64_t kind;
    std::int64_t value;
  };
  SignalRecord awaited{0, 1};
  SignalRecord done{0, 5};
  const Packet barrier =
      BarrierAnd{.dep_signal = {Signal{address_of(&awaited)}}, .completion_signal = {address_of(&done)}};
  std::array<Packet, 2> slots{Packet{}, barrier};
  std::uint64_t read_index = 7;
  NativeRing ring{{.ring = address_of(&slots), .slots = SlotCount{2}, .read_index = address_of(&read_index)},
                  PacketId{7}};
  QueueLifeCycle<FetchedPacket> queue;

  queue.fetch(ring.take(ring.read_slot(ring.next())));
  queue.drain(ring);
  CHECK(ring.next() == PacketId{8});
  CHECK(slots[1] == barrier);
  CHECK(read_index == 7);
  CHECK(done.value == 5);

  awaited.value = 0;
  queue.drain(ring);
  CHECK(slots[1].first_dword() == reset_dword);
  CHECK(slots[1].completion_signal() == barrier.completion_signal());
  CHECK(read_index == 8);
  CHECK(done.value == 4);
}

} // namespace
} // namespace aqlsim::test

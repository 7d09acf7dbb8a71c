#include "support.hpp"

#include <algorithm>
#include <random>
#include <set>

namespace aqlsim::test {
namespace {

std::string cyclic_log() {
  return barrier_line(1, signal_b) + log_line("ShaderName : produce") + dispatch_line(1, signal_a) +
         barrier_line(2, signal_a) + log_line("ShaderName : consume") + dispatch_line(2, signal_b);
}

std::string signal_uses(unsigned queue, std::uint64_t count) {
  std::string log;
  for (std::uint64_t use = 0; use < count; ++use) {
    log += dispatch_line(queue, numbered_signal(use));
  }
  return log;
}

TEST_CASE("an invalid packet is a finding") {
  CHECK(replay_bytes(dispatch_line(1)).verdict == Verdict::clean);
  for (const auto& [from, to] :
       {std::pair{"setup=3", "setup=0"}, {"0xb02", "0xb01"}, {"0xb02", "0xb09"}, {"0x7f0011110900", "0x0"}}) {
    const ReplayResult result = replay_bytes(dispatch_line(1) + replaced(dispatch_line(1), from, to));
    REQUIRE(result.finding);
    CHECK(result.finding->kind == FindingKind::invalid_packet);
    CHECK(contains(result.finding->summary, "line 2"));
  }
}

TEST_CASE("queues that wait for each other are explained as a chain") {
  const ReplayResult result = replay_bytes(cyclic_log() + wait_line(signal_b));
  REQUIRE(is_deadlock(result));
  REQUIRE(result.chains.size() == 1);
  const Chain& chain = result.chains.front();
  CHECK(chain.end == ChainEnd::cycle);
  REQUIRE(chain.waits.size() == 3);
  CHECK(!chain.waits[0].packet);
  CHECK(chain.waits[1].packet->queue == second_queue);
  CHECK(chain.waits[1].holds_up->kernel == "consume");
  CHECK(chain.waits[1].signal == signal_a);
  CHECK(chain.waits[1].setter->kernel == "produce");
  CHECK(chain.waits[1].setter->line.value == 3);
  CHECK(result.queues.front().stalled.value == 2);
  CHECK(replay_bytes(cyclic_log().substr(barrier_line(1, signal_b).size())).verdict == Verdict::clean);
}

TEST_CASE("a packet that waits for itself or for one behind it is a deadlock") {
  CHECK(is_deadlock(replay_bytes(barrier_line(1, signal_a, signal_a))));
  CHECK(is_deadlock(replay_bytes(barrier_line(1, signal_a) + dispatch_line(1, signal_a))));
  CHECK(replay_bytes(barrier_line(1, signal_a) + dispatch_line(2, signal_a)).verdict == Verdict::clean);
}

TEST_CASE("a signal from outside the trace is external") {
  const ReplayResult result = replay_bytes(barrier_line(1, signal_a) + dispatch_line(1, signal_b));
  CHECK(result.verdict == Verdict::clean);
  CHECK(replay_bytes(dispatch_line(1) + wait_line(signal_b) + log_line("done")).verdict == Verdict::clean);
  CHECK(result.external_signals == 1);
  REQUIRE(result.chains.size() == 1);
  CHECK(result.chains.front().end == ChainEnd::external);
  CHECK(result.chains.front().waits.back().signal == signal_a);
  CHECK(Traced{}.submit(first_queue, barrier(signal_a)).add(Ended{}).replayed().external_signals == 1);
  // It hides no deadlock behind it.
  CHECK(is_deadlock(replay_bytes(barrier_line(1, signal_c) + cyclic_log())));
}

TEST_CASE("a log that shows progress past a barrier has no deadlock there") {
  const std::string start = barrier_line(1, signal_a, {}, ", rptr=7, wptr=7");
  const std::string stuck = start + dispatch_line(1, signal_a, ", rptr=7, wptr=8");
  CHECK(is_deadlock(replay_bytes(stuck)));
  // ROCm 6.2 and 6.3 print no indices for a barrier.
  CHECK(is_deadlock(replay_bytes(barrier_line(1, signal_a) + stuck.substr(start.size()))));
  CHECK(is_deadlock(replay_bytes(stuck + wait_line(signal_a) + wait_line(signal_a) + log_line("elsewhere", 2))));
  for (const std::string& log : {stuck + dispatch_line(1, {}, ", rptr=9, wptr=9"),
                                 stuck + wait_line(signal_a) + log_line("hipDeviceSynchronize: Returned hipSuccess"),
                                 stuck + log_line("Handler: value(0), timestamp(0x1), handle(0x7f00aa001000)", 2),
                                 stuck + dispatch_line(1, signal_a)}) {
    CHECK(replay_bytes(log).verdict == Verdict::clean);
    CHECK(replay_bytes(log).external_signals == 1);
  }
}

TEST_CASE("a cycle that a reused handle would explain is inconclusive") {
  const ReplayResult result = replay_bytes(barrier_line(1, signal_a) + signal_uses(1, 40) + dispatch_line(1, signal_a));
  CHECK(result.verdict == Verdict::inconclusive);
  CHECK(result.chains.front().end == ChainEnd::cycle);
  CHECK(is_deadlock(replay_bytes(signal_uses(1, 40) + cyclic_log())));
}

TEST_CASE("a barrier behind an external one means the use of its signal that it was submitted with") {
  const std::string log =
      barrier_line(1, signal_c) + dispatch_line(2, signal_a) + barrier_line(1, signal_a) + dispatch_line(1, signal_a);
  CHECK(replay_bytes(log).verdict == Verdict::clean);
}

TEST_CASE("a log that ends in a wait says what the wait is behind") {
  const std::string log = log_line("ShaderName : spin") + dispatch_line(1) + barrier_line(1, {}, signal_a) +
                          barrier_line(2, signal_a) + barrier_line(2, {}, signal_b) + wait_line(signal_b);
  const ReplayResult result = replay_bytes(log);
  CHECK(result.verdict == Verdict::inconclusive);
  CHECK(replay_bytes(log + log_line("done")).verdict == Verdict::clean);
  REQUIRE(result.chains.size() == 1);
  CHECK(result.chains.front().end == ChainEnd::running);
  CHECK(result.chains.front().waits.back().after->kernel == "spin");
  CHECK(replay_bytes(log + log_line("done")).chains.empty());
}

TEST_CASE("a signal that nothing sets is a deadlock once no thread can set it") {
  Traced stalled;
  stalled.create(signal_a)
      .create(signal_b)
      .submit(first_queue, barrier(signal_a))
      .submit(first_queue, dispatch(signal_b));
  CHECK(stalled.replayed().verdict == Verdict::inconclusive);
  CHECK(stalled.replayed().chains.front().end == ChainEnd::unset);
  CHECK(is_deadlock(Traced{stalled}.wait(signal_b).replayed()));
  CHECK(is_deadlock(Traced{stalled}.add(Ended{}).replayed()));
  CHECK(is_deadlock(Traced{stalled}.add(SignalSeen{signal_b, 1}).add(Ended{}).replayed()));
  CHECK(Traced{stalled}.wait(signal_b).on_thread(2).store(signal_c, 1).replayed().verdict == Verdict::inconclusive);
  CHECK(Traced{stalled}.add(Gap{"lost"}).wait(signal_b).replayed().verdict == Verdict::inconclusive);
  CHECK(Traced{stalled}.store(signal_a, 0).wait(signal_b).add(SignalSeen{signal_b, 0}).replayed().verdict ==
        Verdict::clean);
  // A kernel may set it, and then the trace shows only the effect.
  CHECK(Traced{stalled}.add(SignalSeen{signal_b, 0}).add(Ended{}).replayed().verdict == Verdict::clean);
  CHECK(Traced{stalled}.submit(first_queue, dispatch(), PacketId{2}).add(Ended{}).replayed().verdict == Verdict::clean);
}

TEST_CASE("a read index just past a barrier shows neither that it completed nor that it is stuck") {
  const std::string start = barrier_line(1, signal_a, {}, ", rptr=7, wptr=7");
  const std::string freed = start + dispatch_line(1, signal_a, ", rptr=8, wptr=8");
  const ReplayResult result = replay_bytes(freed);
  CHECK(result.verdict == Verdict::inconclusive);
  CHECK(contains(result.reason, "read index"));
  CHECK(result.chains.front().end == ChainEnd::cycle);
  CHECK(is_deadlock(replay_bytes(freed + barrier_line(2, signal_b, signal_b))));
  CHECK(replay_bytes(start + dispatch_line(1, signal_b, ", rptr=8, wptr=8")).verdict == Verdict::clean);

  Traced recorded;
  recorded.create(signal_a).submit(first_queue, barrier(signal_a)).submit(first_queue, dispatch(), PacketId{1});
  CHECK(Traced{recorded}.add(Ended{}).replayed().verdict == Verdict::inconclusive);
  CHECK(recorded.store(signal_a, 0).add(Ended{}).replayed().verdict == Verdict::clean);
}

TEST_CASE("a thread that waits for a signal that no packet sets is not clean") {
  Traced trace;
  trace.create(signal_a);
  CHECK(Traced{trace}.submit(first_queue, dispatch()).wait(signal_a).replayed().verdict == Verdict::inconclusive);
  CHECK(Traced{trace}
            .submit(first_queue, dispatch(signal_a))
            .wait(signal_a)
            .add(SignalSeen{signal_a, 0})
            .replayed()
            .verdict == Verdict::clean);
  CHECK(Traced{trace}.submit(first_queue, dispatch()).on_thread(2).wait(signal_a).replayed().verdict == Verdict::clean);
}

TEST_CASE("a recording's signal values decide its barriers") {
  const auto ends = [](Traced trace, const Packet& packet) {
    return trace.submit(second_queue, packet).add(Ended{}).replayed().verdict;
  };
  Traced once;
  once.create(signal_a, 2).create(signal_b, 0).submit(first_queue, dispatch(signal_a));
  CHECK(ends(once, barrier(signal_a)) == Verdict::violation);
  CHECK(ends(Traced{once}.submit(first_queue, dispatch(signal_a)), barrier(signal_a)) == Verdict::clean);
  CHECK(ends(Traced{once}.add(SignalChanged{signal_a, SignalChange::added, -1}), barrier(signal_a)) == Verdict::clean);
  CHECK(ends(Traced{once}.add(CopySubmitted{{&signal_b, 1}, signal_a}), barrier(signal_a)) == Verdict::clean);
  CHECK(ends(Traced{once}.add(CopySubmitted{{&signal_a, 1}, signal_a}), barrier(signal_b)) == Verdict::violation);
  CHECK(ends(once, BarrierOr{.dep_signal = {signal_a, signal_b}}) == Verdict::clean);
  CHECK(ends(once, BarrierAnd{.dep_signal = {signal_a, signal_b}}) == Verdict::violation);
  CHECK(ends(once, BarrierOr{}) == Verdict::violation);
  CHECK(ends(once, BarrierValue{.signal = signal_a, .value = 1}) == Verdict::clean);
  CHECK(ends(once, BarrierValue{.signal = signal_a, .value = 5}) == Verdict::inconclusive);
}

TEST_CASE("a completion by another packet does not show that a stalled one has run") {
  Traced shared;
  shared.create(signal_a).create(signal_b).submit(first_queue, dispatch(signal_b));
  shared.submit(second_queue, barrier(signal_a, signal_b));
  CHECK(is_deadlock(Traced{shared}.add(SignalSeen{signal_b, 0}).add(Ended{}).replayed()));
  CHECK(shared.add(SignalSeen{signal_b, -1}).add(Ended{}).replayed().verdict == Verdict::clean);
}

TEST_CASE("a signal that is set again before its barrier is reached is a deadlock") {
  Traced gated;
  gated.create(signal_a)
      .create(signal_b)
      .submit(first_queue, barrier(signal_a))
      .submit(first_queue, barrier(signal_b))
      .store(signal_b, 0);
  CHECK(is_deadlock(Traced{gated}.store(signal_b, 1).store(signal_a, 0).add(Ended{}).replayed()));
  CHECK(Traced{gated}.store(signal_a, 0).store(signal_b, 1).add(Ended{}).replayed().verdict == Verdict::clean);
}

Traced after_signal_uses(std::uint64_t count, bool destroyed = false) {
  Traced trace;
  trace.create(signal_a).create(signal_b, 0);
  for (std::uint64_t use = 0; use < count; ++use) {
    trace.create(numbered_signal(use)).publish(first_queue, dispatch(numbered_signal(use)));
    if (destroyed) {
      trace.add(SignalChanged{numbered_signal(use), SignalChange::destroyed});
    }
  }
  return trace;
}

ReplayResult then_awaiting(Traced trace, Signal signal) {
  return trace.submit(second_queue, barrier(signal)).add(Ended{}).replayed();
}

TEST_CASE("a recorded signal keeps its value, however long ago it was used") {
  const Traced trace = after_signal_uses(40'000);
  const Signal old = numbered_signal(0);
  CHECK(then_awaiting(trace, old).verdict == Verdict::clean);
  CHECK(is_deadlock(then_awaiting(trace, signal_a)));
  CHECK(is_deadlock(then_awaiting(Traced{trace}.add(SignalChanged{old, SignalChange::added, 1}), old)));
  // Used again without being set again, it ends at -1.
  CHECK(is_deadlock(then_awaiting(Traced{trace}.submit(first_queue, dispatch(old)), old)));
}

TEST_CASE("past the limit on signals, waiting for one that may have been forgotten is not clean") {
  constexpr std::uint64_t too_many = limits::live_signals + 20'000;
  const Traced leaking = after_signal_uses(too_many);
  CHECK(then_awaiting(leaking, numbered_signal(too_many - 1)).verdict == Verdict::clean);
  CHECK(is_deadlock(then_awaiting(leaking, signal_a)));
  CHECK(contains(then_awaiting(leaking, signal_b).reason, "forgotten"));
  CHECK(then_awaiting(after_signal_uses(too_many, true), signal_b).verdict == Verdict::clean);
}

TEST_CASE("a backlog past the limit is clean only behind an external signal") {
  const auto after_backlog = [](const std::string& start) {
    Replay replay;
    parse_trace(start, replay);
    for (PacketId id{2}; id.value < limits::held_packets + 4; ++id.value) {
      replay.accept({{ProcessId{50}}, Submitted{dispatch(), first_queue, id}});
    }
    return replay.finish().verdict;
  };
  CHECK(after_backlog(barrier_line(1, signal_a)) == Verdict::clean);
  CHECK(after_backlog(barrier_line(1, signal_a, signal_a)) == Verdict::inconclusive);
}

struct RandomPacket {
  QueueId queue;
  std::size_t awaits = 0;
};

/// Packet i sets signal i, and awaits one if `awaits` is below the number of packets.
std::size_t packets_that_complete(const std::vector<RandomPacket>& packets) {
  std::set<std::size_t> done;
  for (std::size_t round = 0; round < packets.size(); ++round) {
    std::set<QueueId> blocked;
    for (std::size_t index = 0; index < packets.size(); ++index) {
      const auto& [queue, awaits] = packets[index];
      if (blocked.contains(queue) || (awaits < packets.size() && !done.contains(awaits))) {
        blocked.insert(queue);
      } else {
        done.insert(index);
      }
    }
  }
  return done.size();
}

TEST_CASE("random dependencies deadlock exactly when a plain fixed point says so") {
  struct Order final : Observer {
    std::set<Serial> done;
    void accept(const Record&) override {}
    void completed(const Completion& completion) override {
      CHECK(std::ranges::all_of(completion.waited_for, [this](Serial setter) { return done.contains(setter); }));
      done.insert(completion.serial);
    }
  };
  std::mt19937 random{5};
  std::size_t deadlocks = 0;
  for (int round = 0; round < 1000; ++round) {
    std::vector<RandomPacket> packets(1 + random() % 10);
    Traced trace;
    for (std::size_t index = 0; index < packets.size(); ++index) {
      packets[index] = {random() % 2 == 0 ? first_queue : second_queue, random() % (5 * packets.size())};
      trace.create(numbered_signal(index));
    }
    std::string log;
    for (std::size_t index = 0; const auto& [queue, awaits] : packets) {
      const Signal awaited = awaits < packets.size() ? numbered_signal(awaits) : Signal{};
      trace.submit(queue, barrier(awaited, numbered_signal(index)));
      log += barrier_line(queue.value, awaited, numbered_signal(index++));
    }
    const std::size_t completing = packets_that_complete(packets);
    const Verdict expected = completing == packets.size() ? Verdict::clean : Verdict::violation;
    Order order;
    CHECK(trace.replayed({&order}).verdict == expected);
    CHECK(order.done.size() == completing);
    CHECK(replay_bytes(log).verdict == expected);
    deadlocks += expected == Verdict::violation ? 1 : 0;
  }
  CHECK(deadlocks > 200);
  CHECK(deadlocks < 800);
}

} // namespace
} // namespace aqlsim::test

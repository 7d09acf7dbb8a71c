#include "processes.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/hw/supervisor.hpp>

#include <doctest/doctest.h>

#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <thread>

using namespace aqlsim;
using namespace std::chrono_literals;

namespace {

/// A ring whose processor has taken five of six packets.
struct StuckRing {
  std::array<Packet, 4> slots{Packet{}, Packet{BarrierAnd{}}};
  std::uint64_t read_index = 5;
  std::uint64_t write_index = 6;

  void watch_in(DeviceRun& run) const {
    const Queue queue{address_of(&slots), SlotCount{4}, address_of(&write_index), address_of(&read_index)};
    run.watch({&queue, 1});
  }
};

[[noreturn]] void hang() {
  for (;;) {
    pause();
  }
}

void check_failure(const RunResult& result, FindingKind kind) {
  CHECK(result.verdict == Verdict::violation);
  REQUIRE(result.finding);
  CHECK(result.finding->kind == kind);
  REQUIRE(result.finding->packet);
  CHECK(result.finding->packet->id == PacketId{5});
  CHECK(result.finding->causes.at(0).action == "read index 5, write index 6, next packet: barrier_and");
  CHECK(no_child_left());
}

/// Sees when every process that inherited it has ended.
struct Lifeline {
  std::array<int, 2> ends{};

  Lifeline() { REQUIRE(pipe(ends.data()) == 0); }
  bool all_ended() {
    close(ends[1]);
    pollfd end{ends[0], POLLIN, 0};
    const bool hung_up = poll(&end, 1, 10'000) == 1;
    close(ends[0]);
    return hung_up;
  }
};

} // namespace

TEST_CASE("a supervised job's result comes back whole") {
  const RunResult result = supervise({}, [](DeviceRun&) {
    return RunResult{.verdict = Verdict::violation,
                     .finding = Finding{FindingKind::torn_packet, "torn", {}, {{"a", "b", "c"}}, Rule::weak_stores},
                     .observed = RunCount{2},
                     .runs = RunCount{7},
                     .emulated = true};
  });
  REQUIRE(result.finding);
  CHECK(result.finding->causes.at(0).where == "c");
  CHECK(result.finding->rule == Rule::weak_stores);
  CHECK(result.runs == RunCount{7});
  CHECK(result.emulated);
  CHECK(no_child_left());
}

TEST_CASE("the caller sees a job's progress, and can cancel it on that") {
  std::atomic<bool> cancel;
  const auto job = [](DeviceRun& run) {
    run.report({.runs = RunCount{3}});
    while (!*run.options().cancel) {
      std::this_thread::sleep_for(1ms);
    }
    return RunResult{.runs = RunCount{4}};
  };
  const auto on_progress = [&cancel](const RunResult& so_far) { cancel = so_far.runs == RunCount{3}; };
  CHECK(supervise({.cancel = &cancel}, job, {.on_progress = on_progress}).runs == RunCount{4});
  CHECK(cancel);
}

TEST_CASE("what a supervised job throws is thrown to the caller") {
  CHECK_THROWS_WITH_AS(supervise({}, [](DeviceRun&) -> RunResult { throw Unavailable("no GPU"); }), "no GPU",
                       Unavailable);
  CHECK_THROWS_AS(supervise({}, [](DeviceRun&) -> RunResult { throw InputError("bad"); }), InputError);
  CHECK(no_child_left());
}

TEST_CASE("a hang, a crash and a queue error each give the ring's state") {
  StuckRing ring;
  const auto ending_in = [&ring](const std::function<void(DeviceRun&)>& end, std::chrono::milliseconds patience = 10s) {
    const auto job = [&](DeviceRun& run) {
      run.report({.runs = RunCount{9}});
      ring.watch_in(run);
      end(run);
      return RunResult{};
    };
    return supervise({}, job, {.patience = patience});
  };
  check_failure(ending_in([](DeviceRun&) { hang(); }, 100ms), FindingKind::deadlock);
  check_failure(ending_in([](DeviceRun& run) { run.fail(FindingKind::queue_error, "bad"); }), FindingKind::queue_error);
  check_failure(ending_in([](DeviceRun&) { _exit(4); }), FindingKind::crash);

  ring.read_index = 0;
  const RunResult crashed = ending_in([&ring](DeviceRun&) {
    NativePort::store(address_of(&ring.read_index), std::uint64_t{5});
    std::abort();
  });
  check_failure(crashed, FindingKind::crash);
  CHECK(crashed.finding->summary == "the run was killed by SIGABRT");
  CHECK(crashed.runs == RunCount{10});
}

TEST_CASE("a slow job that keeps moving has not hung, and stops at its deadline") {
  const auto job = [](DeviceRun& run) {
    static StuckRing ring;
    ring.watch_in(run);
    while (!*run.options().cancel) {
      NativePort::fetch_add(address_of(&ring.read_index), std::uint64_t{1});
      std::this_thread::sleep_for(5ms);
    }
    return RunResult{.reason = "stopped"};
  };
  CHECK(supervise({.deadline = 1200ms}, job, {.patience = 1s}).reason == "stopped");
}

TEST_CASE("a job that ignores cancellation is killed with all that it started") {
  Lifeline lifeline;
  const std::atomic<bool> cancel{true};
  const auto job = [](DeviceRun&) -> RunResult {
    fork();
    hang();
  };
  const RunResult result = supervise({.cancel = &cancel}, job, {.grace = 100ms});
  CHECK(result.verdict == Verdict::inconclusive);
  CHECK(result.reason == "cancelled");
  CHECK(lifeline.all_ended());
}

TEST_CASE("a job dies with its supervisor") {
  Lifeline lifeline;
  const pid_t supervisor = fork();
  if (supervisor == 0) {
    supervise({}, [](DeviceRun&) -> RunResult {
      kill(getppid(), SIGKILL);
      hang();
    });
  }
  waitpid(supervisor, nullptr, 0);
  CHECK(lifeline.all_ended());
}

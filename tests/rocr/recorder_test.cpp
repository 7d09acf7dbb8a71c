#include "processes.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/core/shell.hpp>
#include <aqlsim/hw/recorder.hpp>
#include <aqlsim/traces/replay.hpp>
#include <aqlsim/traces/trace_file.hpp>

#include <doctest/doctest.h>
#include <scratch.hpp>

#include <algorithm>
#include <csignal>
#include <map>
#include <set>

namespace aqlsim::test {
namespace {

struct KeptTrace final : trace::Sink {
  std::vector<trace::Record> records;
  std::vector<std::string> kernels;
  std::vector<std::string> texts;
  std::atomic<bool> waited;

  KeptTrace() = default;
  explicit KeptTrace(const std::filesystem::path& file) { trace::read_trace(file, *this); }

  void accept(const trace::Record& record) override {
    records.push_back(record);
    if (const auto* named = std::get_if<trace::KernelNamed>(&record.body)) {
      kernels.emplace_back(named->name);
    } else if (const auto* fault = std::get_if<trace::Faulted>(&record.body)) {
      texts.emplace_back(fault->message);
    }
    waited = waited || std::holds_alternative<trace::HostWaited>(record.body);
  }

  template <class Body> [[nodiscard]] std::vector<Body> all() const {
    std::vector<Body> bodies;
    for (const trace::Record& record : records) {
      if (const Body* body = std::get_if<Body>(&record.body)) {
        bodies.push_back(*body);
      }
    }
    return bodies;
  }

  [[nodiscard]] std::string kernel_of(const trace::Submitted& packet) const {
    return packet.kernel ? kernels.at(packet.kernel->value) : "";
  }

  [[nodiscard]] long launches_of(const std::string& kernel) const {
    return std::ranges::count(all<trace::Submitted>(), kernel, [this](const auto& each) { return kernel_of(each); });
  }

  [[nodiscard]] trace::ReplayResult replayed() const {
    trace::Replay replay;
    for (const trace::Record& record : records) {
      replay.accept(record);
    }
    return replay.finish();
  }

  RecordSummary record(std::vector<std::string> words, const std::atomic<bool>* cancel = nullptr) {
    words.front() = program_named(words.front());
    return record_program(words, *this, {.emulator = EmulatorOptions{}, .cancel = cancel});
  }
};

std::string recording_of(const std::string& program, const std::string& arguments) {
  return "aqlsim record --emulate -o run.trace -- " + shell_word(program_named(program)) + " " + arguments;
}

} // namespace

TEST_CASE("a recording of two streams, events and a graph agrees packet by packet with the run's own log") {
  const Scratch scratch;
  REQUIRE(scratch.run("AMD_LOG_LEVEL=4 " + recording_of("hip_streams", "streams 300") + " 2> run.log").status == 0);
  const KeptTrace recorded{scratch / "run.trace"};
  const KeptTrace logged{scratch / "run.log"};
  const auto ours = recorded.all<trace::Submitted>();
  const auto theirs = logged.all<trace::Submitted>();
  REQUIRE(ours.size() == theirs.size());

  // One thread submits them all, so both are in the same order. Each numbers its queues in its own way.
  std::set<std::pair<QueueId, QueueId>> pairings;
  std::map<QueueId, PacketId> next_ids;
  for (std::size_t index = 0; index < ours.size(); ++index) {
    CAPTURE(index);
    CHECK(ours[index].packet == theirs[index].packet);
    CHECK(ours[index].id.value == next_ids[ours[index].queue].value++);
    CHECK(ours[index].id == theirs[index].id);
    CHECK((!theirs[index].kernel || recorded.kernel_of(ours[index]) == logged.kernel_of(theirs[index])));
    pairings.emplace(ours[index].queue, theirs[index].queue);
  }
  CHECK(pairings.size() == next_ids.size());
  CHECK(next_ids.size() >= 2);
  // The graph, of two scales and a shift, is launched twice.
  CHECK(recorded.launches_of("_Z5scalePff") == 304);
  CHECK(recorded.launches_of("_Z5shiftPff") == 302);
  CHECK(!recorded.all<trace::CopySubmitted>().empty());
  CHECK(recorded.all<trace::Gap>().empty());
  CHECK(recorded.all<trace::Ended>().size() == 1);
  CHECK(trace::replay(scratch / "run.trace").verdict == Verdict::clean);
}

TEST_CASE("neither the log nor the recording of HIP on a stalled GPU is clean") {
  const Scratch scratch;
  const std::string stalled =
      "AMD_LOG_LEVEL=4 AQLSIM_EMULATOR_FAULT=stall:20 " + recording_of("hip_streams", "loop 40");
  // HIP logs the wait just before it begins it.
  const std::string waits = "tail -n 5 run.log | grep -q 'for -1 ns' && [ $(grep -c ShaderName run.log) -gt 40 ]";
  REQUIRE(scratch
              .run(stalled + " 2> run.log & until " + waits +
                   " || ! kill -0 $!; do sleep 0.05; done; sleep 0.5; kill $!; wait $!")
              .status == 0);
  for (const char* file : {"run.log", "run.trace"}) {
    CHECK(contains(trace::replay(scratch / file).reason, "a hang there would look the same"));
  }
}

TEST_CASE("a program killed with SIGKILL replays up to its last launch") {
  const Scratch scratch;
  // More than the channel holds at once.
  const Ran ran = scratch.run(recording_of("hip_streams", "kill 50000"));
  CHECK(ran.status == 0);
  CHECK(contains(ran.err, "killed by SIGKILL"));
  const KeptTrace recorded{scratch / "run.trace"};
  CHECK(recorded.launches_of("_Z5scalePff") == 50000);
  CHECK(recorded.all<trace::Gap>().empty());
  CHECK(recorded.all<trace::Ended>().empty());
  const trace::ReplayResult replayed = trace::replay(scratch / "run.trace");
  CHECK(replayed.verdict == Verdict::clean);
  CHECK(replayed.count(PacketKind::kernel_dispatch) == PacketCount{50000});
}

TEST_CASE("packets of threads that share a ring are recorded whole, once and in order") {
  KeptTrace recorded;
  const RecordSummary summary = recorded.record({"hsa_client", "producers", "2000"});
  CHECK(summary.exit.code == 0);
  CHECK(summary.packets == PacketCount{8000});
  PacketId next;
  CHECK(std::ranges::all_of(recorded.all<trace::Submitted>(), [&next](const trace::Submitted& each) {
    return kind_of(each.packet) == PacketKind::barrier_and && each.packet.as<BarrierAnd>().reserved2 == next.value &&
           each.id.value == next.value++;
  }));
  CHECK(recorded.all<trace::Doorbell>().back().last == PacketId{7999});
}

TEST_CASE("every change to a signal is recorded") {
  KeptTrace recorded;
  recorded.record({"hsa_client", "signals"});
  std::string changes;
  for (const trace::SignalChanged& changed : recorded.all<trace::SignalChanged>()) {
    changes += std::string{name(changed.change)} + " " + std::to_string(changed.value) + ", ";
  }
  CHECK(changes == "created 10, added 5, added -3, stored 13, stored 5, stored 7, stored 4, stored 2, stored 1, "
                   "destroyed 0, ");
  CHECK(recorded.all<trace::SignalSeen>().back().value == 0);
}

TEST_CASE("a hung program can be cancelled, and its recording ends in its wait") {
  KeptTrace recorded;
  const RecordSummary summary = recorded.record({"hsa_client", "hang"}, &recorded.waited);
  CHECK(summary.exit.code == SIGTERM);
  CHECK(summary.packets == PacketCount{1});
  CHECK(recorded.all<trace::HostWaited>().size() == 1);
  CHECK(!recorded.replayed().chains.at(0).waits.front().packet);
  CHECK(no_child_left());
  CHECK(recorded.replayed().verdict == Verdict::violation);
}

TEST_CASE("cancelling also ends a hung process whose launcher passes no signal on") {
  KeptTrace recorded;
  const std::string launcher = shell_word(program_named("hsa_client")) + " hang & wait";
  const RecordOptions options{.emulator = EmulatorOptions{}, .cancel = &recorded.waited};
  // It returns only once every recorded process is gone.
  CHECK(record_program({"sh", "-c", launcher}, recorded, options).packets == PacketCount{1});
}

TEST_CASE("a hang in a loop of loads, or in wait_any, is recorded as a wait") {
  for (const char* mode : {"poll", "any"}) {
    KeptTrace recorded;
    recorded.record({"hsa_client", mode}, &recorded.waited);
    CHECK(contains(recorded.replayed().reason, "thread waits"));
  }
}

TEST_CASE("a slot that is never filled, and a doorbell that is too low or too high, show in the replay") {
  const auto replayed = [](std::vector<std::string> words) {
    KeptTrace recorded;
    recorded.record(std::move(words));
    return recorded.replayed();
  };
  CHECK(contains(replayed({"hsa_client", "unpublished"}).reason, "packet 1 had no valid header"));
  CHECK(contains(replayed({"hsa_client", "ring", "0"}).reason, "packet 1 was reserved, and no doorbell"));
  CHECK(replayed({"hsa_client", "ring", "1"}).verdict == Verdict::clean);
  CHECK(replayed({"hsa_client", "ring", "2"}).verdict == Verdict::violation);
}

TEST_CASE("a barrier that a handler may still release is no deadlock") {
  KeptTrace recorded;
  recorded.record({"hsa_client", "handler"});
  CHECK(contains(recorded.replayed().reason, "handler"));
}

TEST_CASE("a wait for a signal that can be set through a pointer is no deadlock") {
  KeptTrace recorded;
  recorded.record({"hsa_client", "pointer"}, &recorded.waited);
  CHECK(recorded.replayed().verdict != Verdict::violation);
}

TEST_CASE("a queue error is recorded with the packet that caused it") {
  KeptTrace recorded;
  CHECK(recorded.record({"hsa_client", "malformed"}).exit.code == SIGABRT);
  CHECK(contains(recorded.texts.at(0), "INVALID_PACKET_FORMAT"));
  CHECK(recorded.all<trace::Snapshot>().at(0).packet.header().bits == 0x77);
}

TEST_CASE("the processes that a program starts are recorded together") {
  KeptTrace recorded;
  const std::string client = shell_word(program_named("hsa_client")) + " producers 10";
  const RecordSummary summary =
      record_program({"sh", "-c", client + " & " + client + "; wait"}, recorded, {.emulator = EmulatorOptions{}});
  CHECK(summary.processes == 2);
  CHECK(summary.packets == PacketCount{80});
  CHECK(recorded.all<trace::QueueCreated>().at(1).queue == QueueId{1});
  CHECK(recorded.all<trace::Ended>().size() == 2);
}

TEST_CASE("a program that exits from a signal handler ends") {
  for (int run = 0; run < 5; ++run) {
    CHECK(!KeptTrace{}.record({"hsa_client", "interrupted"}).exit.by_signal);
  }
}

TEST_CASE("a forked child exits as it would unrecorded") {
  const RecordSummary summary = KeptTrace{}.record({"hsa_client", "fork"});
  CHECK(summary.exit.code == 0);
  CHECK(summary.gaps.empty());
}

TEST_CASE("packets that bypass ROCr's functions make the recording incomplete") {
  const Scratch scratch;
  const Ran ran = scratch.run(recording_of("hsa_client", "direct"));
  CHECK(ran.status == 3);
  CHECK(contains(ran.err, "without ROCr's functions"));
  CHECK(KeptTrace{scratch / "run.trace"}.all<trace::Gap>().size() == 1);
}

TEST_CASE("recording nothing is an error that names the cause, and keeps the file that was there") {
  const Scratch scratch;
  scratch.write("run.trace", "earlier");
  for (const auto& [command, cause] : {std::pair{recording_of("hsa_client", "idle"), "before submitting"},
                                       {recording_of("hsa_client", "future"), "unknown layout"},
                                       {recording_of("absent", ""), "cannot run"},
                                       {"aqlsim record --emulate -o run.trace -- true", "does not use HIP or ROCr"},
                                       {"aqlsim record --emulate -o absent/run.trace -- true", "absent/run.trace"}}) {
    const Ran ran = scratch.run(command);
    CAPTURE(ran.err);
    CHECK(ran.status == 2);
    CHECK(contains(ran.err, cause));
  }
  CHECK(scratch.files() == std::vector<std::string>{"run.trace"});
  CHECK(scratch.read("run.trace") == "earlier");
}

TEST_CASE("with --json, the program's output stays off standard output") {
  const Ran ran = Scratch{}.run("aqlsim record --json --emulate -o run.trace -- " +
                                shell_word(program_named("hip_streams")) + " loop 5");
  REQUIRE(split(ran.out).size() == 1);
  CHECK(ran.out.starts_with(R"({"file":"run.trace")"));
  CHECK(contains(ran.out, R"("emulated":true)"));
}

} // namespace aqlsim::test

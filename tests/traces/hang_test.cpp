// Traces whose packets can all complete, and whose ends show a hang or might.
#include "support.hpp"

namespace aqlsim::test {
namespace {

Verdict verdict_of(const std::string& log) { return replay_bytes(log).verdict; }

std::string api_line(std::string_view message, unsigned thread = 1) {
  return replaced(log_line(message, thread), ":4:rocvirtual.cpp", ":3:hip_stream.cpp");
}

/// As ROCm 6.3 prints it at level 4.
std::string anonymous(const std::string& log) { return replaced(log, "[pid:50 tid: 0x7fcd43d616c1]", ""); }

std::string launch_of_spin() { return log_line("ShaderName : spin") + dispatch_line(1); }

TEST_CASE("a log that ends inside a call that blocks is not clean, even with no line for the wait") {
  const std::string marker = barrier_line(1, {}, signal_a);
  for (const auto& [start, end] : std::initializer_list<std::pair<std::string, std::string>>{
           {api_line("\x1B[32m hipDeviceSynchronize (  ) \x1B[0m") + marker,
            api_line("hipDeviceSynchronize: Returned hipSuccess")},
           {api_line("hipMemcpy ( 0x1, 0x2, 4, hipMemcpyDeviceToHost )") + marker,
            api_line("hipMemcpy: Returned hipSuccess")},
           {log_line("Marker queued to 0x7fc9 for finish") + marker, log_line("All commands finished for host queue")},
           {marker + log_line("Waiting for event 0x70 to complete"), log_line("Event 0x70 wait completed")}}) {
    CAPTURE(start);
    for (const std::string& hung : {launch_of_spin() + start, anonymous(launch_of_spin() + start)}) {
      const ReplayResult result = replay_bytes(hung + api_line("hipGetDevice: Returned hipSuccess", 2));
      REQUIRE(result.verdict == Verdict::inconclusive);
      CHECK(result.chains.at(0).waits.back().after->kernel == "spin");
    }
    CHECK(verdict_of(launch_of_spin() + start + end) == Verdict::clean);
    CHECK(verdict_of(anonymous(launch_of_spin() + start + end)) == Verdict::clean);
  }
  for (const std::string colour : {"", "^[[32m ", "[32m"}) {
    CHECK(verdict_of(launch_of_spin() + api_line(colour + "hipStreamSynchronize ( stream:0x1 )")) ==
          Verdict::inconclusive);
  }
  CHECK(verdict_of(launch_of_spin() + api_line("hipMemcpyAsync ( 0x1, 0x2 )")) == Verdict::clean);
  CHECK(verdict_of(launch_of_spin() + log_line("Marker queued to ensure finish")) == Verdict::clean);
}

TEST_CASE("without thread ids, one thread's return does not hide another's hang") {
  const auto waiting = [](unsigned queue, Signal signal) {
    return api_line("hipStreamSynchronize ( stream:0x1 )") + barrier_line(queue, {}, signal) + wait_line(signal);
  };
  const std::string returned = api_line("hipStreamSynchronize: Returned hipSuccess");
  const std::string log = waiting(1, signal_a) + waiting(2, signal_b) + returned;
  CHECK(contains(replay_bytes(anonymous(log)).reason, "queue 0 packet 0"));
  CHECK(verdict_of(anonymous(log + returned)) == Verdict::clean);
}

TEST_CASE("a log that ends in a loop of queries is not clean") {
  const std::string polling = launch_of_spin() + api_line("hipEventQuery ( event:0x1 )") +
                              api_line("hipEventQuery: Returned hipErrorNotReady") +
                              api_line("hipGetDevice: Returned hipSuccess") + api_line("hipEventQuery ( event:0x1 )");
  CHECK(verdict_of(polling) == Verdict::inconclusive);
  CHECK(verdict_of(polling + api_line("hipEventQuery: Returned hipErrorNotReady") +
                   api_line("hipEventQuery ( event:0x2 )") + api_line("hipEventQuery: Returned hipSuccess")) ==
        Verdict::inconclusive);
  CHECK(verdict_of(polling + api_line("hipEventQuery: Returned hipSuccess")) == Verdict::clean);
  CHECK(verdict_of(polling + api_line("hipDeviceSynchronize: Returned hipSuccess", 2)) == Verdict::clean);
  CHECK(verdict_of(polling + dispatch_line(1)) == Verdict::clean);
  CHECK(verdict_of(api_line("hipEventQuery ( event:0x1 )") + dispatch_line(1) +
                   api_line("hipEventQuery: Returned hipErrorNotReady") + api_line("hipEventQuery ( event:0x1 )") +
                   api_line("hipEventQuery: Returned hipSuccess")) == Verdict::clean);
}

TEST_CASE("a log that ends between a kernel's name and its packet is not clean") {
  const auto ending = [](std::string_view indices) {
    return log_line("Created SWq=0x1 to map on HWq=0x7fcbe4210000 with size 64") + dispatch_line(1, {}, indices) +
           log_line("ShaderName : next");
  };
  CHECK(contains(replay_bytes(ending(", rptr=0, wptr=62")).reason, "packet 63 has no free slot"));
  CHECK(contains(replay_bytes(ending(", rptr=1, wptr=62")).reason, "a hang there would look the same"));
  CHECK(verdict_of(ending(", rptr=0, wptr=62") + api_line("hipGraphInstantiate: Returned hipSuccess")) ==
        Verdict::clean);
}

TEST_CASE("a log that ends in a wait is not clean, whether or not it shows the setter") {
  CHECK(verdict_of(dispatch_line(1) + wait_line(signal_a)) == Verdict::inconclusive);
  CHECK(verdict_of(api_line("hipMemcpy ( 0x1 )") + dispatch_line(1, signal_a) + wait_line(signal_a) +
                   log_line("next")) == Verdict::inconclusive);
  std::string log = dispatch_line(1, signal_a) + wait_line(signal_a);
  for (std::uint64_t use = 0; use < 10'000; ++use) {
    log += replaced(dispatch_line(2, numbered_signal(use)), "pid:50", "pid:51");
  }
  CHECK(contains(replay_bytes(log).reason, "queue 0 packet 0"));
}

TEST_CASE("an abort or a failed launch in a log is a fault") {
  for (const std::string& end : {std::string{"Memory critical error by agent node-0 (Agent handle: 0x1)\n"},
                                 api_line("hipDeviceSynchronize: Returned hipErrorLaunchFailure")}) {
    CHECK(replay_bytes(dispatch_line(1) + end).faults.size() == 1);
  }
  CHECK(verdict_of(dispatch_line(1) + api_line("hipLaunchKernel: Returned hipErrorLaunchFailure")) == Verdict::clean);
}

Traced running_kernel() { return Traced{}.create(signal_a).submit(first_queue, dispatch(signal_a)); }

TEST_CASE("a wait for a packet stays open when its process exits, or when it times out") {
  CHECK(running_kernel().wait(signal_a).on_thread(2).add(Ended{}).replayed().verdict == Verdict::inconclusive);
  const Traced timed_out = running_kernel().wait(signal_a).add(SignalSeen{signal_a, 1});
  CHECK(contains(Traced{timed_out}.add(Ended{}).replayed().reason, "queue 0 packet 0"));
  CHECK(Traced{timed_out}.add(SignalSeen{signal_a, 0}).add(Ended{}).replayed().verdict == Verdict::clean);
  CHECK(Traced{timed_out}
            .create(signal_b)
            .submit(first_queue, dispatch(signal_b))
            .add(SignalSeen{signal_b, 0})
            .replayed()
            .verdict == Verdict::clean);
}

TEST_CASE("a wait that timed out outlives its signal's reuse, but not its handing to a barrier") {
  const Traced timed_out = running_kernel().wait(signal_a).add(SignalSeen{signal_a, 1});
  Traced reused = Traced{timed_out}.store(signal_a, 1);
  CHECK(contains(reused.replayed().reason, "queue 0 packet 0"));
  CHECK(reused.submit(first_queue, dispatch(signal_a)).add(SignalSeen{signal_a, 0}).replayed().verdict ==
        Verdict::clean);
  CHECK(Traced{timed_out}.submit(second_queue, barrier(signal_a)).replayed().verdict == Verdict::clean);
}

TEST_CASE("a handler on a queue's last packet is a wait, until it has run or the process has ended") {
  const Traced sleeping = running_kernel().add(HandlerChanged{signal_a});
  CHECK(contains(sleeping.replayed().reason, "queue 0 packet 0"));
  CHECK(Traced{sleeping}.add(HandlerChanged{signal_a, false}).replayed().verdict == Verdict::clean);
  CHECK(Traced{sleeping}.add(Ended{}).replayed().verdict == Verdict::clean);
  CHECK(Traced{sleeping}.submit(first_queue, dispatch()).replayed().verdict == Verdict::clean);
}

TEST_CASE("a helper thread's wait counts if packets set its signal, however many other helpers are idle") {
  Traced trace = running_kernel().create(signal_b).create(signal_c, 2).submit(first_queue, dispatch(signal_c));
  for (std::uint64_t thread = 2; thread < 20; ++thread) {
    trace.on_thread(thread).wait(signal_b);
  }
  CHECK(trace.replayed().verdict == Verdict::clean);
  CHECK(Traced{trace}.on_thread(20).wait(signal_a).replayed().verdict == Verdict::inconclusive);
  CHECK(Traced{trace}.on_thread(20).wait(signal_c).replayed().verdict == Verdict::inconclusive);
}

TEST_CASE("a handler that is left may still release a barrier") {
  const Traced gated = Traced{}.create(signal_a).submit(first_queue, barrier(signal_a));
  CHECK(Traced{gated}.add(HandlerChanged{signal_b}).add(Ended{}).replayed().verdict == Verdict::inconclusive);
  CHECK(is_deadlock(
      Traced{gated}.add(HandlerChanged{signal_b}).add(HandlerChanged{signal_b, false}).add(Ended{}).replayed()));
}

TEST_CASE("a queue's last indices show what was never submitted, and a doorbell past them") {
  const auto ending = [](std::uint64_t write_index, std::uint64_t rung_until) {
    return running_kernel().add(QueueSeen{first_queue, PacketId{write_index}, PacketId{rung_until}}).replayed();
  };
  CHECK(ending(1, 1).verdict == Verdict::clean);
  CHECK(contains(ending(3, 1).reason, "packet 1 was reserved, and no doorbell"));
  CHECK(contains(ending(3, 3).reason, "packet 1 had no valid header"));
  CHECK(ending(1, 2).finding.value_or(Finding{}).kind == FindingKind::doorbell_past_write_index);
}

} // namespace
} // namespace aqlsim::test

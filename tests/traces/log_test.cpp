#include "support.hpp"

#include <random>

namespace aqlsim::test {
namespace {

std::string varied_log() {
  return log_line("Created SWq=0x7fcf2a561000 to map on HWq=0x7fcbe4210000 with size 16384 with priority 1") +
         log_line("ShaderName : _ZN2at6native18elementwise_kernelILi512ELi1EZNS0_15gpu_kernel_implEEEvS5_RKT_") +
         dispatch_line(1, signal_a, ", correlation_id=0, rptr=123456, wptr=123456") +
         log_line("HSA Copy dst=0x7f071ae00010, size=64, wait_event=0x7f00aa001000, completion_signal=0x7f00aa001080") +
         barrier_line(2, signal_b, signal_c) + dispatch_line(2) +
         log_line(queue_words(2) +
                  ", BarrierValue Header = 0x1500 AmdFormat = 0x2 (type=0, barrier=1, acquire=2, release=2), "
                  "signal=0x7f00aa001000, value = 0x1 mask = 0x7fffffffffffffff cond: LT, completion_signal=0x0") +
         wait_line(signal_c) + log_line("hipDeviceSynchronize: Returned hipSuccess :");
}

TEST_CASE("a packet line's fields reach the packet") {
  const std::string text = dump(varied_log());
  CHECK(contains(
      text, R"("process":50,"thread":"0x7fcd43d616c1","time_ns":38724081026000,"queue":0,"id":123456,"kernel":0,)"
            R"("read_index":123456,"packet":{"kind":"kernel_dispatch","header":"0xb02","setup":3,)"
            R"("workgroup_size":[64,1,1],"grid_size":[256,2,1],"private_segment_size":16,"group_segment_size":512,)"
            R"("kernel_object":"0x7f0011110900","kernarg_address":"0x7f0022220000",)"
            R"("completion_signal":"0x7f00aa001000")"));
  CHECK(contains(text, R"("signal":"0x7f00aa001000","value":"0x1","mask":"0x7fffffffffffffff","condition":2)"));
  CHECK(contains(text, R"("slots":16384)"));
  const ReplayResult result = replay_bytes(varied_log());
  CHECK(result.verdict == Verdict::clean);
  CHECK(result.copies == 1);
  CHECK(result.external_signals == 0);
  CHECK(result.chains.empty());
}

TEST_CASE("each version's prefix gives the process and the thread") {
  const std::string packet = dispatch_line(1).substr(dispatch_line(1).find("HWq="));
  for (const auto& [prefix, origin] : std::initializer_list<std::pair<std::string, std::string>>{
           {"12 us: [7fb360ad23c0] ", R"("process":0,"thread":"0x7fb360ad23c0","time_ns":12000)"},
           {"12 us: 808 : [tid:0x14b2] ", R"("process":808,"thread":"0x14b2","time_ns":12000)"},
           {"12 us: [pid:808   tid:0x14b2] ", R"("process":808,"thread":"0x14b2","time_ns":12000)"},
           {"0012d us: [pid:808 tid: 14b2] SWq=0x1, ", R"("process":808,"thread":"0x14b2","time_ns":12000)"},
           {"0012d us:  SWq=0x1, ", R"("process":0,"thread":"0x0","time_ns":12000)"}}) {
    CHECK(contains(dump(fmt::format(":4:rocvirtual.cpp :905 : {}{}", prefix, packet)), "\"submitted\"," + origin));
  }
}

TEST_CASE("the rarer forms of packet line are read") {
  const std::string bits = " (type=0, barrier=1, acquire=2, release=2), ";
  const std::string sizes = "private_seg_size=0, group_seg_size=0, ";
  const std::string code = "kernel_obj=0x7f0011110900, kernarg_address=0x7f0022220000, ";
  const std::string queue = queue_words(1) + ", priority=1, virtual_pipe_id=0, ";
  const ReplayResult result = replay_bytes(
      replaced(barrier_line(1, {}), "BarrierAND", "priority=1, Barrier-AND") +
      replaced(barrier_line(1, signal_a), "BarrierAND Header = 0x1503 (type=3", "Barrier-OR Header = 0x1505 (type=5") +
      replaced(dispatch_line(1), "Dispatch", "Dispatch AQL Buffer") +
      replaced(dispatch_line(1), "grid=[256", "grid=[139637976727808") +
      log_line("[***rocr***] HWq=0x7f01, id=3, Barrier Header = 0x3" + bits +
               "dep_signal=[0x0 0x0 0x0 0x0 0x0], completion_signal=0x0 rptr=0, wptr=0") +
      log_line(queue + "BarrierValue Header = 0x1500 AmdFormat = 0x2" + bits +
               "signal=0x0, value=0x0, mask=0x0, cond=GTE, completion_signal=0x0") +
      log_line(queue + "Dispatch Header = 0x1500" + bits +
               "setup=3, cluster_count=[2, 1, 1], cluster_size=[1, 1, 1], workgroup=[64, 1, 1], " + sizes +
               "group_mem_carveout=0, " + code + "dep_signal=0x7f00aa001080, completion_signal=0x0") +
      log_line(queue + "Dispatch Header = 0x0" + bits + "setup=0, grid=[0, 0, 10], workgroup=[16128, 49154, 0], " +
               sizes + code + "completion_signal=0x0"));
  CHECK(result.verdict == Verdict::clean);
  CHECK(result.external_signals == 2);
  using enum PacketKind;
  for (const auto& [kind, count] : {std::pair{kernel_dispatch, 2},
                                    {barrier_and, 2},
                                    {barrier_or, 1},
                                    {barrier_value, 1},
                                    {extended_dispatch, 1},
                                    {pm4, 1}}) {
    CHECK(result.count(kind).value == count);
  }
}

TEST_CASE("a level-5 line may leave out a dispatch's dimensions") {
  const std::string line = replaced(dispatch_line(1), "setup=3", "setup=0");
  CHECK(replay_bytes(replaced(line, ":4:", ":5:")).verdict == Verdict::clean);
  CHECK(replay_bytes(line).verdict == Verdict::violation);
}

TEST_CASE("a kernel's name is never taken for a packet, and hides none") {
  CHECK(replay_bytes(replaced(dispatch_line(1), "SWq=", "ShaderName : send SWq=")).total().value == 1);
  CHECK(replay_bytes(log_line("ShaderName : _Z4sendP14DispatchHeader") + dispatch_line(1)).verdict == Verdict::clean);
}

TEST_CASE("ROCr's lines, which have no level, belong to their process and share a copy's signal") {
  const auto by_rocr = [](const std::string& line) {
    return replaced(replaced(line, ":4:rocvirtual.cpp", ":amd_blit_kernel.cpp"), "SWq=", "[***rocr***] SWq=");
  };
  const std::string copy = log_line("HSA Copy size=64, wait_event=0x7f00aa001000, completion_signal=0x7f00aa001080") +
                           by_rocr(barrier_line(2, signal_a)) + by_rocr(dispatch_line(2, signal_b));
  const ReplayResult result = replay_bytes(dispatch_line(1, signal_a) + copy + barrier_line(1, signal_b));
  CHECK(result.verdict == Verdict::clean);
  CHECK(result.queues.at(1).process == ProcessId{50});
  CHECK(result.external_signals == 0);
  CHECK(is_deadlock(replay_bytes(barrier_line(1, signal_b, signal_a) + copy)));
}

TEST_CASE("a log gives the same records however it was saved") {
  const std::string log = varied_log();
  const std::string expected = dump(log);
  CHECK(dump(replaced(log, "\n", "\r\n")) == expected);
  CHECK(dump(replaced(log, "\n", "\r")) == expected);
  CHECK(dump(replaced(log, "\n", "\r\r\n")) == expected);
  CHECK(dump("\xEF\xBB\xBF" + log.substr(0, log.size() - 1)) == expected);
  CHECK(dump("\x1B[32m" + replaced(log, "\n", "\x1B[0m\n\x1B[1;32m")) == expected);
  CHECK(dump(replaced(log, "Header", "\x1B[01;31m\x1B[KHeader\x1B[m\x1B[K")) == expected);
  CHECK(dump(replaced(log, "] ", "] ^[[32m")) == expected);
  CHECK(dump(replaced(log, ":4:", "[rank 0] 12:30:01 :4:")) == expected);
  CHECK(dump(replaced(log, "\n", "\n\n104: loss=0.5 after 3 steps\n42\nHeader = none\n")) == expected);
  CHECK(dump(replaced(log, "_RKT_\n", "_RKT_\n\n") + "42\ndead\n") == expected);
  CHECK(dump(replaced(replaced(log, "=0x0\n", "=0x0\n42\n"), "123456\n", "123456\n42\n")) == expected);
  CHECK(dump(replaced(log, "\n", "")) == expected);
}

TEST_CASE("a packet line reads the same whatever line came before it") {
  struct LastPacket final : Sink {
    std::optional<std::array<std::uint64_t, 8>> words;
    void accept(const Record& record) override {
      if (const auto* submitted = std::get_if<Submitted>(&record.body)) {
        words = submitted->packet.words;
      } else if (std::holds_alternative<Gap>(record.body)) {
        words.reset();
      }
    }
  };
  const auto last_packet = [](const std::string& log) {
    LastPacket sink;
    parse_trace(log, sink);
    return sink.words;
  };
  constexpr auto edits = name_list("", "0", "17", "0x", "f", "-", " ", ", ", "]", ", later=5");
  std::mt19937 random{11};
  const auto edited = [&](std::string line) {
    const std::size_t fields = line.find("Header") + 6;
    return line.replace(fields + random() % (line.size() - fields - 1), random() % 2, edits[random() % edits.size()]);
  };
  std::size_t read = 0;
  for (int round = 0; round < 2000; ++round) {
    const std::string plain = round % 2 == 0 ? dispatch_line(1, signal_a) : barrier_line(1, signal_a, signal_b);
    const std::string before = round % 3 == 0 ? plain : edited(plain);
    const std::string line = edited(before);
    CAPTURE(before + line);
    CHECK(last_packet(before + line) == last_packet(line));
    read += last_packet(line) ? 1U : 0U;
  }
  CHECK(read > 100);
}

TEST_CASE("a log wrapped at any width gives the same records") {
  const std::string log = varied_log();
  const std::string expected = dump(log);
  for (std::size_t width = 40; width < 420; ++width) {
    CAPTURE(width);
    CHECK(dump(wrapped(log, width)) == expected);
    CHECK(dump(replaced(wrapped(log, width), " \n", "\n")) == expected);
  }
}

TEST_CASE("a compressed or UTF-16 log gives the same records") {
  const Scratch scratch;
  scratch.write("log", varied_log());
  for (const std::string packer : {"gzip", "xz", "zstd", "bzip2"}) {
    CAPTURE(packer);
    REQUIRE(scratch.run(fmt::format("(head -c 500 log | {0}; tail -c +501 log | {0}) > packed", packer)).status == 0);
    const std::string packed = scratch.read("packed");
    CHECK(dump(packed) == dump(varied_log()));
    CHECK(contains(replay_bytes(packed.substr(0, packed.size() - 3)).report(), "cut off"));
    CHECK(contains(refusal_of(std::string{packed}.replace(packed.size() - 5, 4, "oops")), "damaged"));
  }
  REQUIRE(scratch.run("iconv -t UTF-16 log | gzip > packed").status == 0);
  CHECK(dump(scratch.read("packed")) == dump(varied_log()));
}

TEST_CASE("a packet line that is cut anywhere is counted or reported") {
  for (const std::string& line : {dispatch_line(1), barrier_line(1, signal_a)}) {
    for (std::size_t size = line.find("SWq=") + 4; size < line.size(); ++size) {
      const ReplayResult result = replay_bytes(dispatch_line(1) + line.substr(0, size) + '\n' + dispatch_line(1));
      CAPTURE(size);
      CHECK(result.total().value + result.gap_count == 3);
      CHECK((result.gap_count == 0 ? result.verdict == Verdict::clean : result.reason.starts_with("line 2: ")));
    }
  }
  CHECK(replay_bytes(replaced(dispatch_line(1), "Dispatch", "Teleport")).gap_count == 1);
  CHECK(replay_bytes(replaced(dispatch_line(1), "grid=[256", "grid=[25Epoch 1\n6")).gap_count == 1);
}

TEST_CASE("a barrier-value packet whose queue is unknown is never clean") {
  const auto barrier_in = [](const std::string& queue) {
    return log_line(queue + ", BarrierValue Header = 0x1500 AmdFormat = 0x2 (type=0, barrier=1, acquire=2, release=2), "
                            "signal=0x0, value = 0x0 mask = 0x0 cond: EQ, completion_signal=0x0");
  };
  CHECK(replay_bytes(dispatch_line(1) + barrier_in("HWq=0x7a00")).verdict == Verdict::inconclusive);
  CHECK(replay_bytes(dispatch_line(1) + barrier_in(queue_words(2))).verdict == Verdict::clean);
}

TEST_CASE("packet lines without their prefixes are read") {
  const std::string line = dispatch_line(1).substr(dispatch_line(1).find("SWq="));
  const std::string text = dump("ShaderName : saxpy\n" + line + line);
  CHECK(contains(text, R"("id":0,"kernel":0)"));
  CHECK(contains(text, R"("id":1,"packet")"));
}

TEST_CASE("a fault dump is a snapshot, and a fault is never clean") {
  const std::string fault = "Kernel Name: saxpy\nVGPU=0x4b2a80 SWq=0x7a00, HWq=0x7b00, id=1\n"
                            "\tDispatch Header =0xd02 (type=2, barrier=1, acquire=2, release=1), setup=0\n"
                            "\tgrid=[1, 1, 1], workgroup=[1, 1, 1]\n\tprivate_seg_size=0, group_seg_size=0\n"
                            "\tkernel_obj=0x7ae4f8940680, kernarg_address=0x0x7ae4f5200100\n"
                            "\tcompletion_signal=0x0, correlation_id=0\n\trptr=1, wptr=3\n 104: an illegal access\n";
  for (const std::string& log : {fault, "[2] " + replaced(fault, "\n", "\n[2] "), wait_line(signal_a) + fault}) {
    const ReplayResult result = replay_bytes(log);
    CHECK(result.verdict == Verdict::inconclusive);
    CHECK(result.gap_count == 0);
    CHECK(result.total().value == 1);
    CHECK(contains(result.report(), "the queue stopped at queue 0 packet 1 (saxpy)"));
  }
  const std::string stuck = replaced(dispatch_line(1), "setup=3", "setup=0");
  const ReplayResult analysed =
      replay_bytes(dispatch_line(1) + "*** GPU HANG ANALYSIS - VGPU(0x4b2a80) Queue(0x7a00)\n***\n" +
                   stuck.substr(stuck.find("SWq=")) + queue_words(1) +
                   ", Metadata Packet [wptr=3]: header=[0x2, 0x2, 0x2, 0x2], event_id=0x0\n");
  CHECK(analysed.verdict == Verdict::inconclusive);
  CHECK(analysed.snapshots.size() == 1);
  CHECK(analysed.gap_count == 0);
  for (const std::string& report :
       {log_line("Memory Fault Error"), std::string{"Memory access fault by GPU node-2\n"}}) {
    CHECK(replay_bytes(dispatch_line(1) + report).faults.size() == 1);
    CHECK(replay_bytes(dispatch_line(1) + report).verdict == Verdict::inconclusive);
  }
}

TEST_CASE("processes and runs share no queues or signals") {
  const std::string first = barrier_line(1, signal_a, signal_b);
  const std::string second = barrier_line(1, signal_b, signal_a);
  CHECK(replay_bytes(first + second).verdict == Verdict::violation);
  for (const std::string& log :
       {first + replaced(second, "pid:50", "pid:51"), first + log_line("Initializing HSA stack.") + second}) {
    CHECK(replay_bytes(log).verdict == Verdict::clean);
    CHECK(replay_bytes(log).queues.size() == 2);
  }
}

TEST_CASE("a kernel's name goes to the next dispatch of its own thread") {
  const std::string text =
      dump(log_line("ShaderName : mine", 1) + log_line("Graph ShaderName : theirs, device id : 0", 2) +
           dispatch_line(1) + dispatch_line(1));
  CHECK(contains(text, R"("kernel":1,"name":"theirs")"));
  CHECK(contains(text, R"("id":0,"kernel":0)"));
  CHECK(contains(text, R"("id":1,"packet")"));
}

TEST_CASE("printed indices give ids, also when they wrap, skip, come out of turn or are slot numbers") {
  std::string log;
  for (const auto& [read, write] :
       {std::pair{4294967290U, 4294967295U}, {4294967290U, 1U}, {4294967290U, 0U}, {0U, 5U}}) {
    log += dispatch_line(1, {}, fmt::format(", rptr={}, wptr={}", read, write));
  }
  log += dispatch_line(2, {}, ", rptr=20000, wptr=20000") + dispatch_line(2, {}, ", rptr=20000, wptr=3617");
  for (const char* id : {"4294967295", "4294967297", "4294967296", "4294967301", "20001"}) {
    CHECK(contains(dump(log), fmt::format("\"id\":{},", id)));
  }
  CHECK(replay_bytes(log).queues.front().unseen.value == 3);
}

TEST_CASE("what is not a trace is refused with the cause") {
  CHECK(contains(refusal_of(""), "not a recording"));
  CHECK(contains(refusal_of("Dear diary,\n"), "not a recording"));
  CHECK(contains(refusal_of(log_line("hipInit")), "AMD_LOG_LEVEL=4"));
  CHECK(contains(refusal_of(dispatch_line(1) + std::string(limits::trace_line.value + 1, 'x')),
                 "line 2 is past the limit"));
}

} // namespace
} // namespace aqlsim::test

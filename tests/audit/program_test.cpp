// Unmodified programs, on real ROCr and HIP over the emulated driver.
#include "verdicts.hpp"

#include <doctest/doctest.h>
#include <scratch.hpp>

#include <algorithm>
#include <csignal>

using namespace aqlsim;
using namespace aqlsim::test;

namespace {

constexpr std::array builds{"gxx_o2", "clangxx_o0", "gxx_o0", "clangxx_o2"};

Audit audit_program(const std::string& program, std::vector<std::string> arguments, int status = 0) {
  arguments.insert(arguments.begin(), std::string{AQLSIM_PROGRAMS} + "/" + program);
  ProgramCapture ran = capture_program(arguments, {.emulator = EmulatorOptions{}});
  CHECK(ran.exit.code == status);
  return judged(std::move(ran.capture));
}

Audit audit_writer(const char* writer, const char* rounds = "2", const std::string& build = builds.front()) {
  return audit_program("hsa_writers_" + build, {writer, rounds});
}

/// Runs `expect(audit)` for each build of each writer.
template <class Expect> void in_every_build(std::initializer_list<const char*> writers, Expect expect) {
  for (const char* writer : writers) {
    for (const char* build : builds) {
      const Audit done = audit_writer(writer, "2", build);
      INFO(std::string{writer}, " in ", std::string{build}, "\n", done.report(true));
      expect(done);
    }
  }
}

void expect_finding(FindingKind kind, std::initializer_list<const char*> writers) {
  in_every_build(writers, [kind](const Audit& done) {
    const RunResult& on_hsa = done.rows.front().result;
    REQUIRE(on_hsa.finding);
    CHECK(name(on_hsa.finding->kind) == name(kind));
    REQUIRE(on_hsa.witness);
    CHECK(replay(*on_hsa.witness).verdict == Verdict::violation);
  });
}

bool has_instruction(const Audit& done, std::string_view action, std::string_view where) {
  return std::ranges::any_of(done.capture.paths, [&](const CapturedPath& path) {
    return std::ranges::any_of(path.listing, [&](const CapturedInstruction& line) {
      return contains(line.action, action) && contains(line.where, where);
    });
  });
}

} // namespace

TEST_CASE("right writers raise no alarm") {
  in_every_build({"plain", "fields", "invalid-copy", "libc-copy", "string", "nt", "nt-mfence", "nt-seq-cst-fence",
                  "nt-exchanged-header", "movdir64b", "batch", "batch-rung-in-turn", "fenced-direct-doorbell",
                  "direct-index", "kernargs", "kernargs-before-reservation"},
                 [](const Audit& done) { CHECK(outcomes(done) == right_but_exposed); });
  in_every_build({"ordered", "ordered-nt", "ordered-kernargs"},
                 [](const Audit& done) { CHECK(outcomes(done) == right_everywhere); });
}

TEST_CASE("a program that is slow, threaded or has signal handlers runs on and raises no alarm") {
  for (const char* writer : {"slow", "threads", "signals", "prefilled", "kernargs-from-file"}) {
    const Audit done = audit_writer(writer);
    INFO(std::string{writer}, "\n", done.report(true));
    CHECK(outcomes(done).starts_with("clean clean"));
  }
}

TEST_CASE("wrong writers get their findings") {
  expect_finding(FindingKind::torn_packet,
                 {"no-fence", "lfence", "release-fence", "early-fence", "late-fence", "header-with-body",
                  "header-with-body-in-libc", "header-with-body-in-string"});
  expect_finding(FindingKind::premature_publish, {"zeroed-slot"});
  expect_finding(FindingKind::lost_wakeup, {"batch-rung-with-first", "direct-doorbell", "exchanged-doorbell",
                                            "doorbell-before-header", "no-doorbell"});
  expect_finding(FindingKind::deadlock, {"no-header"});
  expect_finding(FindingKind::doorbell_past_write_index, {"doorbell-one-too-far"});
  expect_finding(FindingKind::stale_kernarg, {"unfenced-kernargs", "unfenced-early-kernargs",
                                              "movdir64b-passes-kernargs", "kernargs-after-doorbell"});
  expect_finding(FindingKind::slot_used_after_publish, {"slot-read-after-doorbell"});
}

TEST_CASE("a store to a slot that is still in use is found") {
  CHECK(outcomes(audit_writer("full-ring")).starts_with("slot-overwritten"));
}

TEST_CASE("a finding names the program, the function and the line") {
  for (const char* build : builds) {
    const Audit done = audit_writer("no-fence", "1", build);
    const std::string text = report(*done.rows.front().result.finding);
    INFO(text);
    CHECK(contains(text, "hsa_writers.cpp:"));
    CHECK(contains(text, std::string{"body_nt in hsa_writers_"} + build));
    CHECK(has_instruction(done, "sfence", "libhsa-runtime64"));
  }
  CHECK(has_instruction(audit_writer("libc-copy"), "store slot 0", "libc.so.6"));
}

TEST_CASE("a known path is no longer stepped, and a late departure from it is not missed") {
  const Audit steady = audit_writer("nt", "2000");
  CHECK(outcomes(steady) == right_but_exposed);
  CHECK(steady.capture.submissions.value == 2000);
  CHECK(steady.capture.stepped.value < 200);
  CHECK(steady.capture.paths.size() == 1);

  CHECK(outcomes(audit_writer("other-writer-once", "2000")).starts_with("torn-packet"));
  CHECK(outcomes(audit_writer("fence-dropped-late", "2000")).starts_with("torn-packet"));
  CHECK(outcomes(audit_writer("seq-cst-fence-dropped-late", "2000")).starts_with("torn-packet"));
  // By the time that the fence is missed, the instructions before it have run unseen.
  CHECK(outcomes(audit_writer("fence-dropped-once", "2000")).starts_with("inconclusive"));
}

TEST_CASE("a path whose kernargs have no fence stays stepped") {
  CHECK(outcomes(audit_writer("plain-kernargs", "150")) == right_but_exposed);
  CHECK(outcomes(audit_writer("kernargs-streamed-once", "150")).starts_with("stale-kernarg"));
}

TEST_CASE("a loaded kernel's symbol says where its kernargs end") {
  CHECK(outcomes(audit_writer("zeroed-pool", "4")).starts_with("clean clean"));
  CHECK(outcomes(audit_writer("hidden-kernarg-late")).starts_with("stale-kernarg"));
}

TEST_CASE("a clean audit says what it did not watch") {
  constexpr std::string_view written_earlier = "kernargs that a submission does not write";
  const Audit earlier = audit_writer("kernargs-written-once", "3");
  INFO(earlier.report(true));
  CHECK(outcomes(earlier) == right_but_exposed);
  CHECK(contains(earlier.report(), written_earlier));
  const std::string each_time = audit_writer("kernargs").report();
  CHECK_FALSE(contains(each_time, written_earlier));
  CHECK(contains(each_time, "no later submission reuses kernargs"));
  CHECK(contains(each_time, "no signal is changed or reused too early"));
}

TEST_CASE("what was not seen is inconclusive") {
  const auto reason = [](const Audit& done) {
    CHECK(done.rows.front().result.verdict == Verdict::inconclusive);
    return done.rows.front().result.reason;
  };
  CHECK(contains(reason(audit_writer("nothing")), "no packet was written"));
  CHECK(contains(reason(audit_writer("undecoded")), "could not be decoded: hsa_writers.cpp:"));
  CHECK(contains(reason(audit_writer("rung-by-another-thread")), "not stepped"));
  CHECK(contains(reason(audit_writer("shared-slot", "1")), "two threads wrote to one slot"));
  CHECK(contains(reason(audit_writer("skipped-id")), "an id was reserved"));
  CHECK(contains(reason(audit_writer("last-id-unused")), "an id was reserved"));
  CHECK(contains(reason(audit_writer("body-written-ahead")), "in another submission"));
  CHECK(contains(reason(audit_program("hsa_writers_gxx_o2", {"killed"}, SIGKILL)), "middle of a submission"));
}

TEST_CASE("HIP's launches, events, graphs and threads") {
  for (const char* mode : {"streams", "threads"}) {
    const Audit done = audit_program("hip_streams", {mode, "300"});
    INFO(done.report(true));
    CHECK(outcomes(done) == right_but_exposed);
    CHECK(done.capture.submissions.value > 600);
    CHECK(has_instruction(done, "kernargs", "libamdhip64"));
    CHECK(has_instruction(done, "kernel_dispatch", "libamdhip64"));
    CHECK(has_instruction(done, "barrier_and", "libamdhip64"));
  }
}

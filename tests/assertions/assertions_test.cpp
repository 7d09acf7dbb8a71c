#include "consumer/own_writer.hpp"

#include <aqlsim/core/shell.hpp>
#include <aqlsim/testing/assertion.hpp>
#include <aqlsim/testing/junit.hpp>

#include <doctest/doctest.h>
#include <scratch.hpp>

namespace aqlsim::test {

TEST_CASE("the ready assertions pass a sound writer, and fail a broken one with a witness that replays") {
  for (const std::string& filter :
       {shell_word(doctest_user_PATH) + " --test-case=", shell_word(gtest_user_PATH) + " --gtest_filter=OwnWriter."}) {
    CAPTURE(filter);
    const Scratch scratch;
    CHECK(scratch.run(filter + "fenced").status == 0);
    CHECK(scratch.files().empty());

    const Ran failed = scratch.run(filter + "unfenced");
    CHECK(failed.status == 1);
    CHECK(contains(failed.out, "torn-packet: "));
    CHECK(contains(failed.out, "own_writer.hpp:"));
    CHECK(scratch.files() == std::vector<std::string>{"aqlsim-witnesses"});
    const Ran replayed = scratch.run(split(split(failed.out, "replay it: ").at(1)).at(0));
    CHECK(replayed.status == 1);
    CHECK(contains(replayed.out, "torn-packet: "));

    const Ran unsaved = scratch.run("touch file; AQLSIM_WITNESS_DIR=file " + filter + "unfenced");
    CHECK(contains(unsaved.out, "torn-packet: "));
    CHECK(contains(unsaved.out, "the witness was not kept"));
  }
}

TEST_CASE("neither a sample nor a malformed scenario passes an assertion") {
  CHECK_FALSE(why_not_clean(own_writer(true)));
  const CheckOptions sample{.strategy = Strategy::random, .runs = RunCount{10}};
  CHECK(contains(why_not_clean(own_writer(true), sample).value_or(""), "inconclusive"));
  CHECK(contains(why_not_clean(Scenario{}).value_or(""), "has no threads"));
}

TEST_CASE("JUnit tells failures from errors, and users' text stays text") {
  JunitReport junit;
  junit.add("good", {.verdict = Verdict::clean});
  junit.add("<a href=\"x\">&\x1b\xff", {.verdict = Verdict::violation, .finding = Finding{.summary = "]]></failure>"}});
  junit.add("slow", {.verdict = Verdict::inconclusive, .reason = "the budget is spent"});
  junit.add("expected", {.verdict = Verdict::violation, .finding = Finding{}}, true, "");
  const std::string xml = junit.xml();
  CHECK(contains(xml, R"(tests="4" failures="1" errors="1")"));
  CHECK(contains(xml, R"(classname="&#60;a href=&#34;x&#34;&#62;&#38;\x1b\xff")"));
  CHECK(contains(xml, R"(<error type="inconclusive" message="the budget is spent">)"));
  CHECK(split(xml, "</failure>").size() == 2);
}

TEST_CASE("JUnit holds every finding of a row, and what a clean row assumes") {
  JunitReport junit;
  junit.add("twice", {.verdict = Verdict::violation,
                      .finding = Finding{FindingKind::torn_packet, "the first"},
                      .further_findings = {{Finding{FindingKind::lost_wakeup, "the second"}}}});
  junit.add("hopeful", {.verdict = Verdict::clean, .endless_loops = {"a.cpp:7"}, .assumptions = {"1 < 2"}});
  const std::string xml = junit.xml();
  CHECK(contains(xml, R"(tests="2" failures="1" errors="0")"));
  CHECK(contains(xml, "torn-packet: the first\n\nlost-wakeup: the second\n</failure>"));
  CHECK(contains(xml, "<system-out>  assuming that 1 &#60; 2\n  assuming that the loop at a.cpp:7 has no timeout\n"));
}

} // namespace aqlsim::test

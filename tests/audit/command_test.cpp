#include <doctest/doctest.h>
#include <nlohmann/json.hpp>
#include <scratch.hpp>

using namespace aqlsim::test;

namespace {

std::string audit_line(const std::string& flags, const std::string& arguments) {
  return "aqlsim audit --emulate " + flags + " -- '" AQLSIM_PROGRAMS "/hsa_writers_gxx_o2' " + arguments;
}

} // namespace

TEST_CASE("a clean audit leaves the program's output and exit status alone") {
  const Scratch scratch;
  const Ran ran = scratch.run(audit_line("--report report.json", "ordered 3 0"));
  CHECK(ran.status == 0);
  CHECK(ran.out == "3 submitted\n");
  CHECK(contains(ran.err, "3 submissions, 3 of them stepped, on 1 distinct path"));
  const auto report = nlohmann::json::parse(scratch.read("report.json"));
  CHECK(report["verdict"] == "clean");
  CHECK(report["results"].size() == 3);
  CHECK(report["results"][2]["processor"] == "amd-split");
  CHECK(report["results"][2]["finding"].is_null());
  CHECK(scratch.run(audit_line("", "ordered 3 7")).status == 7);
}

TEST_CASE("a violation comes with a witness that replays") {
  const Scratch scratch;
  const Ran ran = scratch.run(audit_line("--json --processor amd", "no-fence 3 0"));
  CHECK(ran.status == 1);
  CHECK(contains(ran.err, "3 submitted"));
  const auto report = nlohmann::json::parse(ran.out);
  REQUIRE(report["results"].size() == 1);
  CHECK(report["results"][0]["finding"]["kind"] == "torn-packet");
  CHECK(scratch.run("aqlsim replay '" + report["witness"].get<std::string>() + "'").status == 1);
  CHECK(contains(report["advice"].dump(), "add sfence"));
  CHECK(scratch.run(audit_line("--processor amd", "nt")).status == 0);
}

TEST_CASE("the children of a script are audited together") {
  const std::string program = "'" AQLSIM_PROGRAMS "/hsa_writers_gxx_o2'";
  const Ran ran =
      Scratch{}.run("aqlsim audit --emulate --json -- sh -c \"" + program + " ordered; " + program + " lfence\"");
  CHECK(ran.status == 1);
  CHECK(nlohmann::json::parse(ran.out)["submissions"] == 6);
}

TEST_CASE("audit says why it has no verdict") {
  const Scratch scratch;
  const Ran idle = scratch.run("aqlsim audit --emulate -- true");
  CHECK(idle.status == 3);
  CHECK(contains(idle.err, "nothing was submitted"));
  CHECK(scratch.run("aqlsim audit -- ./missing").status == 2);
  CHECK(scratch.run("aqlsim audit --report missing/report.json -- touch ran").status == 2);
  CHECK(scratch.files().empty());
}

TEST_CASE("under Valgrind, which cannot single-step, the program runs and the audit is inconclusive") {
  const Ran ran = Scratch{}.run("aqlsim audit --emulate -- valgrind -q --tool=none '" AQLSIM_PROGRAMS
                                "/hsa_writers_gxx_o2' ordered");
  CHECK(ran.status == 3);
  CHECK(contains(ran.err, "exited with status 0"));
  CHECK(contains(ran.err, "single-stepping does not work here"));
}

TEST_CASE("a user's unit test captures a call on ROCr's own queue") {
  const Ran ran = Scratch{}.run("'" AQLSIM_PROGRAMS "/submit_test_user'");
  INFO(ran.out, ran.err);
  CHECK(ran.status == 0);
  CHECK(contains(ran.out, "SUCCESS"));
}

#include <doctest/doctest.h>
#include <json_output.hpp>

namespace aqlsim::test {
namespace {

TEST_CASE("time compares the writers unless one is named, and takes a user's profile") {
  const Scratch scratch;
  const nlohmann::json all = json_output(scratch.run("aqlsim time --json --batch 4"));
  REQUIRE(all.at("timings").size() == 3);
  CHECK(all["timings"][1].at("name") == "nt");
  CHECK(all["timings"][1].at("packets") == 256);

  scratch.write("slow.profile", "base = mi300x\nlaunch = 1 ms\n");
  const nlohmann::json slow = json_output(scratch.run("aqlsim time --json --writer nt --profile slow.profile"));
  REQUIRE(slow.at("timings").size() == 1);
  CHECK(slow["timings"][0].at("packets_per_second").get<double>() == doctest::Approx(1000).epsilon(0.01));
}

TEST_CASE("time's exit status tells a finished run from a fault and from bad input") {
  const Scratch scratch;
  CHECK(scratch.run("aqlsim time bug-09-batch-doorbell-after").status == 0);
  const Ran lost = scratch.run("aqlsim time bug-09-batch-doorbell-before");
  CHECK(lost.status == 1);
  CHECK(contains(lost.out, "lost-wakeup"));
  const Ran bad = scratch.run("echo 'fetch = soon' > p; aqlsim time --profile p");
  CHECK(bad.status == 2);
  CHECK(contains(bad.err, "p:1: 'soon' is not a time"));
  CHECK(scratch.run("aqlsim time --profile /dev/zero").status == 2);
  CHECK(scratch.run("aqlsim time nt-ordered --batch 2").status == 2);
}

TEST_CASE("replay times a trace only when asked, and keeps its verdict") {
  const Scratch scratch;
  const std::string replay = "aqlsim replay --json '" AQLSIM_SOURCE_FOLDER "/traces/samples/deadlock.log'";
  const Ran plain = scratch.run(replay);
  const Ran timed = scratch.run(replay + " --time");
  CHECK(!json_output(plain).contains("time"));
  CHECK(timed.status == plain.status);
  const nlohmann::json timings = json_output(timed).at("time").at("timings");
  REQUIRE(timings.size() == 3);
  CHECK(timings[0].at("finished") == false);
}

// How well it predicts depends on what else the machine is doing, so that is a figure and not a test.
TEST_CASE("calibrate saves the profile that made its predictions" * doctest::skip()) {
  const Scratch scratch;
  const Ran ran = scratch.run("aqlsim calibrate --json --duration 0 --slots 16 --batch 4 -o here.profile");
  if (ran.status == 77) {
    MESSAGE("absent: ", ran.err);
    return;
  }
  const nlohmann::json result = json_output(ran);
  REQUIRE(result.at("tests").size() == 11);
  for (const nlohmann::json& test : result["tests"]) {
    CHECK(!(test.at("slots") == 16 && test.at("batch") == 4));
  }
  const nlohmann::json saved = json_output(scratch.run("aqlsim time --json --show-profile --profile here.profile"));
  CHECK(saved.at("costs") == result.at("profile").at("costs"));

  const nlohmann::json one_slot = json_output(scratch.run("aqlsim time --json --slots 1 --profile here.profile"));
  CHECK(one_slot["timings"][0].at("elapsed_ns").get<double>() / 256 ==
        doctest::Approx(result["tests"][0]["writers"][0].at("predicted_ns").get<double>()).epsilon(0.02));
  CHECK(scratch.run("aqlsim calibrate --slots 4 --batch 8").status == 2);
}

} // namespace
} // namespace aqlsim::test

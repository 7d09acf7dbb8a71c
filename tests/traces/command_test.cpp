#include "support.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

namespace aqlsim::test {
namespace {

using nlohmann::json;

std::string two_stream_log() {
  return log_line("ShaderName : pro\"duce\x1B") + dispatch_line(1, signal_a) + barrier_line(2, signal_a) +
         dispatch_line(2, signal_b) + replaced(wait_line(signal_b), "38724081026", "38724081027") +
         replaced(log_line("done"), "38724081026", "38724081090");
}

/// Each arrow as "track/slice -> track/slice". Checks that slices do not overlap, and that arrows end in slices.
std::set<std::string> arrows_in(const std::string& timeline) {
  const json events = json::parse(timeline).at("traceEvents");
  std::map<int, std::string> tracks;
  std::map<int, double> ends;
  std::set<std::string> arrows;
  std::string from;
  for (const json& event : events) {
    const int track = event.at("tid");
    if (event.at("name") == "thread_name") {
      tracks[track] = split(event.at("args").at("name").get<std::string>(), ",").front();
    } else if (event.at("ph") == "X") {
      CHECK(event.at("ts").get<double>() >= ends[track] - 1e-4);
      ends[track] = event.at("ts").get<double>() + event.at("dur").get<double>();
    } else if (event.at("ph") != "M") {
      const auto slice = std::find_if(events.begin(), events.end(), [&](const json& other) {
        return other.at("ph") == "X" && other.at("tid") == track && other.at("ts") < event.at("ts") &&
               other.at("ts").get<double>() + other.at("dur").get<double>() > event.at("ts").get<double>();
      });
      REQUIRE(slice != events.end());
      const std::string end = tracks.at(track) + "/" + slice->at("name").get<std::string>();
      if (event.at("ph") == "s") {
        from = end + " -> ";
      } else {
        arrows.insert(from + end);
      }
    }
  }
  return arrows;
}

TEST_CASE("replay prints a trace's verdict and counts, also from a pipe") {
  const Scratch scratch;
  scratch.write("app.log", two_stream_log());
  const Ran ran = scratch.run("gzip < app.log | aqlsim replay /dev/stdin --json");
  CHECK(ran.status == 0);
  const json result = json::parse(ran.out);
  CHECK(result.at("verdict") == "clean");
  CHECK(result.at("results").size() == 3);
  CHECK(result.at("packets") == json{{"kernel_dispatch", 2}, {"barrier_and", 1}, {"barrier_value", 0}});
  CHECK(contains(scratch.run("aqlsim replay app.log").out, "pro\"duce\\x1b"));
  CHECK(split(scratch.run("aqlsim dump app.log | grep -c submitted").out).front() == "3");
  CHECK(scratch.run("aqlsim replay absent.log").status == 2);
  CHECK(scratch.run("aqlsim replay .").status == 2);
  CHECK(scratch.run("head -c 300 app.log > cut.log; aqlsim replay cut.log").status == 3);
  CHECK(scratch.run("aqlsim dump cut.log").status == 3);
}

TEST_CASE("replay explains the sample's deadlock") {
  const Ran ran = Scratch{}.run("aqlsim replay " AQLSIM_SAMPLES "/deadlock.log --json");
  CHECK(ran.status == 1);
  const json result = json::parse(ran.out);
  CHECK(result.at("results").at(0).at("finding").at("kind") == "deadlock");
  CHECK(result.at("chains").at(0).at("waits").at(1).at("setter").at("kernel") == "produce");
}

TEST_CASE("replay searches with an assumed writer, and its witness replays and is drawn") {
  const Scratch scratch;
  scratch.write("app.log", two_stream_log());
  const Ran clean = scratch.run("aqlsim replay app.log --writer nt --processor hsa");
  CHECK(clean.status == 0);
  CHECK(contains(clean.out, "the writer is assumed"));
  CHECK(scratch.run("aqlsim replay app.log --writer nt --processor hsa --random 10").status == 3);
  const Ran torn =
      scratch.run("aqlsim replay app.log --writer nt --omit body-fence --processor amd --witness w.json --json");
  CHECK(torn.status == 1);
  CHECK(json::parse(torn.out).at("results").at(0).at("finding").at("kind") == "torn-packet");
  CHECK(scratch.run("aqlsim replay w.json --writer plain").status == 2);
  CHECK(scratch.run("aqlsim replay w.json --timeline w.json").status == 2);
  CHECK(scratch.run("aqlsim replay w.json --timeline drawn.json").status == 1);
  const std::set<std::string> arrows = arrows_in(scratch.read("drawn.json"));
  CHECK(std::ranges::any_of(
      arrows, [](const std::string& arrow) { return contains(arrow, "lands -> processor/reads packet 0"); }));
  // A gap may hide anything.
  CHECK(scratch.run("head -c 700 app.log > cut.log; aqlsim replay cut.log --writer nt --processor hsa").status == 3);
}

TEST_CASE("a trace's timeline has arrows from store to packet and from setter to waiter") {
  const Scratch scratch;
  scratch.write("app.log", replaced(two_stream_log(), "\"duce\x1B", "duce"));
  REQUIRE(scratch.run("aqlsim replay app.log --timeline drawn.json").status == 0);
  CHECK(arrows_in(scratch.read("drawn.json")) ==
        std::set<std::string>{"thread 0x7fcd43d616c1 of process 50/submit produce -> queue 0/produce",
                              "thread 0x7fcd43d616c1 of process 50/submit barrier_and -> queue 1/barrier_and",
                              "thread 0x7fcd43d616c1 of process 50/submit kernel_dispatch -> queue 1/kernel_dispatch",
                              "queue 0/produce -> queue 1/barrier_and",
                              "queue 1/kernel_dispatch -> thread 0x7fcd43d616c1 of process 50/wait"});
  scratch.write("profile.csv", "Queue_Id,Kernel_Name,Start_Timestamp,End_Timestamp\n1,a,1000,5000\n1,b,2000,3000\n");
  REQUIRE(scratch.run("aqlsim replay profile.csv --timeline drawn.json").status == 0);
  CHECK(arrows_in(scratch.read("drawn.json")).empty());
  CHECK(contains(scratch.read("drawn.json"), "queue 0, overlapping"));
  const std::string good = scratch.read("drawn.json");
  CHECK(scratch.run("echo nothing > bad.log; aqlsim replay bad.log --timeline drawn.json").status == 2);
  CHECK(scratch.read("drawn.json") == good);
}

TEST_CASE("replay submits a trace to the host backend") {
  const Scratch scratch;
  scratch.write("app.log", two_stream_log());
  const Ran ran = scratch.run("aqlsim replay app.log --backend host --runs 5 --json");
  CHECK(ran.status == 0);
  CHECK(json::parse(ran.out).at("backend").at("taken") == 15);
}

} // namespace
} // namespace aqlsim::test

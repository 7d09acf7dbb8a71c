#include "json_output.hpp"

#include <doctest/doctest.h>

#include <set>

namespace aqlsim::test {
namespace {

/// No search finishes it.
constexpr std::string_view endless_check =
    "aqlsim check --writer nt --producers 12 --packets 40 --slots 16 --processor hsa";

std::string endless(std::string_view before, std::string_view after) {
  return std::string{before}.append(endless_check).append(after);
}

} // namespace

TEST_CASE("check: the writers' verdicts") {
  const Scratch scratch;
  for (const std::string writer : {"plain", "nt", "movdir64b"}) {
    CAPTURE(writer);
    const Ran fetch_add = scratch.run("aqlsim check --json --producers 2 --writer " + writer);
    CHECK(fetch_add.status == 1);
    CHECK(json_output(fetch_add).at("verdict") == "violation");
    CHECK(findings_in(json_output(fetch_add)) == "hsa=clean amd=clean amd-split=torn-packet");

    const Ran ordered = scratch.run("aqlsim check --json --producers 2 --reserve ordered --writer " + writer);
    CHECK(ordered.status == 0);
    CHECK(json_output(ordered).at("verdict") == "clean");
    CHECK(findings_in(json_output(ordered)) == "hsa=clean amd=clean amd-split=clean");
  }
}

TEST_CASE("check: each omitted fence gives its finding, and its twin is clean") {
  const Scratch scratch;
  for (const auto& [flags, fence, finding] : {std::tuple{"--writer nt", "body-fence", "torn-packet"},
                                              {"--writer plain --ring wc", "body-fence", "torn-packet"},
                                              {"--writer movdir64b", "kernarg-fence", "stale-kernarg"},
                                              {"--writer movdir64b", "doorbell-fence", "lost-wakeup"}}) {
    const std::string command = std::string{"aqlsim check --json --processor hsa "} + flags;
    CAPTURE(command);
    const Ran broken = scratch.run(command + " --omit " + fence);
    CHECK(broken.status == 1);
    CHECK(findings_in(json_output(broken)) == std::string{"hsa="} + finding);
    CHECK(scratch.run(command + " --kernargs --packets 3 --batch 2 --slots 2").status == 0);
  }
}

TEST_CASE("check: the report fits a screen, and ends with a command that replays it") {
  const Scratch scratch;
  for (const char* where : {"", "--witness \"it's here.json\"", "--witness=-dash"}) {
    const Ran found = scratch.run(std::string{"aqlsim check --writer nt --omit body-fence "} + where);
    CHECK(found.status == 1);
    CHECK(found.err.empty());
    CHECK_FALSE(contains(found.out, "\x1b"));
    CHECK(split(found.out).size() <= 40);
    const Ran replayed = scratch.run(split(split(found.out).back(), "replay it: ").at(1) + " --json");
    CHECK(replayed.status == 1);
    CHECK(findings_in(json_output(replayed)) == "hsa=torn-packet");
  }
}

TEST_CASE("check: a clean run writes no file, and an unwritable witness never hides a finding") {
  const Scratch scratch;
  CHECK(scratch.run("aqlsim check nt-ordered --witness w.json").status == 0);
  CHECK(scratch.files().empty());
  const Ran unasked = scratch.run("AQLSIM_WITNESS_DIR=/dev/null/x aqlsim check nt-no-body-fence");
  CHECK(unasked.status == 1);
  CHECK(contains(unasked.err, "the witness was not kept"));
  const Ran asked = scratch.run("aqlsim check nt-no-body-fence --witness /dev/full");
  CHECK(asked.status == 2);
  CHECK(contains(asked.out, "torn-packet"));
  CHECK(contains(asked.err, "cannot write /dev/full"));
}

TEST_CASE("check --all and --list cover the same scenarios") {
  const Scratch scratch;
  const Ran all = scratch.run("aqlsim check --all --json --junit all.xml");
  CHECK(all.status == 0);
  const auto results = json_lines(all);
  const auto listed = json_lines(scratch.run("aqlsim check --list --json"));
  REQUIRE(results.size() == listed.size());
  for (std::size_t index = 0; index < listed.size(); ++index) {
    CHECK(results[index].at("scenario") == listed[index].at("scenario"));
    CHECK(results[index].at("results").size() == 3);
  }
  CHECK(contains(scratch.read("all.xml"),
                 "tests=\"" + std::to_string(3 * listed.size()) + R"(" failures="0" errors="0")"));
  CHECK(scratch.files() == std::vector<std::string>{"all.xml"});
  // A sample cannot show that a scenario is clean.
  CHECK(scratch.run("aqlsim check --all --random 1").status == 3);
}

TEST_CASE("check --all-findings lists each finding, with a witness that replays it") {
  const Scratch scratch;
  const std::string command =
      "aqlsim check --writer movdir64b --omit kernarg-fence --omit doorbell-fence --processor hsa --all-findings";
  const Ran found = scratch.run(command + " --json --witness first.json --junit all.xml");
  CHECK(found.status == 1);
  const auto row = json_output(found).at("results").at(0);
  CHECK(row.at("findings").at(0).at("kind") == row.at("finding").at("kind"));
  CHECK(row.at("findings").at(0).at("witness") == "first.json");
  const std::string text = scratch.run(command).out;
  std::set<std::string> kinds;
  for (const auto& listed : row.at("findings")) {
    const auto kind = listed.at("kind").get<std::string>();
    kinds.insert(kind);
    const Ran replayed = scratch.run("aqlsim replay --json " + listed.at("witness").get<std::string>());
    CHECK(findings_in(json_output(replayed)) == "hsa=" + kind);
    CHECK(contains(scratch.read("all.xml"), kind + ": "));
    CHECK(contains(text, listed.at("summary").get<std::string>()));
    CHECK(contains(text, "replay the " + kind + " on hsa: "));
  }
  CHECK(kinds.contains("stale-kernarg"));
  CHECK(kinds.contains("lost-wakeup"));
}

TEST_CASE("check: without --all-findings a row lists one finding, and only the first row's witness is kept") {
  const Scratch scratch;
  const auto result = json_output(scratch.run("aqlsim check --json --writer nt --omit body-fence --witness w.json"));
  for (const auto& row : result.at("results")) {
    REQUIRE(row.at("findings").size() == 1);
    const auto& listed = row.at("findings").at(0);
    CHECK(listed.at("summary") == row.at("finding").at("summary"));
    CHECK(listed.at("witness") == (row.at("processor") == "hsa" ? result.at("witness") : nlohmann::json{}));
    CHECK(row.at("assumptions").empty());
  }
  CHECK(scratch.files() == std::vector<std::string>{"w.json"});
  const Ran sampled = scratch.run("aqlsim check nt-ordered --all-findings --random 10");
  CHECK(sampled.status == 2);
  CHECK(contains(sampled.err, "exhaustive"));
}

TEST_CASE("what a clean verdict assumes is shown wherever the verdict is") {
  const Scratch scratch;
  const auto row = json_output(scratch.run("aqlsim check epoch-barrier --json")).at("results").at(0);
  REQUIRE_FALSE(row.at("assumptions").empty());
  for (const std::string command :
       {"check epoch-barrier", "check --all --processor hsa", "check epoch-barrier --junit a.xml >out; cat a.xml",
        "advise epoch-barrier --time-budget 1", "validate --all --runs 1", "validate --all --runs 1 --json"}) {
    CHECK_MESSAGE(contains(scratch.run("aqlsim " + command).out, row.at("assumptions").at(0).get<std::string>()),
                  command);
  }
}

TEST_CASE("check: a sample is never clean, and its witness depends on the seed alone") {
  const Scratch scratch;
  for (const std::string strategy : {"random", "pct"}) {
    const std::string command =
        "aqlsim check --writer nt --producers 3 --processor hsa --random 300 --strategy " + strategy;
    const Ran nothing = scratch.run(command + " --json");
    CHECK(nothing.status == 3);
    CHECK(findings_in(json_output(nothing)) == "hsa=inconclusive");
    CHECK(scratch.run(command + " --omit body-fence --seed 7 --jobs 1 --witness one").status == 1);
    CHECK(scratch.run(command + " --omit body-fence --seed 7 --jobs 3 --witness three").status == 1);
    CHECK(scratch.read("one") == scratch.read("three"));
  }
}

TEST_CASE("check: shards cover the sample, counted from 0 or from 1") {
  for (const std::string parts : {"0 1 2", "1 2 3"}) {
    int runs = 0;
    for (const auto& result : json_lines(
             Scratch{}.run("for i in " + parts +
                           "; do aqlsim check nt-ordered --processor hsa --random 100 --shard $i/3 --json; done"))) {
      runs += result.at("results").at(0).at("runs").get<int>();
    }
    CHECK(runs == 100);
  }
}

TEST_CASE("check: a spent budget or Ctrl-C gives a partial report") {
  const Scratch scratch;
  for (const std::string& command :
       {endless("", " --time-budget 50ms --json"), endless("", " --memory-budget 4M --json"),
        endless("timeout --preserve-status --foreground -s INT 1 ", " --json")}) {
    CAPTURE(command);
    const Ran stopped = scratch.run(command);
    CHECK(stopped.status == 3);
    CHECK(json_output(stopped).at("results").at(0).at("reason").is_string());
  }
}

TEST_CASE("check: only a terminal gets colour and a progress line") {
  const Scratch scratch;
  const auto on_terminal = [&scratch](const std::string& command) {
    return scratch.run("TERM=xterm NO_COLOR= script -qec '" + command + "' /dev/null").out;
  };
  CHECK(contains(on_terminal("aqlsim check nt-ordered"), "\x1b[1;32mclean"));
  CHECK_FALSE(contains(on_terminal("NO_COLOR=1 aqlsim check nt-ordered"), "\x1b[1;"));
  CHECK(contains(on_terminal(endless("", " --time-budget 1")), "Ctrl-C stops"));
}

TEST_CASE("replay: a witness that no longer fits says where it diverged") {
  const Scratch scratch;
  REQUIRE(scratch.run("aqlsim check nt-no-body-fence --witness w.json").status == 1);
  const Ran diverged =
      scratch.run(R"(sed 's/"store-nt"/"store"/' w.json > plain.json; aqlsim replay plain.json --json)");
  CHECK(diverged.status == 3);
  CHECK(contains(json_output(diverged).at("results").at(0).at("reason").get<std::string>(), "step"));
  const Ran cut = scratch.run("head -c 900 w.json > cut.json; aqlsim replay cut.json");
  CHECK(cut.status == 2);
  CHECK(contains(cut.err, "cut.json"));
  CHECK(contains(cut.err, "line"));
}

} // namespace aqlsim::test

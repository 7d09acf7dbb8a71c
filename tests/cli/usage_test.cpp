#include "json_output.hpp"

#include <aqlsim/core/files.hpp>
#include <aqlsim/core/shell.hpp>

#include <doctest/doctest.h>

namespace aqlsim::test {
namespace {

/// What bash offers after these words.
std::vector<std::string> completions(const std::string& words) {
  return split(Scratch{}
                   .run("source " + shell_word(AQLSIM_SOURCE_FOLDER "/packaging/completion.bash") + "; COMP_WORDS=(" +
                        words + R"(); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _aqlsim; printf '%s\n' "${COMPREPLY[@]}")")
                   .out);
}

} // namespace

TEST_CASE("bad usage gives status 2 and one line that names the cause") {
  const Scratch scratch;
  for (const auto& [words, cause] : {std::pair{"chek", "no command 'chek'"},
                                     {"check", "give one of"},
                                     {"check nope", "no scenario is named 'nope'"},
                                     {"check nt-ordered --writer nt", "only one"},
                                     {"check --writer fast", "plain, nt, movdir64b"},
                                     {"check --writer nt --producers 0", "producers"},
                                     {"check --writer nt --producers -1", "--producers"},
                                     {"check --writer nt --producers 65", "64"},
                                     {"check --writer nt --packets 99999999999999999999", "too large"},
                                     {"check --writer nt --slots 3", "power of two"},
                                     {"check --writer nt --batch 8", "batch"},
                                     {"check --writer nt --jobs 0", "jobs"},
                                     {"check --writer nt --shard 1/2", "needs --random"},
                                     {"check --writer nt --random 9 --shard 3/2", "no part 3 of 2"},
                                     {"check --writer nt --random 9 --strategy exhaustive", "only one"},
                                     {"check --writer nt --time-budget soon", "--time-budget"},
                                     {"check --writer nt --frobnicate", "--frobnicate"},
                                     {"check --all --witness w", "--all"},
                                     {"replay", "FILE"},
                                     {"replay absent", "absent"},
                                     {"litmus", "FILE"}}) {
    const Ran refused = scratch.run(std::string{"aqlsim --json "} + words);
    INFO(std::string{words}, ": ", refused.err);
    CHECK(refused.status == 2);
    CHECK(split(refused.err).size() == 1);
    CHECK(contains(refused.err, cause));
    CHECK(json_output(refused).at("error").is_string());
  }
}

TEST_CASE("a report that cannot be printed is not a success") {
  CHECK(Scratch{}.run("aqlsim check nt-ordered > /dev/full").status == 2);
}

TEST_CASE("litmus: a line for each file, and the worst status") {
  const Scratch scratch;
  scratch.write("mp", "X86_64 MP\n{}\nP0|P1;\nmovl $1,(x)|movl (y),%eax;\nmovl $1,(y)|;\nexists (1:rax=1 /\\ x=1)\n");
  scratch.write("bad", "X86_64 bad\n{}\nP0;\nclflush (x);\nexists (x=1)\n");
  const Ran answered = scratch.run("aqlsim litmus --json mp");
  CHECK(answered.status == 0);
  CHECK(json_output(answered).at("file") == "mp");
  CHECK(json_output(answered).at("verdict") == "Allowed");
  CHECK(json_output(answered).at("states") == nlohmann::json{"1:rax=0; [x]=1;", "1:rax=1; [x]=1;"});
  CHECK(scratch.run("aqlsim litmus mp").out ==
        "mp: Allowed; met by 1 of 2 final states\n    1:rax=0; [x]=1;\n  * 1:rax=1; [x]=1;\n");

  const Ran mixed = scratch.run("aqlsim litmus --json bad mp");
  CHECK(mixed.status == 2);
  CHECK(contains(mixed.err, "bad: line 4: 'clflush'"));
  CHECK(json_lines(mixed).at(0).at("verdict") == "inconclusive");
  CHECK(json_lines(mixed).at(1).at("verdict") == "Allowed");
}

TEST_CASE("bash completes commands, flags, their values and scenarios") {
  using Words = std::vector<std::string>;
  CHECK(completions("aqlsim lit") == Words{"litmus"});
  CHECK(completions("aqlsim check --wr") == Words{"--writer"});
  CHECK(completions("aqlsim check --all-") == Words{"--all-findings"});
  CHECK(completions("aqlsim check --writer ''") == Words{"plain", "nt", "movdir64b"});
  CHECK(completions("aqlsim check nt-no-body") == Words{"nt-no-body-fence"});
}

} // namespace aqlsim::test

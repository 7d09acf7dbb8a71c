#include <doctest/doctest.h>
#include <scratch.hpp>

namespace aqlsim::test {

TEST_CASE("advise names the missing fence, and the processor that no fence helps") {
  const Ran ran = Scratch{}.run("aqlsim advise --writer nt --omit body-fence");
  CHECK(ran.status == 1);
  CHECK(contains(ran.out, "checks clean on hsa and amd:\n  add sfence between the slot store-nt at writers.hpp:"));
  CHECK(contains(ran.out, "No fence helps on amd-split"));
}

TEST_CASE("advise lists the fences of a clean scenario") {
  const Ran ran = Scratch{}.run("aqlsim advise --writer nt --reserve ordered");
  CHECK(ran.status == 0);
  CHECK(contains(ran.out, "can go"));
  CHECK(contains(ran.out, "lost-wakeup on hsa without it"));
}

TEST_CASE("advise works fences out afresh, in JSON too") {
  const Ran ran = Scratch{}.run("aqlsim advise plain-ordered --no-fences --json");
  CHECK(ran.status == 1);
  CHECK(ran.out.starts_with(R"({"verdict":"violation")"));
  CHECK(contains(ran.out, R"("repair":{"changes":[{"change":"add","event":"sfence")"));
}

TEST_CASE("advise refuses bad usage") {
  const Scratch scratch;
  CHECK(scratch.run("aqlsim advise").status == 2);
  CHECK(scratch.run("aqlsim advise --all --no-fences").status == 2);
  CHECK(scratch.run("aqlsim advise no-such-scenario").status == 2);
  CHECK(scratch.run("aqlsim advise nt-body --profile no-such-profile").status == 2);
}

} // namespace aqlsim::test

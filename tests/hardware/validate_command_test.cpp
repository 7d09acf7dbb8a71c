#include "../cli/json_output.hpp"
#include "showing.hpp"

#include <aqlsim/core/writer_choice.hpp>
#include <aqlsim/traces/catalogue.hpp>

#include <doctest/doctest.h>

using namespace aqlsim;
using namespace aqlsim::test;

TEST_SUITE_BEGIN("validate" * doctest::skip(has_one_cpu()));

TEST_CASE("validate --all gives a line for each scenario, and says why one did not run") {
  const Ran ran = Scratch{}.run("aqlsim validate --all --runs 100 --json");
  CHECK_MESSAGE(ran.status == 0, ran.err);
  const auto lines = json_lines(ran);
  REQUIRE(lines.size() == catalogue().size());
  for (std::size_t index = 0; const CatalogueEntry& entry : catalogue()) {
    const auto& line = lines[index++];
    CHECK(line.at("model") == name(entry.expected_on(entry.processor).verdict()));
    CHECK(line.at("runs") == (line.at("not_run").is_null() ? 100 : 0));
    CHECK((line.at("model") == "violation" || line.at("observed") == 0));
  }
}

TEST_CASE("validate shows a bug beside the model's verdict, and never calls hardware clean") {
  const Scratch scratch;
  const Ran torn = scratch.run("aqlsim validate header-first --runs 5000");
  CHECK(torn.status == 0);
  CHECK(contains(torn.out, "model     torn-packet\n  hardware  observed "));
  CHECK(contains(torn.out, "as the processor read it"));
  const Ran sound = scratch.run("aqlsim validate --writer nt --producers 2 --runs 2000");
  CHECK(sound.status == 0);
  CHECK(contains(sound.out, "model     clean\n  hardware  not observed in 2,000\n"));
  CHECK(contains(scratch.run("aqlsim validate --writer plain --omit doorbell-fence --runs 10").out,
                 "not observed in 10 (needs write-combining memory)"));
}

TEST_CASE("validate takes a witness, with the witness's processor") {
  const Scratch scratch;
  REQUIRE(scratch.run("aqlsim check --writer nt --processor amd-split --witness w.json").status == 1);
  const auto result = json_output(scratch.run("aqlsim validate w.json --runs 5000 --json"));
  CHECK(result.at("model") == "violation");
  CHECK(result.at("processor") == "amd-split");
  CHECK(result.at("observed") > 0);
  CHECK(scratch.run("aqlsim validate w.json --processor hsa").status == 2);
}

TEST_CASE("validate tells bad usage from absent hardware") {
  const Scratch scratch;
  for (const std::string usage : {"", "no-such-scenario", "missing.json", "header-first --runs 0",
                                  "header-first --emulate", "header-first --processor hsa --processor amd"}) {
    CHECK_MESSAGE(scratch.run("aqlsim validate " + usage).status == 2, usage);
  }
  const Ran direct = scratch.run("aqlsim validate --writer movdir64b --runs 10");
  CHECK(direct.status == (cpu_has_movdir64b() ? 0 : 77));
  CHECK(contains(direct.err, "no MOVDIR64B") == !cpu_has_movdir64b());

  const Ran no_gpu = scratch.run("HIP_VISIBLE_DEVICES=-1 CUDA_VISIBLE_DEVICES=-1 aqlsim validate --all --backend hip");
  CHECK(no_gpu.status == 77);
  CHECK(split(no_gpu.err).size() == 1);
  CHECK(scratch.run("taskset -c " + std::to_string(sched_getcpu()) + " aqlsim validate header-first").status == 77);
}

TEST_CASE("a result on the emulated driver says so") {
  const Ran ran = Scratch{}.run("aqlsim validate nt-ordered --backend hip --emulate --runs 20");
  CHECK_MESSAGE(ran.status == 0, ran.err);
  CHECK(contains(ran.out, "not observed in 20 (emulated)"));
}

TEST_SUITE_END();

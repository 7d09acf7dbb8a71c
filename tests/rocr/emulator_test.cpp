#include "processes.hpp"

#include <aqlsim/core/shell.hpp>
#include <aqlsim/hw/emulator.hpp>

#include <doctest/doctest.h>
#include <scratch.hpp>

#include <csignal>

namespace aqlsim::test {
namespace {

Ran run_emulated(const std::string& program, const std::string& arguments, const Environment& environment) {
  std::string command = "ulimit -c 0; env";
  for (const auto& [variable, value] : environment) {
    command.append(" ").append(variable).append("=").append(shell_word(value));
  }
  return Scratch{}.run(command + " " + shell_word(program_named(program)) + " " + arguments + "; exit $?");
}

bool has_amd_gpu() { return std::filesystem::exists("/dev/kfd"); }

} // namespace

TEST_CASE("real HIP copies and launches on the emulated driver") {
  for (const char* arguments : {"copies", "threads 5000"}) {
    const Ran ran = run_emulated("hip_streams", arguments, emulator_environment());
    CAPTURE(ran.err);
    CHECK(ran.status == 0);
  }
}

TEST_CASE("an injected queue error reaches an unmodified program, and only once its packet is reached") {
  const auto with_error_after = [](std::uint64_t packets) {
    const EmulatedFault fault{EmulatedFaultKind::error, PacketCount{packets}};
    return run_emulated("hip_streams", "loop 100", emulator_environment({.fault = fault})).status;
  };
  CHECK(with_error_after(50) == 128 + SIGABRT);
  CHECK(with_error_after(500) == 0);
}

TEST_CASE("a setting of the emulated driver that makes no sense is refused") {
  for (const auto& [variable, value] : {std::pair{emulator_fault_variable, "stall"},
                                        {emulator_fault_variable, "stall:-1"},
                                        {emulator_gpu_variable, "gfx1"}}) {
    const Ran ran = run_emulated("hsa_client", "idle", emulator_environment({}, {{variable, value}}));
    CHECK(ran.status == 2);
    CHECK(contains(ran.err, variable));
  }
}

TEST_CASE("doctor names the runtimes, and lists a GPU as emulated when it is") {
  const Ran plain = Scratch{}.run("aqlsim doctor");
  CHECK(plain.status == 0);
  CHECK(contains(plain.out, "libhsa-runtime64.so.1."));
  CHECK(contains(plain.out, "rocr --emulate  aqlsim emulated GPU (gfx90a)"));
  CHECK(contains(plain.out, "unavailable: no AMD GPU") != has_amd_gpu());

  // ASan insists on being the first library.
  const Ran preloaded = Scratch{}.run("ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=" +
                                      shell_word(emulator_environment().at("LD_PRELOAD")) + " aqlsim doctor --json");
  CHECK(contains(preloaded.out, R"("gpus":[{"product":"aqlsim emulated GPU","architecture":"gfx90a")"));
}

TEST_CASE("doctor says why a ROCr that cannot be loaded is unavailable") {
  const Ran ran = Scratch{}.run("mkdir lib; echo > lib/libhsa-runtime64.so.1; ROCM_PATH=$PWD aqlsim doctor");
  CHECK(ran.status == 0);
  CHECK(contains(ran.out, "unavailable: ROCr cannot be loaded"));
}

TEST_CASE("without a GPU, what needs one exits with 77 and one line that points to --emulate") {
  if (has_amd_gpu()) {
    MESSAGE("SKIPPED: this machine has an AMD GPU");
    return;
  }
  for (const std::string& command :
       {"aqlsim record -o run.trace -- " + shell_word(program_named("hsa_client")) + " idle",
        std::string{"aqlsim validate nt-ordered --backend rocr"}}) {
    const Ran ran = Scratch{}.run(command);
    CHECK(ran.status == 77);
    CHECK(split(ran.err).size() == 1);
    CHECK(contains(ran.err, "--emulate"));
  }
}

} // namespace aqlsim::test

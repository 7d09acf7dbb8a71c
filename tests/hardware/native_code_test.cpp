#include <aqlsim/core/files.hpp>
#include <aqlsim/core/shell.hpp>

#include <doctest/doctest.h>
#include <scratch.hpp>

#include <algorithm>

using namespace aqlsim;
using namespace aqlsim::test;

namespace {

/// A function's stores, fences and calls in the order of its code. A plain store is "mov" and its width.
std::string effects_of(const std::string& function) {
  const Ran ran = Scratch{}.run("objdump -M intel --no-show-raw-insn --no-addresses --disassemble=" + function + " " +
                                shell_word(AQLSIM_NATIVE_WRITERS));
  REQUIRE(ran.status == 0);
  std::string effects;
  for (const std::string& line : split(ran.out)) {
    if (!line.starts_with('\t')) {
      continue;
    }
    const std::string mnemonic = line.substr(1, line.find(' ') - 1);
    const std::string destination = line.substr(0, line.find(','));
    const bool stores = contains(destination, "[") && !contains(destination, "[rsp") &&
                        (mnemonic.starts_with("mov") || mnemonic == "xchg");
    if (stores && mnemonic == "mov") {
      effects += contains(destination, "QWORD") ? " mov64" : contains(destination, "DWORD") ? " mov32" : " mov";
    } else if (stores || mnemonic == "movdir64b" || mnemonic == "lock" || mnemonic == "call" ||
               mnemonic.ends_with("fence")) {
      effects += " " + mnemonic;
    }
  }
  return effects;
}

} // namespace

TEST_CASE("the native writers are the intended stores and fences, with no call among them") {
  CHECK(effects_of("plain_writer") == " lock mov32 mov64 mov64 mov64 mov64 mov64 mov64 mov64 mov32 sfence mov64");
  CHECK(effects_of("nt_writer") == " lock movnti movnti movntdq movntdq movntdq sfence mov32 sfence mov64");
  CHECK(effects_of("direct_writer") == " lock movdir64b sfence mov64");
  CHECK(effects_of("direct_writer_with_kernargs") == " lock movnti sfence movdir64b sfence mov64");
  CHECK(effects_of("ordered_direct_writer") == " lock movdir64b sfence mov64 sfence mov64 mov64");
}

TEST_CASE("every load of the AMD fetch kernel is global and passes the caches") {
  std::size_t objects = 0;
  for (const auto& [architecture, uncached] : {std::pair{"gfx90a", " glc slc"}, std::pair{"gfx942", " sc0 sc1"}}) {
    const auto object = installed_data("kernels") / ("fetch-" + std::string{architecture} + ".hsaco");
    if (!std::filesystem::exists(object)) {
      MESSAGE("the compiler cannot build for ", std::string{architecture});
      continue;
    }
    ++objects;
    const Ran ran = Scratch{}.run(shell_word(AQLSIM_GPU_OBJDUMP) + " -d " + shell_word(object.string()));
    REQUIRE_MESSAGE(ran.status == 0, ran.err);
    const std::vector<std::string> lines = split(ran.out);
    const auto count = [&lines](std::string_view first, std::string_view second = "") {
      return std::ranges::count_if(lines, [=](auto& line) { return contains(line, first) && contains(line, second); });
    };
    CHECK(count("global_load") >= 8);
    CHECK(count("global_load") == count("global_load", uncached));
    CHECK(count("global_store") >= 8);
    CHECK(count("flat_") + count("scratch_") + count("buffer_load") == 0);
    // The kernel's one argument.
    CHECK(count("s_load") == 1);
  }
  CHECK(objects >= 1);
}

TEST_CASE("the fetch kernel does not build for an unknown GPU architecture") {
  const auto compile_for = [](const std::string& architecture) {
    const std::string source = shell_word(AQLSIM_SOURCE_FOLDER);
    return Scratch{}.run(shell_word(AQLSIM_GPU_CLANG) + " -x hip -std=c++20 --cuda-device-only -nogpulib -nogpuinc -E" +
                         " -o /dev/null --offload-arch=" + architecture + " -I" + source + "/core/include " + source +
                         "/hw/src/hip/gpu_bus.hpp");
  };
  CHECK(compile_for("gfx90a").status == 0);
  const Ran unknown = compile_for("gfx1030");
  CHECK(unknown.status != 0);
  CHECK(contains(unknown.err, "does not know how this GPU architecture bypasses its caches"));
}

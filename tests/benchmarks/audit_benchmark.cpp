// The whole run time of a HIP program under `aqlsim audit`, and alone, on the emulated driver.
//   audit_benchmark [PROGRAM]   PROGRAM is hip_streams, linked to any ROCm
#include <aqlsim/core/shell.hpp>
#include <aqlsim/hw/emulator.hpp>

#include <fmt/core.h>
#include <scratch.hpp>

#include <algorithm>
#include <chrono>

int main(int argc, char** argv) {
  using namespace aqlsim;
  const test::Scratch scratch;
  const auto seconds_of = [&scratch](const std::string& command) {
    const auto start = std::chrono::steady_clock::now();
    if (const test::Ran ran = scratch.run(command); ran.status != 0) {
      throw std::runtime_error(ran.err);
    }
    return std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();
  };
  std::string alone = "env";
  for (const auto& [variable, value] : emulator_environment()) {
    alone += " " + shell_word(variable + "=" + value);
  }
  for (const int launches : {20, 20'000, 200'000}) {
    const std::string job = fmt::format(" {} loop {}", shell_word(argc > 1 ? argv[1] : AQLSIM_HIP_STREAMS), launches);
    std::array<std::array<double, 3>, 7> pairs{};
    for (auto& [ratio, plain, audited] : pairs) {
      plain = seconds_of(alone + job);
      audited = seconds_of("aqlsim audit --emulate --processor hsa --processor amd --" + job);
      ratio = audited / plain;
    }
    std::ranges::sort(pairs);
    const auto [ratio, plain, audited] = pairs.at(pairs.size() / 2);
    fmt::print("{} launches: alone {:.2f} s, audited {:.2f} s; ratio {:.1f} ({:.1f} to {:.1f} in {} pairs)\n", launches,
               plain, audited, ratio, pairs.front()[0], pairs.back()[0], pairs.size());
  }
}

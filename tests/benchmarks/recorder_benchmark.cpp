// What `aqlsim record` adds to a loop of HIP launches on the emulated driver, where a launch costs less than on a GPU.
//   recorder_benchmark [PROGRAM]   PROGRAM is hip_streams, linked to any ROCm
#include <aqlsim/core/shell.hpp>
#include <aqlsim/hw/emulator.hpp>

#include <fmt/core.h>
#include <scratch.hpp>

#include <algorithm>

namespace {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

} // namespace

int main(int argc, char** argv) {
  using namespace aqlsim;
  constexpr int pairs = 31;
  constexpr int launches = 300'000;
  const std::string loop = fmt::format("{} loop {}", shell_word(argc > 1 ? argv[1] : AQLSIM_HIP_STREAMS), launches);
  std::string emulated;
  for (const auto& [variable, value] : emulator_environment()) {
    emulated += fmt::format("{}={} ", variable, shell_word(value));
  }

  const test::Scratch scratch;
  std::vector<double> alone;
  std::vector<double> recorded;
  std::vector<double> ratios;
  for (int pair = 0; pair < pairs; ++pair) {
    alone.push_back(std::stod(scratch.run(emulated + loop).out));
    recorded.push_back(std::stod(scratch.run("aqlsim record --emulate -o loop.trace -- " + loop).out));
    ratios.push_back(recorded.back() / alone.back());
  }
  fmt::print("ns a launch, median of {} pairs of {}: alone {:.0f}, recorded {:.0f}; ratio {:.3f} ({:.3f} to {:.3f})\n",
             pairs, launches, median(alone), median(recorded), median(ratios), std::ranges::min(ratios),
             std::ranges::max(ratios));
  fmt::print("bytes a launch in the recording: {:.1f}\n",
             static_cast<double>(std::filesystem::file_size(scratch / "loop.trace")) / launches);
}

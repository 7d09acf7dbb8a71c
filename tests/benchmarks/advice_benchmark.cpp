// What advice costs beside one check of the sound scenario, in CPU time.
#include <aqlsim/sim/advice.hpp>
#include <aqlsim/traces/catalogue.hpp>

#include <fmt/core.h>

#include <ctime>

namespace {

using namespace aqlsim;

template <class Job> double cpu_seconds_of(Job job) {
  const std::clock_t start = std::clock();
  job();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

void compare(std::string_view title, const Scenario& sound) {
  const double checking = cpu_seconds_of([&] { check(sound); });
  fmt::print("{:<36} check {:7.1f} ms", title, 1e3 * checking);
  for (const bool afresh : {false, true}) {
    Advice advice;
    const double advising = cpu_seconds_of([&] { advice = advise(afresh ? without_fences(sound) : sound); });
    fmt::print("   {} {:5.1f}x, {:3} checks{}", afresh ? "afresh" : "spare fences", advising / checking,
               advice.checks.value, advice.unfinished.empty() ? "" : " (unfinished)");
  }
  fmt::print("\n");
}

Scenario ordered_writers(WriterKind kind, std::uint32_t producers, std::uint64_t packets) {
  return make_scenario({.writer = {kind, Reservation::ordered},
                        .producers = ThreadCount{producers},
                        .packets = PacketCount{packets},
                        .kernargs = true});
}

} // namespace

int main() {
  compare("nt, 2 producers of 1 packet", ordered_writers(WriterKind::nt, 2, 1));
  compare("movdir64b, 3 producers of 2 packets", ordered_writers(WriterKind::movdir64b, 3, 2));
  compare("nt, 4 producers of 2 packets", ordered_writers(WriterKind::nt, 4, 2));
  compare("epoch-cached-acquire", catalogue_entry("epoch-cached-acquire").scenario());
}

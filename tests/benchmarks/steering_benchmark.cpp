// Observations per second of each bug of the catalogue on this CPU, steered and by blind repetition.
#include <aqlsim/hw/host_backend.hpp>
#include <aqlsim/hw/validation.hpp>
#include <aqlsim/sim/check.hpp>
#include <aqlsim/traces/catalogue.hpp>

#include <fmt/core.h>

#include <algorithm>

using namespace aqlsim;

/// Arguments name scenarios; without any it runs them all.
int main(int argc, char** argv) {
  const std::vector<std::string> wanted{argv + 1, argv + argc};
  HostBackend host;
  fmt::print("{}\n{:<32} {:>12} {:>12} {:>10}\n", host.hardware(), "per second", "steered", "blind", "ratio");
  for (const CatalogueEntry& entry : catalogue()) {
    const Scenario scenario = entry.scenario();
    RunOptions options{.processor = entry.processor, .runs = RunCount{UINT64_MAX}, .deadline = std::chrono::seconds{1}};
    if ((!wanted.empty() && std::ranges::count(wanted, entry.name) == 0) ||
        entry.expected_on(entry.processor).verdict() == Verdict::clean || host.refusal(scenario, options)) {
      continue;
    }
    const RunResult model = SimBackend{}.run(scenario, options);
    const auto rate = [&](bool blind) {
      options.blind = blind;
      const RunResult result = validate(scenario, model, host, options).hardware;
      return static_cast<double>(result.observed.value) / std::chrono::duration<double>{result.elapsed}.count();
    };
    const double steered = rate(false);
    const double blind = rate(true);
    fmt::print("{:<32} {:>12.0f} {:>12.0f} {:>10}\n", entry.name, steered, blind,
               blind > 0 ? fmt::format("{:.1f}", steered / blind) : "-");
  }
}

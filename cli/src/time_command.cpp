#include "scenario_options.hpp"
#include "timing_output.hpp"

#include <aqlsim/traces/catalogue.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim::cli {
namespace {

struct TimeArguments {
  // Enough packets for percentiles, and the smallest ring that an AMD GPU has.
  ScenarioOptions scenario{{.packets = PacketCount{256}, .slots = SlotCount{64}}};
  ProfileOption profile;
  bool show_profile = false;
};

Verdict outcome_of(const Timing& timing) {
  return timing.finding ? Verdict::violation : timing.finished() ? Verdict::clean : Verdict::inconclusive;
}

Json timed_json(const std::string& subject, std::span<const Timing> timings, const TimingOptions& options) {
  return Json::object({{"scenario", subject},
                       {"profile", options.profile.name},
                       {"processor", options.processor},
                       {"timings", json_of(timings)}});
}

/// A finding is no surprise here, since many of the scenarios are bugs.
Verdict time_catalogue(const TimingOptions& options, const Console& console) {
  Verdict worst = Verdict::clean;
  for (const CatalogueEntry& entry : catalogue()) {
    const Timing timing = time_scenario(entry.scenario(), options);
    const std::string ending = timing.finding ? std::string{name(timing.finding->kind)} : printable(timing.reason);
    console.print(fmt::format("{:>9}  {}{}{}\n", to_string(timing.elapsed), entry.name,
                              timing.finished() ? "" : ", which ended early: ", ending));
    console.print_json(timed_json(entry.name, {&timing, 1}, options));
    worst = timing.reason.empty() ? worst : Verdict::inconclusive;
  }
  return worst;
}

Verdict time_one(const ScenarioOptions& chosen, const TimingOptions& options, const Console& console) {
  const Workload workload = chosen.workload().value_or(chosen.defaults());
  std::vector<Timing> timings;
  std::string subject = chosen.name();
  if (subject.empty()) {
    subject = flags_of(workload);
    if (chosen.names_writer()) {
      timings.emplace_back(time_scenario(make_scenario(workload), options)).name = name(workload.writer.kind);
    } else {
      subject.replace(0, flags_of({.writer = {workload.writer.kind}}).size(), "each writer");
      timings = time_writers(workload, options);
    }
  } else {
    timings.push_back(time_scenario(catalogue_entry(subject).scenario(), options));
  }
  console.print(fmt::format("{}\n{}", subject, side_by_side(timings)));
  console.print_json(timed_json(subject, timings, options));
  return outcome_of(std::ranges::max(timings, {}, outcome_of));
}

ExitStatus run_time(const TimeArguments& arguments, const Console& console) {
  TimingOptions options{.profile = arguments.profile.load(), .cancel = &interrupt_flag()};
  if (arguments.show_profile) {
    console.print(options.profile.text());
    console.print_json(json_of(options.profile));
    return ExitStatus::clean;
  }
  const ScenarioOptions& chosen = arguments.scenario;
  if (chosen.all() || !chosen.name().empty()) {
    chosen.require_one();
  }
  console.print(heading_of(options.profile));
  Verdict worst = Verdict::clean;
  for (const Processor processor : chosen.processors().empty() ? std::vector{options.processor} : chosen.processors()) {
    options.processor = processor;
    console.print(fmt::format("\non {}:{}", name(processor), chosen.all() ? '\n' : ' '));
    worst = std::max(worst, chosen.all() ? time_catalogue(options, console) : time_one(chosen, options, console));
  }
  return exit_status(worst);
}

} // namespace

void add_time_command(CommandLine& line) {
  const auto arguments = std::make_shared<TimeArguments>();
  const Command command = line.add("time", "Estimate a scenario's latency and throughput, or compare the writers",
                                   [arguments](const Console& console) { return run_time(*arguments, console); });
  arguments->scenario.declare(command);
  arguments->profile.declare(command);
  command.flag("--show-profile", arguments->show_profile, "Print the profile's costs with their sources, as a file");
  command.examples("  aqlsim time --kernargs --batch 8             the three writers side by side\n"
                   "  aqlsim time --writer nt --producers 4 --profile mi355x");
}

} // namespace aqlsim::cli

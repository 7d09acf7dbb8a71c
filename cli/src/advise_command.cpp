#include "advice_json.hpp"
#include "results.hpp"
#include "scenario_options.hpp"
#include "search_options.hpp"
#include "timing_output.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/traces/catalogue.hpp>

namespace aqlsim::cli {
namespace {

struct AdviseArguments {
  ScenarioOptions scenario;
  SearchOptions search;
  ProfileOption profile;
  bool no_fences = false;
};

Advice advise_on(const std::string& subject, const Scenario& scenario, const AdviseArguments& arguments,
                 const Console& console) {
  const CheckOptions options = arguments.search.options(console, arguments.scenario.processors());
  const Profile profile = arguments.profile.load();
  Advice advice = advise(arguments.no_fences ? without_fences(scenario) : scenario, options, profile);
  console.print(text_of(subject, advice.checked, console) + '\n' + advice.report());
  if (advice.repair || advice.economy) {
    console.print('\n' + heading_of(profile));
  }
  console.print_json(
      json_of(advice.checked).set("scenario", subject).set("advice", json_of(advice)).set("profile", json_of(profile)));
  return advice;
}

Verdict unless_unfinished(Verdict verdict, const Advice& advice) {
  return advice.unfinished.empty() ? verdict : std::max(verdict, Verdict::inconclusive);
}

/// A result that differs from the expected one counts as a violation.
ExitStatus advise_on_catalogue(const AdviseArguments& arguments, const Console& console) {
  if (arguments.no_fences) {
    throw InputError("--no-fences changes the verdicts that --all expects, so it takes one scenario");
  }
  Verdict worst = Verdict::clean;
  for (const CatalogueEntry& entry : catalogue()) {
    if (interrupt_flag()) {
      return exit_status(std::max(worst, Verdict::inconclusive));
    }
    const Advice advice = advise_on(entry.name, entry.scenario(), arguments, console);
    console.print("\n");
    worst = unless_unfinished(worst, advice);
    for (const ProcessorResult& row : advice.checked.results) {
      if (row.verdict != Verdict::inconclusive && !entry.expected_on(row.processor).met_by(row.verdict, row.finding)) {
        worst = Verdict::violation;
      }
    }
  }
  return exit_status(worst);
}

ExitStatus run_advise(const AdviseArguments& arguments, const Console& console) {
  arguments.scenario.require_one();
  if (arguments.scenario.all()) {
    return advise_on_catalogue(arguments, console);
  }
  const std::optional<Workload> workload = arguments.scenario.workload();
  const Scenario scenario = workload ? make_scenario(*workload) : catalogue_entry(arguments.scenario.name()).scenario();
  const Advice advice = advise_on(workload ? flags_of(*workload) : scenario.name, scenario, arguments, console);
  return exit_status(unless_unfinished(advice.checked.verdict(), advice));
}

} // namespace

void add_advise_command(CommandLine& line) {
  const auto arguments = std::make_shared<AdviseArguments>();
  const Command command = line.add("advise", "Say which fences a scenario lacks, or which it can spare",
                                   [arguments](const Console& console) { return run_advise(*arguments, console); });
  arguments->scenario.declare(command);
  command.flag("--no-fences", arguments->no_fences, "Drop every fence first, and so work them out afresh");
  arguments->profile.declare(command);
  arguments->search.declare_budgets(command);
  command.examples("  aqlsim advise --writer nt --omit body-fence\n"
                   "  aqlsim advise --writer movdir64b --kernargs --reserve ordered --no-fences\n"
                   "  aqlsim advise epoch-needless-acquire");
}

} // namespace aqlsim::cli

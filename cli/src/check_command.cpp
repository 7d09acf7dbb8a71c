#include "results.hpp"
#include "scenario_options.hpp"
#include "search_options.hpp"

#include <aqlsim/core/files.hpp>
#include <aqlsim/testing/junit.hpp>
#include <aqlsim/traces/catalogue.hpp>
#include <aqlsim/traces/witness_file.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace aqlsim::cli {
namespace {

constexpr std::size_t finding_column = name(FindingKind::doorbell_past_write_index).size();

struct CheckArguments {
  ScenarioOptions scenario;
  SearchOptions search;
  bool list = false;
  std::optional<std::filesystem::path> witness;
  std::optional<std::filesystem::path> junit;
};

std::vector<std::string_view> expected_words(const Expectation& expectation) {
  std::vector<std::string_view> words;
  for (const FindingKind kind : expectation.findings) {
    words.push_back(name(kind));
  }
  return words.empty() ? std::vector{name(Verdict::clean)} : words;
}

Json expected_json(const CatalogueEntry& entry) {
  Json expected = Json::object();
  for (const Processor processor : all_processors) {
    expected.set(name(processor), expected_words(entry.expected_on(processor)));
  }
  return expected;
}

std::size_t widest_catalogue_name() {
  return std::ranges::max(catalogue(), {}, [](const CatalogueEntry& entry) { return entry.name.size(); }).name.size();
}

ExitStatus list_catalogue(const Console& console) {
  const std::size_t width = widest_catalogue_name();
  for (const CatalogueEntry& entry : catalogue()) {
    console.print(fmt::format("{:<{}}  {}\n", entry.name, width, entry.description));
    console.print_json(Json::object({{"scenario", entry.name},
                                     {"description", entry.description},
                                     {"expected", expected_json(entry)},
                                     {"link", entry.link.empty() ? Json() : Json(entry.link)}}));
  }
  return ExitStatus::clean;
}

void save_junit(const JunitReport& junit, const CheckArguments& arguments) {
  if (arguments.junit) {
    write_file(*arguments.junit, junit.xml());
  }
}

ExitStatus check_one(const CheckArguments& arguments, const CheckOptions& options, const Console& console) {
  const std::optional<Workload> workload = arguments.scenario.workload();
  const Scenario scenario = workload ? make_scenario(*workload) : catalogue_entry(arguments.scenario.name()).scenario();
  const std::string subject = workload ? flags_of(*workload) : scenario.name;
  const CheckResult result = check(scenario, options);
  console.print(text_of(subject, result, console));

  const ProcessorResult* violation = result.first_violation();
  std::optional<std::filesystem::path> witness;
  if (!arguments.witness) {
    witness = keep_witness_of(violation, console);
  } else if (violation != nullptr && violation->witness) {
    save_witness(*violation->witness, *arguments.witness);
    witness = arguments.witness;
  }
  const std::string ending = witness ? how_to_replay(*witness) : "";
  console.print(ending);

  JunitReport junit;
  for (const ProcessorResult& row : result.results) {
    junit.add(subject, row, &row == violation ? ending : "");
  }
  save_junit(junit, arguments);
  console.print_json(json_of(result).set("scenario", subject).set("witness", witness ? witness->string() : Json()));
  return exit_status(result.verdict());
}

/// Prints the entry's row of the table. A result that differs from the expected one counts as a violation.
Verdict check_entry(const CatalogueEntry& entry, const CheckOptions& options, JunitReport& junit,
                    const Console& console) {
  const CheckResult result = check(entry.scenario(), options);
  Verdict worst = Verdict::clean;
  std::string line = fmt::format("{:<{}}", entry.name, widest_catalogue_name());
  std::string remarks;
  for (const ProcessorResult& row : result.results) {
    const Expectation& expected = entry.expected_on(row.processor);
    const bool met = expected.met_by(row.verdict, row.finding);
    const Verdict judged = met                                    ? Verdict::clean
                           : row.verdict == Verdict::inconclusive ? row.verdict
                                                                  : Verdict::violation;
    worst = std::max(worst, judged);
    line +=
        "  " + console.paint(judged, fmt::format("{:<{}}", row.finding ? name(row.finding->kind) : name(row.verdict),
                                                 &row == &result.results.back() ? 0 : finding_column));
    std::string remark;
    if (!met) {
      remark = fmt::format("expected {}", fmt::join(expected_words(expected), " or "));
      remark += row.reason.empty() ? "" : "; " + printable(row.reason);
      const auto witness = keep_witness_of(&row, console);
      remark += witness ? how_to_replay(*witness) : "\n";
      remarks += fmt::format("  on {}, {}", name(row.processor), remark);
    }
    junit.add(entry.name, row, met, remark);
  }
  console.print(line + '\n' + remarks);
  console.print_json(json_of(result)
                         .set("scenario", entry.name)
                         .set("expected", expected_json(entry))
                         .set("as_expected", worst == Verdict::clean));
  return worst;
}

ExitStatus check_catalogue(const CheckArguments& arguments, const CheckOptions& options, const Console& console) {
  if (arguments.witness) {
    throw InputError("--witness takes one scenario's witness, so it does not go with --all");
  }
  std::string heading = fmt::format("{:<{}}", "scenario", widest_catalogue_name());
  for (const Processor processor : options.processors) {
    heading += fmt::format("  {:<{}}", name(processor), processor == options.processors.back() ? 0 : finding_column);
  }
  console.print(heading + '\n');

  JunitReport junit;
  Verdict worst = Verdict::clean;
  std::size_t as_expected = 0;
  for (const CatalogueEntry& entry : catalogue()) {
    if (interrupt_flag()) {
      console.note("interrupted");
      worst = std::max(worst, Verdict::inconclusive);
      break;
    }
    const Verdict judged = check_entry(entry, options, junit, console);
    worst = std::max(worst, judged);
    as_expected += judged == Verdict::clean ? 1 : 0;
  }
  const std::string total =
      fmt::format("{} of {} scenarios gave the expected verdicts", as_expected, catalogue().size());
  console.print(fmt::format("\n{}\n", console.paint(worst, total)));
  save_junit(junit, arguments);
  return exit_status(worst);
}

ExitStatus run_check(const CheckArguments& arguments, const Console& console) {
  if (arguments.list) {
    return list_catalogue(console);
  }
  arguments.scenario.require_one();
  const CheckOptions options = arguments.search.options(console, arguments.scenario.processors());
  return arguments.scenario.all() ? check_catalogue(arguments, options, console)
                                  : check_one(arguments, options, console);
}

} // namespace

void add_check_command(CommandLine& line) {
  const auto arguments = std::make_shared<CheckArguments>();
  const Command command = line.add("check", "Search a scenario for ordering bugs",
                                   [arguments](const Console& console) { return run_check(*arguments, console); });
  arguments->scenario.declare(command);
  command.flag("--list", arguments->list, "Name the scenarios of the catalogue");
  command.option("--witness", arguments->witness, "Where to save a finding's witness (default: in aqlsim-witnesses/)");
  command.option("--junit", arguments->junit, "Also write the results as JUnit XML");
  arguments->search.declare(command);
  command.examples("  aqlsim check --writer nt --omit body-fence\n"
                   "  aqlsim check --writer movdir64b --producers 3 --packets 2 --reserve ordered\n"
                   "  aqlsim check --writer nt --producers 8 --packets 8 --random 100000 --shard 1/4");
}

} // namespace aqlsim::cli

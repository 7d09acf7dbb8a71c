#include "results.hpp"
#include "scenario_options.hpp"
#include "search_options.hpp"

#include <aqlsim/core/assumptions.hpp>
#include <aqlsim/core/files.hpp>
#include <aqlsim/testing/junit.hpp>
#include <aqlsim/traces/catalogue.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace aqlsim::cli {
namespace {

constexpr std::size_t finding_column = name(FindingKind::doorbell_past_write_index).size();

struct CheckArguments {
  ScenarioOptions scenario;
  SearchOptions search;
  bool list = false;
  bool all_findings = false;
  std::optional<std::filesystem::path> witness;
  std::optional<std::filesystem::path> junit;
};

std::vector<std::string_view> kind_words(const std::vector<FindingKind>& kinds) {
  std::vector<std::string_view> words;
  for (const FindingKind kind : kinds) {
    words.push_back(name(kind));
  }
  return words.empty() ? std::vector{name(Verdict::clean)} : words;
}

Json expected_json(const CatalogueEntry& entry) {
  Json expected = Json::object();
  for (const Processor processor : all_processors) {
    expected.set(name(processor), kind_words(entry.expected_on(processor).findings));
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
                                     {"all_findings", entry.wants_all_findings()},
                                     {"link", entry.link.empty() ? Json() : Json(entry.link)}}));
  }
  return ExitStatus::clean;
}

void save_junit(const JunitReport& junit, const CheckArguments& arguments) {
  if (arguments.junit) {
    write_file(*arguments.junit, junit.xml());
  }
}

CheckOptions options_for(const CatalogueEntry& entry, CheckOptions options) {
  options.all_findings |= entry.wants_all_findings() && options.strategy == Strategy::exhaustive;
  return options;
}

ExitStatus check_one(const std::string& subject, const Scenario& scenario, const CheckArguments& arguments,
                     const CheckOptions& options, const Console& console) {
  const CheckResult result = check(scenario, options);
  console.print(text_of(subject, result, console));
  const KeptWitnesses witnesses = keep_witnesses(result.results, console, options.all_findings, arguments.witness);
  console.print(how_to_replay(witnesses));

  JunitReport junit;
  for (const ProcessorResult& row : result.results) {
    junit.add(subject, row, how_to_replay(witnesses, row.processor));
  }
  save_junit(junit, arguments);
  console.print_json(json_of(result, witnesses).set("scenario", subject).set("witness", first_file_json(witnesses)));
  return exit_status(result.verdict());
}

/// Clean if the row is as expected. One that differs is a violation, unless its search was cut short.
Verdict judge(const ProcessorResult& row, const Expectation& expected, const CheckOptions& options) {
  if (!expected.met_by(row.verdict, row.finding)) {
    return row.verdict == Verdict::inconclusive ? row.verdict : Verdict::violation;
  }
  if (expected.complete && (!options.all_findings || !row.reason.empty())) {
    return Verdict::inconclusive;
  }
  return expected.met_by_all(finding_kinds(row)) ? Verdict::clean : Verdict::violation;
}

/// Prints the entry's row of the table.
Verdict check_entry(const CatalogueEntry& entry, const CheckOptions& options, JunitReport& junit,
                    const Console& console) {
  const CheckResult result = check(entry.scenario(), options);
  Verdict worst = Verdict::clean;
  std::string line = fmt::format("{:<{}}", entry.name, widest_catalogue_name());
  std::string remarks;
  for (const ProcessorResult& row : result.results) {
    const Expectation& expected = entry.expected_on(row.processor);
    const Verdict judged = judge(row, expected, options);
    worst = std::max(worst, judged);
    line +=
        "  " + console.paint(judged, fmt::format("{:<{}}", row.finding ? name(row.finding->kind) : name(row.verdict),
                                                 &row == &result.results.back() ? 0 : finding_column));
    if (const auto kinds = kind_words(finding_kinds(row)); kinds.size() > 1) {
      remarks +=
          fmt::format("  on {}, also {}\n", name(row.processor), fmt::join(kinds.begin() + 1, kinds.end(), ", "));
    }
    std::string remark;
    if (judged != Verdict::clean) {
      remark =
          fmt::format("expected {}", fmt::join(kind_words(expected.findings), expected.complete ? " and " : " or "));
      remark += row.reason.empty() ? "" : "; " + printable(row.reason);
      const std::string replays = how_to_replay(keep_witnesses({&row, 1}, console, options.all_findings));
      remark += replays.empty() ? "\n" : replays;
      remarks += fmt::format("  on {}, {}", name(row.processor), remark);
    }
    junit.add(entry.name, row, judged == Verdict::clean, remark);
  }
  console.print(line + '\n' + remarks + assumption_lines(assumptions_of(result.results)));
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
    const Verdict judged = check_entry(entry, options_for(entry, options), junit, console);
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
  CheckOptions options = arguments.search.options(console, arguments.scenario.processors());
  options.all_findings = arguments.all_findings;
  if (options.all_findings && options.strategy != Strategy::exhaustive) {
    throw InputError("--all-findings needs an exhaustive search, since a sample stops at its first finding");
  }
  if (arguments.scenario.all()) {
    return check_catalogue(arguments, options, console);
  }
  if (const std::optional<Workload> workload = arguments.scenario.workload()) {
    return check_one(flags_of(*workload), make_scenario(*workload), arguments, options, console);
  }
  const CatalogueEntry& entry = catalogue_entry(arguments.scenario.name());
  return check_one(entry.name, entry.scenario(), arguments, options_for(entry, options), console);
}

} // namespace

void add_check_command(CommandLine& line) {
  const auto arguments = std::make_shared<CheckArguments>();
  const Command command = line.add("check", "Search a scenario for ordering bugs",
                                   [arguments](const Console& console) { return run_check(*arguments, console); });
  arguments->scenario.declare(command);
  command.flag("--list", arguments->list, "Name the scenarios of the catalogue");
  command.flag("--all-findings", arguments->all_findings, "Go on after a finding, and list every distinct one");
  command.option("--witness", arguments->witness, "Where to save a finding's witness (default: in aqlsim-witnesses/)");
  command.option("--junit", arguments->junit, "Also write the results as JUnit XML");
  arguments->search.declare(command);
  command.examples("  aqlsim check --writer nt --omit body-fence\n"
                   "  aqlsim check --writer movdir64b --producers 3 --packets 2 --reserve ordered\n"
                   "  aqlsim check --writer nt --producers 8 --packets 8 --random 100000 --shard 1/4");
}

} // namespace aqlsim::cli

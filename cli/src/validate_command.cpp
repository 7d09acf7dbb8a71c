#include "scenario_options.hpp"

#include <aqlsim/core/assumptions.hpp>
#include <aqlsim/hw/backends.hpp>
#include <aqlsim/hw/validation.hpp>
#include <aqlsim/sim/check.hpp>
#include <aqlsim/traces/catalogue.hpp>
#include <aqlsim/traces/witness_file.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace aqlsim::cli {
namespace {

using namespace std::chrono_literals;

/// The table is quick, so a bug that it misses at first gets this many times as long.
constexpr unsigned longer_look = 5;

struct ValidateArguments {
  ScenarioOptions scenario;
  BackendKind backend = BackendKind::host;
  BackendOptions backend_options;
  RunOptions run;
  std::optional<RunCount> runs;
  std::optional<std::chrono::milliseconds> deadline;
  std::chrono::milliseconds model_budget = 10s;
};

struct ValidatedRow {
  std::string subject;
  Processor processor{};
  Validation validation;
  bool needs_write_combining = false;
};

std::string in_thousands(RunCount count) { return fmt::format("{}", fmt::group_digits(count.value)); }

std::string model_cell(const RunResult& model) {
  return std::string{model.finding ? name(model.finding->kind) : name(model.verdict)};
}

std::string hardware_cell(const ValidatedRow& row) {
  const auto& [model, hardware, refusal] = row.validation;
  if (refusal) {
    return "not run: " + printable(*refusal);
  }
  if (hardware.runs.value == 0 && !hardware.finding) {
    return "no run finished in time";
  }
  std::string cell =
      hardware.finding ? fmt::format("observed {} of {}", in_thousands(hardware.observed), in_thousands(hardware.runs))
                       : "not observed in " + in_thousands(hardware.runs);
  if (hardware.finding && !(model.finding && model.finding->kind == hardware.finding->kind)) {
    cell += fmt::format(", first as {}", name(hardware.finding->kind));
  }
  cell += row.needs_write_combining ? " (needs write-combining memory)" : "";
  return cell + (hardware.emulated ? " (emulated)" : "");
}

Json validation_json(const ValidatedRow& row, const Backend& backend) {
  const auto& [model, hardware, refusal] = row.validation;
  return Json::object({{"model", model.verdict},
                       {"observed", hardware.observed},
                       {"runs", hardware.runs},
                       {"scenario", row.subject},
                       {"processor", row.processor},
                       {"backend", backend.name()},
                       {"hardware", backend.hardware()},
                       {"emulated", hardware.emulated},
                       {"not_run", refusal},
                       {"packets", hardware.packets},
                       {"seconds", std::chrono::duration<double>{hardware.elapsed}.count()},
                       {"model_finding", model.finding},
                       {"model_assumptions", model.assumptions},
                       {"hardware_finding", hardware.finding},
                       {"needs_write_combining", row.needs_write_combining},
                       {"contradicts_model", row.validation.contradicts_model()}});
}

class Validator {
public:
  Validator(const ValidateArguments& arguments, const Console& console)
      : arguments_(arguments), console_(console), options_(arguments.run) {
    const bool all = arguments.scenario.all();
    options_.runs = arguments.runs.value_or(all ? RunCount{20'000} : RunCount{1'000'000});
    options_.deadline = arguments.deadline.value_or(arguments.runs ? 24h : all ? 200ms : 3s);
    options_.cancel = &interrupt_flag();
    if (options_.runs.value == 0) {
      throw InputError("--runs must be at least 1");
    }
    if (arguments.scenario.processors().size() > 1) {
      throw InputError("validate uses one processor on both sides, so give --processor once");
    }
  }

  ExitStatus validate_one() {
    const ValidatedRow row = row_asked_for();
    if (row.validation.refusal) {
      throw Unavailable(
          fmt::format("the {} backend cannot run {}: {}", backend().name(), row.subject, *row.validation.refusal));
    }
    const RunResult& model = row.validation.model;
    console_.print(fmt::format("{}, on the {} processor\n\n  model     {}{}\n{}  hardware  {}\n            {}\n",
                               printable(row.subject), name(row.processor),
                               console_.paint(model.verdict, model_cell(model)),
                               model.verdict == Verdict::inconclusive ? ": " + printable(model.reason) : "",
                               assumption_lines(model.assumptions), hardware_cell(row), where()));
    if (const std::optional<Finding>& finding = row.validation.hardware.finding) {
      console_.print("\nThe first run that showed it:\n\n" + report(*finding));
    } else if (model.verdict == Verdict::violation) {
      console_.print("\nNot observed is not safe: other hardware may show it. 'aqlsim check' explains the bug.\n");
    }
    return conclude(row);
  }

  ExitStatus validate_catalogue() {
    std::size_t width = 0;
    for (const CatalogueEntry& entry : catalogue()) {
      width = std::max(width, entry.name.size());
    }
    const auto line = [width](std::string_view scenario, std::string_view processor, std::string_view model,
                              std::string_view hardware) {
      return fmt::format("{:<{}}  {:<9}  {}  {}\n", scenario, width, processor, model, hardware);
    };
    const auto padded = [](std::string_view model) {
      return fmt::format("{:<{}}", model, name(FindingKind::doorbell_past_write_index).size());
    };
    console_.print(where() + "\n\n" + line("scenario", "processor", padded("model"), "hardware"));
    std::vector<ValidatedRow> rows;
    bool contradicted = false;
    bool settled = true;
    for (const CatalogueEntry& entry : catalogue()) {
      const ValidatedRow& row = rows.emplace_back(row_of(entry.name, entry.scenario(), entry.processor));
      const RunResult& model = row.validation.model;
      console_.print(line(entry.name, name(row.processor), console_.paint(model.verdict, padded(model_cell(model))),
                          hardware_cell(row)) +
                     assumption_lines(model.assumptions));
      const ExitStatus status = conclude(row);
      const bool expected = entry.expected_on(row.processor).met_by(model.verdict, model.finding);
      contradicted = contradicted || status == ExitStatus::violation;
      settled = settled && expected && status != ExitStatus::inconclusive;
      if (interrupt_flag()) {
        break;
      }
      if (!expected) {
        console_.note(fmt::format("the model did not give the verdict expected of {}", entry.name));
      }
    }
    if (std::ranges::all_of(rows, [](const ValidatedRow& row) { return row.validation.refusal.has_value(); })) {
      throw Unavailable(fmt::format("no scenario could run: {}", *rows.front().validation.refusal));
    }
    print_totals(rows);
    return contradicted ? ExitStatus::violation : settled ? ExitStatus::clean : ExitStatus::inconclusive;
  }

private:
  /// Made late, so that bad input is refused before absent hardware is.
  Backend& backend() {
    if (!backend_) {
      backend_ = make_backend(arguments_.backend, arguments_.backend_options);
    }
    return *backend_;
  }

  std::string where() { return fmt::format("{} backend: {}", backend().name(), printable(backend().hardware())); }

  [[nodiscard]] Processor chosen_processor(Processor otherwise) const {
    const std::vector<Processor> given = arguments_.scenario.processors();
    return given.empty() ? otherwise : given.front();
  }

  ValidatedRow row_asked_for() {
    if (const std::optional<Workload> workload = arguments_.scenario.workload()) {
      return row_of(flags_of(*workload), make_scenario(*workload), Processor::hsa);
    }
    const std::string& word = arguments_.scenario.name();
    std::error_code unreadable;
    if (find_in_catalogue(word) == nullptr &&
        (word.find_first_of("/.") != std::string::npos || std::filesystem::exists(word, unreadable))) {
      return row_of(word, load_witness(word));
    }
    const CatalogueEntry& entry = catalogue_entry(word);
    return row_of(entry.name, entry.scenario(), entry.processor);
  }

  ValidatedRow row_of(const std::string& subject, const Witness& witness) {
    if (chosen_processor(witness.processor) != witness.processor) {
      throw InputError(
          fmt::format("{} is a run of the {} processor, and of no other", subject, name(witness.processor)));
    }
    const ProcessorResult replayed = replay(witness);
    const RunResult model{replayed.verdict, replayed.finding, witness, replayed.reason};
    return {subject, witness.processor, validate_witness(model, backend(), options_)};
  }

  ValidatedRow row_of(const std::string& subject, const Scenario& scenario, Processor usual) {
    console_.progress(subject);
    RunOptions options = options_;
    options.processor = chosen_processor(usual);
    const RunOptions search{
        .processor = options.processor, .deadline = arguments_.model_budget, .cancel = options.cancel};
    Backend& hardware = backend();
    ValidatedRow row{subject, options.processor,
                     validate(scenario, SimBackend{}.run(scenario, search), hardware, options)};
    if (row.validation.model.finding && !row.validation.hardware.finding && !row.validation.refusal) {
      const std::optional<Scenario> ordinary = without_write_combining(scenario);
      row.needs_write_combining = ordinary && SimBackend{}.run(*ordinary, search).verdict == Verdict::clean;
      if (!row.needs_write_combining && arguments_.scenario.all() && !arguments_.runs && !arguments_.deadline) {
        options.runs.value *= longer_look;
        options.deadline *= longer_look;
        row.validation = validate(scenario, std::move(row.validation.model), hardware, options);
      }
    }
    return row;
  }

  ExitStatus conclude(const ValidatedRow& row) {
    const auto& [model, hardware, refusal] = row.validation;
    console_.print_json(validation_json(row, backend()));
    if (row.validation.contradicts_model()) {
      console_.note(fmt::format("HARDWARE SHOWED WHAT THE MODEL FORBIDS in {}: {}", row.subject,
                                hardware.finding ? hardware.finding->summary : hardware.reason));
      return ExitStatus::violation;
    }
    if (interrupt_flag()) {
      console_.note("interrupted");
    }
    const bool open = model.verdict == Verdict::inconclusive || (!refusal && hardware.runs.value == 0);
    return open || interrupt_flag() ? ExitStatus::inconclusive : ExitStatus::clean;
  }

  void print_totals(const std::vector<ValidatedRow>& rows) const {
    const auto count = [&rows](Verdict model, bool observed) {
      return std::ranges::count_if(rows, [=](const ValidatedRow& row) {
        const Validation& each = row.validation;
        return !each.refusal && each.model.verdict == model && each.hardware.finding.has_value() == observed;
      });
    };
    const auto confirmed = count(Verdict::violation, true);
    const auto forbidden = count(Verdict::clean, true);
    const bool emulated = std::ranges::any_of(rows, [](const auto& row) { return row.validation.hardware.emulated; });
    const std::string on_clean = fmt::format("{} of the {} clean scenarios that ran showed anything.", forbidden,
                                             forbidden + count(Verdict::clean, false));
    console_.print(fmt::format("\n{} of the {} bugs that ran were observed. Not observed is not safe.\n{}\n{}",
                               confirmed, confirmed + count(Verdict::violation, false),
                               console_.paint(forbidden == 0 ? Verdict::clean : Verdict::violation, on_clean),
                               emulated ? "The GPU was emulated, so none of this is confirmed on hardware.\n" : ""));
  }

  const ValidateArguments& arguments_;
  const Console& console_;
  RunOptions options_;
  std::unique_ptr<Backend> backend_;
};

} // namespace

void add_validate_command(CommandLine& line) {
  const auto arguments = std::make_shared<ValidateArguments>();
  const Command command = line.add(
      "validate", "Run a scenario on hardware, beside the model's verdict", [arguments](const Console& console) {
        arguments->scenario.require_one();
        Validator validator{*arguments, console};
        return arguments->scenario.all() ? validator.validate_catalogue() : validator.validate_one();
      });
  arguments->scenario.declare(command, "A scenario that 'check --list' names, or a witness file");
  command.option("--backend", arguments->backend, "What takes the packets (default host: a thread on this CPU)");
  command.flag("--emulate", arguments->backend_options.emulate,
               "Run HIP or ROCr on the emulated driver, without a GPU");
  command.option("--runs", arguments->runs, "Repeat each scenario this often, however long that takes");
  command.option("--deadline", arguments->deadline, "Hardware time for each scenario (default 3, or 0.2 with --all)");
  command.option("--time-budget", arguments->model_budget, "The model's time for each scenario (default 10)");
  command.option("--seed", arguments->run.seed, "For the steering's choices (default 1)");
  command.flag("--blind", arguments->run.blind, "Only repeat, without steering");
  command.flag("--allow-malformed", arguments->run.allow_malformed,
               "Run a scenario that may hand a real GPU a malformed packet");
  command.examples("  aqlsim validate --all\n"
                   "  aqlsim validate header-first --runs 1000000\n"
                   "  aqlsim validate --writer movdir64b --omit kernarg-fence --backend hip");
}

} // namespace aqlsim::cli

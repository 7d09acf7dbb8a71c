#include "advice_json.hpp"
#include "results.hpp"

#include <aqlsim/core/files.hpp>
#include <aqlsim/hw/audit.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim::cli {
namespace {

constexpr std::chrono::seconds advice_budget{10};

struct AuditArguments {
  std::vector<Processor> processors;
  bool emulate = false;
  bool paths = false;
  std::optional<std::filesystem::path> report;
  std::vector<std::string> program;
};

Json json_of_row(const RunResult& result, Processor processor) {
  return Json::object({{"processor", processor},
                       {"verdict", result.verdict},
                       {"finding", result.finding},
                       {"assumptions", result.assumptions},
                       {"reason", result.reason.empty() ? Json() : Json(result.reason)}});
}

Json json_of_path(const Audit& audit, std::size_t position) {
  const CapturedPath& path = audit.capture.paths.at(position);
  Json listing = Json::array();
  for (const CapturedInstruction& line : path.listing) {
    listing.push(Json::object({{"action", line.action}, {"where", line.where}}));
  }
  Json rows = Json::array();
  for (const AuditRow& row : audit.rows) {
    rows.push(json_of_row(row.path_results.at(position), row.processor));
  }
  return Json::object({{"submissions", path.submissions}, {"instructions", listing}, {"results", rows}});
}

Json json_of_audit(const Audit& audit) {
  Json rows = Json::array();
  for (const AuditRow& row : audit.rows) {
    rows.push(json_of_row(row.result, row.processor).set("path", row.path));
  }
  Json paths = Json::array();
  for (std::size_t position = 0; position < audit.capture.paths.size(); ++position) {
    paths.push(json_of_path(audit, position));
  }
  return Json::object({{"verdict", audit.verdict()},
                       {"results", rows},
                       {"submissions", audit.capture.submissions},
                       {"stepped", audit.capture.stepped},
                       {"problems", audit.capture.problems},
                       {"paths", paths}});
}

ExitStatus run_audit(const AuditArguments& arguments, const Console& console) {
  // A file that cannot be written is better refused before the program runs than after.
  std::optional<AtomicFile> report_file;
  if (arguments.report) {
    report_file.emplace(*arguments.report);
  }
  auto [capture, exit] = capture_program(
      arguments.program, {.emulator = arguments.emulate ? std::optional{EmulatorOptions{}} : std::nullopt,
                          .output_to_stderr = console.json(),
                          .cancel = &interrupt_flag()});
  AuditOptions options;
  if (!arguments.processors.empty()) {
    std::erase_if(options.processors,
                  [&](Processor each) { return std::ranges::count(arguments.processors, each) == 0; });
  }
  SimBackend checker;
  const Audit done = audit(std::move(capture), checker, options);

  std::string text = fmt::format(
      "audit of {}: {}\n  it {}{}\n{}", printable(arguments.program.front()), name(done.verdict()), describe(exit),
      arguments.emulate ? " on the emulated driver, which runs no kernel code" : "", done.report(arguments.paths));
  Json json = json_of_audit(done)
                  .set("emulated", arguments.emulate)
                  .set(exit.by_signal ? "program_signal" : "program_status", exit.code);
  if (const AuditRow* row = done.first_violation()) {
    const Advice advice = advise(done.capture.paths.at(*row->path).certain(),
                                 {.processors = options.processors, .time_budget = advice_budget});
    text += '\n' + advice.report();
    json.set("advice", json_of(advice));
    const ProcessorResult found{.finding = row->result.finding, .witness = row->result.witness};
    const KeptWitnesses witnesses = keep_witnesses({&found, 1}, console);
    text += how_to_replay(witnesses);
    json.set("witness", first_file_json(witnesses));
  }
  // Standard output is the program's.
  std::fputs(console.json() ? "" : text.c_str(), stderr);
  console.print_json(json);
  if (report_file) {
    report_file->write(json.text() + '\n');
    report_file->commit();
  }
  return done.clean() ? static_cast<ExitStatus>(exit.code) : exit_status(done.verdict());
}

} // namespace

void add_audit_command(CommandLine& line) {
  const auto arguments = std::make_shared<AuditArguments>();
  const Command command =
      line.add("audit", "Check the stores and fences that an unmodified HIP or HSA program executes",
               [arguments](const Console& console) { return run_audit(*arguments, console); });
  command.option("--processor", arguments->processors, "A packet processor to check against; all three by default");
  command.flag("--emulate", arguments->emulate,
               "Run it on the emulated driver, which needs no GPU and runs no kernels");
  command.flag("--paths", arguments->paths, "List the instructions of every path, not only of the worst");
  command.option("--report", arguments->report, "Write the result there as JSON");
  command.program(arguments->program, "The program and its arguments");
  command.examples("aqlsim audit --emulate --processor amd -- ./job --size 64\n"
                   "The report goes to standard error. After a clean audit the exit status is the program's own.");
}

} // namespace aqlsim::cli

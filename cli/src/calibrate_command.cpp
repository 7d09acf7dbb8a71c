#include "timing_output.hpp"

#include <aqlsim/core/files.hpp>
#include <aqlsim/hw/backends.hpp>
#include <aqlsim/sim/calibration.hpp>

#include <fmt/core.h>

namespace aqlsim::cli {
namespace {

struct CalibrateArguments {
  BackendKind backend = BackendKind::host;
  BackendOptions backend_options;
  CalibrationOptions options;
  std::optional<std::filesystem::path> output;
};

Json calibration_json(const Calibration& calibration) {
  Json tests = Json::array();
  for (const CalibrationTest& test : calibration.tests) {
    Json writers = Json::array();
    for (const Prediction& prediction : test.writers) {
      writers.push(Json::object({{"writer", prediction.writer},
                                 {"measured_ns", prediction.measured.count()},
                                 {"predicted_ns", prediction.predicted.count()},
                                 {"error", prediction.error()}}));
    }
    tests.push(Json::object(
        {{"slots", test.slots}, {"batch", test.batch}, {"median_error", test.median_error()}, {"writers", writers}}));
  }
  return Json::object(
      {{"profile", json_of(calibration.profile)}, {"median_error", calibration.median_error()}, {"tests", tests}});
}

ExitStatus run_calibrate(CalibrateArguments& arguments, const Console& console) {
  // Opened first, so that a bad path costs no measuring.
  std::optional<AtomicFile> file;
  if (arguments.output) {
    file.emplace(*arguments.output);
  }
  arguments.options.cancel = &interrupt_flag();
  const Calibration calibration = calibrate(*make_backend(arguments.backend, arguments.backend_options),
                                            *make_backend(BackendKind::host), arguments.options);
  console.print(fmt::format("{}\n{}", calibration.profile.text(), calibration.report()));
  if (file) {
    file->write(calibration.profile.text());
    file->commit();
    console.print(fmt::format("\nuse it with: aqlsim time --profile {}\n", shell_word(arguments.output->string())));
  }
  console.print_json(calibration_json(calibration));
  return ExitStatus::clean;
}

} // namespace

void add_calibrate_command(CommandLine& line) {
  const auto arguments = std::make_shared<CalibrateArguments>();
  const Command command = line.add("calibrate", "Measure a timing profile on this machine, and test its predictions",
                                   [arguments](const Console& console) { return run_calibrate(*arguments, console); });
  command.option("-o,--output", arguments->output, "Where to save the profile");
  command.option("--backend", arguments->backend, "What takes the packets (default host: a thread on this CPU)");
  command.flag("--emulate", arguments->backend_options.emulate,
               "Run HIP or ROCr on the emulated driver, without a GPU");
  command.option("--slots", arguments->options.slots, "The ring size to fit the profile to (default 64)");
  command.option("--batch", arguments->options.batch, "The batch size to fit the profile to (default 8)");
  command.option("--duration", arguments->options.duration, "How long to measure (default 3)");
  command.examples("  aqlsim calibrate -o here.profile && aqlsim time --profile here.profile --batch 16");
}

} // namespace aqlsim::cli

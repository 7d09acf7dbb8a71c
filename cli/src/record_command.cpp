#include "command.hpp"

#include <aqlsim/core/files.hpp>
#include <aqlsim/core/shell.hpp>
#include <aqlsim/hw/recorder.hpp>
#include <aqlsim/traces/recording.hpp>

#include <fmt/core.h>

#include <csignal>

namespace aqlsim::cli {
namespace {

struct RecordArguments {
  std::filesystem::path output;
  bool emulate = false;
  std::vector<std::string> program;
};

/// Unlike `interrupt_flag`, no second signal ends the command, which would lose the recording of a hung program.
const std::atomic<bool>& end_of_recording_flag() {
  static std::atomic<bool> flag;
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // One that is ignored, as under nohup, stays so for the program too.
    if (std::signal(number, [](int) { flag = true; }) == SIG_IGN) {
      std::signal(number, SIG_IGN);
    }
  }
  return flag;
}

ExitStatus run_record(const RecordArguments& arguments, const Console& console) {
  const RecordOptions options{.emulator = arguments.emulate ? std::optional{EmulatorOptions{}} : std::nullopt,
                              .output_to_stderr = console.json(),
                              .cancel = &end_of_recording_flag()};
  AtomicFile file{arguments.output};
  trace::RecordingWriter writer{[&file](std::string_view bytes) { file.write(bytes); }};
  const RecordSummary summary = record_program(arguments.program, writer, options);
  writer.finish();
  file.commit();

  // Standard output is the program's.
  console.note(fmt::format("{} {}{}", arguments.program.front(), describe(summary.exit),
                           arguments.emulate ? " on the emulated driver, which runs no kernel code" : ""));
  for (const std::string& gap : summary.gaps) {
    console.note("the recording is incomplete: " + gap);
  }
  console.note(fmt::format("recorded packets: {}, copies: {}, queues: {}, processes: {}; next: aqlsim replay {}",
                           summary.packets.value, summary.copies, summary.queues, summary.processes,
                           shell_word(arguments.output.string())));
  console.print_json(Json::object({{"file", arguments.output.string()},
                                   {"packets", summary.packets},
                                   {"copies", summary.copies},
                                   {"queues", summary.queues},
                                   {"processes", summary.processes},
                                   {"gaps", summary.gaps},
                                   {"emulated", arguments.emulate},
                                   {summary.exit.by_signal ? "program_signal" : "program_status", summary.exit.code}}));
  return summary.gaps.empty() ? ExitStatus::clean : ExitStatus::inconclusive;
}

} // namespace

void add_record_command(CommandLine& line) {
  const auto arguments = std::make_shared<RecordArguments>();
  const Command command = line.add("record", "Record what an unmodified HIP or HSA program submits",
                                   [arguments](const Console& console) { return run_record(*arguments, console); });
  command.option("-o,--output", arguments->output, "The recording to write").required();
  command.flag("--emulate", arguments->emulate,
               "Run it on the emulated driver, which needs no GPU and runs no kernels");
  command.program(arguments->program, "The program and its arguments");
  command.examples("  aqlsim record -o job.trace -- ./job --size 64      if it hangs, press Ctrl-C\n"
                   "  aqlsim replay job.trace");
}

} // namespace aqlsim::cli

#include "process/executable.hpp"
#include "record/collector.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/core/files.hpp>

#include <fmt/core.h>

#include <unistd.h>

namespace aqlsim {
namespace {

Environment recording_environment(const RecordOptions& options) {
  Environment environment = options.environment;
  prepend_library(environment, "HSA_TOOLS_LIB", installed_helper("libaqlsim_recorder.so"));
  // With a rocprofiler-sdk tool present, ROCr would otherwise skip HSA_TOOLS_LIB in silence.
  environment["HSA_TOOLS_ROCPROFILER_V1_TOOLS"] = "1";
  // The recorder has to see each doorbell.
  environment["DEBUG_CLR_DIRECT_DOORBELL"] = "0";
  return options.emulator ? emulator_environment(*options.emulator, std::move(environment)) : environment;
}

[[noreturn]] void explain_empty_recording(const std::string& program, const RecordSummary& summary, bool emulated) {
  const std::string start = fmt::format("nothing was recorded: {} {}", program, describe(summary.exit));
  if (!summary.gaps.empty()) {
    throw InputError(fmt::format("{}, and {}", start, summary.gaps.front()));
  }
  if (summary.processes > 0) {
    throw InputError(fmt::format("{} after starting ROCr, but before submitting any packet or copy", start));
  }
  if (!emulated && access("/dev/kfd", R_OK | W_OK) != 0) {
    throw Unavailable(fmt::format("{}, and no AMD GPU is usable (/dev/kfd: {}); --emulate runs it without one", start,
                                  std::strerror(errno)));
  }
  throw InputError(fmt::format("{} without loading the recorder: it does not use HIP or ROCr, failed before it started "
                               "them, or cleared HSA_TOOLS_LIB",
                               start));
}

} // namespace

RecordSummary record_program(const std::vector<std::string>& program, trace::Sink& sink, const RecordOptions& options) {
  const Executable executable{program};
  Environment environment = recording_environment(options);
  Recording recording{sink};
  sink.accept({{}, trace::Started{trace::Source::recorder}});
  const auto launch = [&](const std::string& socket) {
    environment[channel::collector_variable] = socket;
    if (options.output_to_stderr) {
      dup2(STDERR_FILENO, STDOUT_FILENO);
    }
    executable.replace_this_process(environment);
  };
  collect_recording(recording, launch, options.cancel);
  executable.require_started();
  if (recording.summary.packets.value == 0 && recording.summary.copies == 0) {
    explain_empty_recording(program.front(), recording.summary, options.emulator.has_value());
  }
  return recording.summary;
}

} // namespace aqlsim

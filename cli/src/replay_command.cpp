#include "results.hpp"
#include "trace_replay.hpp"

#include <aqlsim/sim/account.hpp>
#include <aqlsim/traces/timeline.hpp>
#include <aqlsim/traces/witness_file.hpp>

namespace aqlsim::cli {
namespace {

struct ReplayArguments {
  std::filesystem::path file;
  TraceReplay trace;
};

ExitStatus run_replay(const ReplayArguments& arguments, const Console& console) {
  const auto& timeline = arguments.trace.timeline();
  if (std::error_code ignored; timeline && std::filesystem::equivalent(*timeline, arguments.file, ignored)) {
    throw InputError("--timeline would overwrite the file that is replayed");
  }
  if (!is_witness_file(arguments.file)) {
    return arguments.trace.run(arguments.file, console);
  }
  arguments.trace.require_unused();
  const Witness witness = load_witness(arguments.file);
  if (timeline) {
    trace::TimelineFile file{*timeline};
    trace::draw_witness(file.timeline(), account_of(witness), replay(witness).finding);
    file.commit();
  }
  return replay_witness(witness, console);
}

} // namespace

void add_replay_command(CommandLine& line) {
  const auto arguments = std::make_shared<ReplayArguments>();
  const Command command = line.add("replay", "Run a witness or a trace through the model",
                                   [arguments](const Console& console) { return run_replay(*arguments, console); });
  command.option("FILE", arguments->file, "A witness, a recording, a HIP log or a rocprof trace").required();
  arguments->trace.declare(command);
}

} // namespace aqlsim::cli

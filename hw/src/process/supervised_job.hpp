// The child's side of `supervise`, and what it says to the parent.
#pragma once

#include "process/wire.hpp"
#include "process/worker.hpp"

#include <aqlsim/hw/supervisor.hpp>

namespace aqlsim {

/// The first value of each message. The comments say what follows.
enum class JobMessage : std::uint64_t {
  rings,       // RingStates
  report,      // RunResult
  finished,    // RunResult
  failed,      // Finding
  unavailable, // std::string, as are the next two
  bad_input,
  exception,
};

struct RingState {
  PacketId read_index;
  PacketId write_index;
  /// The slot at the read index.
  std::array<std::uint64_t, 8> next{};
};

/// Of fixed size, so that a signal handler can fill it.
struct RingStates {
  std::size_t count = 0;
  std::array<RingState, limits::queues> rings;
};

template <class Wire> void wire_fields(Wire& wire, Cause& cause) { wire(cause.actor, cause.action, cause.where); }
template <class Wire> void wire_fields(Wire& wire, Finding& finding) {
  wire(finding.kind, finding.summary, finding.packet, finding.causes, finding.rule);
}
template <class Wire> void wire_fields(Wire& wire, RunResult& result) {
  wire(result.verdict, result.finding, result.reason, result.observed, result.runs, result.packets, result.elapsed,
       result.emulated);
}

[[noreturn]] void run_supervised_job(ParentLine parent, const RunOptions& options,
                                     const std::function<RunResult(DeviceRun&)>& job);

} // namespace aqlsim

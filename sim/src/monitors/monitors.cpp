#include "monitors/monitors.hpp"

// Declares the function that a monitor's file defines, and calls it.
#define AQLSIM_MONITOR(attach)                                                                                         \
  void attach(Machine&);                                                                                               \
  attach(machine)

namespace aqlsim::sim {

/// Where two object to the same step, the first is reported.
static void attach_monitors(Machine& machine) {
  AQLSIM_MONITOR(monitor_failures);
  AQLSIM_MONITOR(monitor_slots);
  AQLSIM_MONITOR(monitor_kernargs);
  AQLSIM_MONITOR(monitor_signals);
  AQLSIM_MONITOR(monitor_doorbells);
  AQLSIM_MONITOR(monitor_stale_reads);
  AQLSIM_MONITOR(monitor_progress);
  AQLSIM_MONITOR(monitor_ids);
}

MonitoredMachine::MonitoredMachine(const ThreadBodies& of, const MachineOptions& options) : Machine(of, options) {
  attach_monitors(*this);
}

} // namespace aqlsim::sim

#undef AQLSIM_MONITOR

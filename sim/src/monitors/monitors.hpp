// Only monitors raise faults. Each is one file in this folder, and one line in monitors.cpp.
#pragma once

#include "agents/machine.hpp"

namespace aqlsim::sim {

class MonitoredMachine : public Machine {
public:
  MonitoredMachine(const ThreadBodies& of, const MachineOptions& options);
};

} // namespace aqlsim::sim

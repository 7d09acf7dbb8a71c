#pragma once

#include <aqlsim/hw/emulator.hpp>

#include <string>

namespace aqlsim::emulator {

struct Settings {
  Architecture gpu = Architecture::gfx90a;
  std::optional<EmulatedFault> fault;
};

/// Read from the environment once. A value that makes no sense ends the process, with a message and status 2.
const Settings& settings();

/// For what the emulated driver cannot do: going on would give the program wrong results.
[[noreturn]] void give_up(const std::string& reason);

} // namespace aqlsim::emulator

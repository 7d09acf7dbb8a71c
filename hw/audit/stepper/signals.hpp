// The stepper's signal handlers, and the program's, which keep working behind them.
#pragma once

#include <csignal>

namespace aqlsim::stepper {

/// Takes SIGSEGV, SIGTRAP and SIGILL, until as many calls to `give_signals_back`. Call both under Exclusive.
void take_signals();
void give_signals_back();

/// Whether a known run of instructions traps once for each. The signals must have been taken.
bool stepping_works();

/// All but the three that are ours.
const sigset_t& asynchronous_signals();
/// Returns the mask from before.
sigset_t block_asynchronous_signals();
void restore_signals(const sigset_t& mask);

} // namespace aqlsim::stepper

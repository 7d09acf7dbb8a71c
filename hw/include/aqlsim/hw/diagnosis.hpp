// What this machine can run, and why not the rest.
#pragma once

#include <aqlsim/core/writer_choice.hpp>
#include <aqlsim/hw/rocr.hpp>

namespace aqlsim {

struct Availability {
  std::string name;
  bool available = false;
  /// What it is, or why it is unavailable.
  std::string detail;
};

struct Diagnosis {
  std::string cpu;
  std::size_t usable_cpus = 0;
  bool has_movdir64b = false;
  WriterChoice writer;
  /// ROCr and HIP. The name of each one's library ends in its version.
  std::vector<Availability> runtimes;
  std::vector<RocrGpu> gpus;
  /// Each hardware backend, then those that can run on the emulated driver.
  std::vector<Availability> backends;
};

/// Starts each runtime in a child process, so a broken one is reported like an absent one.
Diagnosis diagnose();

} // namespace aqlsim

// Records what an unmodified HIP or HSA program submits, through ROCr's tool interface.
#pragma once

#include <aqlsim/core/trace.hpp>
#include <aqlsim/hw/child_exit.hpp>
#include <aqlsim/hw/emulator.hpp>

#include <atomic>
#include <vector>

namespace aqlsim {

struct RecordOptions {
  /// Set it to run the program on the emulated driver.
  std::optional<EmulatorOptions> emulator;
  Environment environment;
  /// Sends the program's standard output to standard error.
  bool output_to_stderr = false;
  /// Once it is set, the program and each recorded process get SIGTERM, and SIGKILL two seconds later.
  const std::atomic<bool>* cancel = nullptr;
};

struct RecordSummary {
  ChildExit exit;
  /// Those that started ROCr.
  std::uint32_t processes = 0;
  std::uint32_t queues = 0;
  PacketCount packets;
  std::uint64_t copies = 0;
  /// Each different reason why something could not be recorded.
  std::vector<std::string> gaps;
};

/// Runs `program`, and gives `sink` the records of all its processes until the last has ended. A record is safe in
/// this process's memory before the GPU can see its packet, so nothing submitted is lost however the program ends.
/// If nothing was recorded it throws, with the likely cause: Unavailable if that is the lack of a GPU, else InputError.
RecordSummary record_program(const std::vector<std::string>& program, trace::Sink& sink,
                             const RecordOptions& options = {});

} // namespace aqlsim

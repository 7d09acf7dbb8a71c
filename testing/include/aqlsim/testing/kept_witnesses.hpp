// Saves the witnesses of a check, and says how to replay them.
#pragma once

#include <aqlsim/sim/results.hpp>

#include <filesystem>

namespace aqlsim {

struct KeptWitness {
  /// In the rows that were given to `keep_witnesses`.
  const Witness* witness = nullptr;
  std::filesystem::path file;
};

struct KeepOptions {
  std::filesystem::path folder;
  /// Of every finding of every row. Otherwise only the first finding's is kept.
  bool all_findings = false;
  /// Takes the first witness in place of the folder. Unlike the folder, it must be writable.
  std::optional<std::filesystem::path> first_file;
};

struct KeptWitnesses {
  std::vector<KeptWitness> kept;
  /// Why the folder did not take a witness. That is no error, since the verdict matters more.
  std::string failure;

  [[nodiscard]] std::optional<std::filesystem::path> file_of(const Witness* witness) const;
  /// The lines that end a report, with a command for each witness, or for each of one processor.
  [[nodiscard]] std::string how_to_replay(std::string_view program = "aqlsim",
                                          std::optional<Processor> only = {}) const;
};

/// Throws InputError if `first_file` cannot be written.
KeptWitnesses keep_witnesses(std::span<const ProcessorResult> rows, const KeepOptions& options);

} // namespace aqlsim

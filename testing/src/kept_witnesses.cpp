#include <aqlsim/testing/assertion.hpp>
#include <aqlsim/testing/kept_witnesses.hpp>
#include <aqlsim/traces/witness_file.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim {

std::optional<std::filesystem::path> KeptWitnesses::file_of(const Witness* witness) const {
  const auto found = std::ranges::find(kept, witness, &KeptWitness::witness);
  return found != kept.end() ? std::optional{found->file} : std::nullopt;
}

std::string KeptWitnesses::how_to_replay(std::string_view program, std::optional<Processor> only) const {
  std::string text;
  for (const auto& [witness, file] : kept) {
    if (!only || only == witness->processor) {
      const std::string which =
          kept.size() == 1 ? "it" : fmt::format("the {} on {}", name(witness->finding), name(witness->processor));
      text += fmt::format("replay {}: {}\n", which, replay_command(file, program));
    }
  }
  return text.empty() ? text : '\n' + text;
}

KeptWitnesses keep_witnesses(std::span<const ProcessorResult> rows, const KeepOptions& options) {
  std::vector<const Witness*> witnesses;
  for (const ProcessorResult& row : rows) {
    for (const ListedFinding& listed : findings_of(row)) {
      if (listed.witness != nullptr && (options.all_findings || witnesses.empty())) {
        witnesses.push_back(listed.witness);
      }
    }
  }
  KeptWitnesses result;
  for (const Witness* witness : witnesses) {
    if (options.first_file && witness == witnesses.front()) {
      save_witness(*witness, *options.first_file);
      result.kept.push_back({witness, *options.first_file});
      continue;
    }
    try {
      result.kept.push_back({witness, keep_witness(*witness, options.folder)});
    } catch (const std::runtime_error& error) {
      result.failure = error.what();
    }
  }
  return result;
}

} // namespace aqlsim

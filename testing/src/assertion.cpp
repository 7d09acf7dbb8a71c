#include "refusal.hpp"

#include <aqlsim/core/shell.hpp>
#include <aqlsim/testing/assertion.hpp>
#include <aqlsim/testing/kept_witnesses.hpp>

#include <fmt/core.h>

#include <cstdlib>

namespace aqlsim {

std::filesystem::path witness_folder() {
  const char* chosen = std::getenv("AQLSIM_WITNESS_DIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "aqlsim-witnesses";
}

std::optional<std::string> why_not_clean(const Scenario& scenario, const CheckOptions& options) {
  CheckResult result;
  try {
    result = check(scenario, options);
  } catch (const InputError& error) {
    return cannot_be_checked(scenario.name, error);
  }
  if (result.clean()) {
    return std::nullopt;
  }
  // Absolute, because test runners choose their own working directory.
  std::error_code ignored;
  const KeptWitnesses witnesses =
      keep_witnesses(result.results, {std::filesystem::absolute(witness_folder(), ignored), options.all_findings});
  return fmt::format(
      "{}: {}\n{}{}{}", printable(scenario.name), name(result.verdict()), result.report(), witnesses.how_to_replay(),
      witnesses.failure.empty() ? "" : "\nthe witness was not kept: " + printable(witnesses.failure) + '\n');
}

std::string replay_command(const std::filesystem::path& witness, std::string_view program) {
  const std::string path = witness.string();
  return fmt::format("{} replay {}", shell_word(program), shell_word(path.starts_with('-') ? "./" + path : path));
}

} // namespace aqlsim

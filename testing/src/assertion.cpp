#include <aqlsim/core/error.hpp>
#include <aqlsim/core/shell.hpp>
#include <aqlsim/testing/assertion.hpp>
#include <aqlsim/traces/witness_file.hpp>

#include <fmt/core.h>

#include <cstdlib>

namespace aqlsim {
namespace {

std::string keep_and_tell(const Witness& witness) {
  try {
    // Absolute, because test runners choose their own working directory.
    const auto path = std::filesystem::absolute(keep_witness(witness, witness_folder()));
    return fmt::format("\nreplay it: {}\n", replay_command(path));
  } catch (const std::runtime_error& error) {
    return fmt::format("\nthe witness was not kept: {}\n", printable(error.what()));
  }
}

} // namespace

std::filesystem::path witness_folder() {
  const char* chosen = std::getenv("AQLSIM_WITNESS_DIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "aqlsim-witnesses";
}

std::optional<std::string> why_not_clean(const Scenario& scenario, const CheckOptions& options) {
  CheckResult result;
  try {
    result = check(scenario, options);
  } catch (const InputError& error) {
    return fmt::format("{} cannot be checked: {}\n", printable(scenario.name), printable(error.what()));
  }
  if (result.clean()) {
    return std::nullopt;
  }
  const ProcessorResult* violation = result.first_violation();
  return fmt::format("{}: {}\n{}{}", printable(scenario.name), name(result.verdict()), result.report(),
                     violation != nullptr && violation->witness ? keep_and_tell(*violation->witness) : "");
}

std::string replay_command(const std::filesystem::path& witness, std::string_view program) {
  const std::string path = witness.string();
  return fmt::format("{} replay {}", shell_word(program), shell_word(path.starts_with('-') ? "./" + path : path));
}

} // namespace aqlsim

#include "results.hpp"

#include <aqlsim/testing/assertion.hpp>
#include <aqlsim/traces/witness_file.hpp>

#include <fmt/core.h>

#include <cerrno>

namespace aqlsim::cli {

Json json_of(const CheckResult& result) {
  Json rows = Json::array();
  for (const ProcessorResult& row : result.results) {
    rows.push(Json::object({{"processor", row.processor},
                            {"verdict", row.verdict},
                            {"finding", row.finding},
                            {"reason", row.reason.empty() ? Json() : Json(row.reason)},
                            {"states", row.states},
                            {"runs", row.runs},
                            {"packets", row.packets},
                            {"collision_bound", row.collision_bound},
                            {"seconds", std::chrono::duration<double>{row.elapsed}.count()}}));
  }
  return Json::object({{"verdict", result.verdict()}, {"results", rows}});
}

std::string text_of(std::string_view subject, const CheckResult& result, const Console& console) {
  return fmt::format("{}: {}\n{}", printable(subject), console.paint(result.verdict()), result.report());
}

std::optional<std::filesystem::path> keep_witness_of(const ProcessorResult* row, const Console& console) {
  if (row == nullptr || !row->witness) {
    return std::nullopt;
  }
  try {
    return keep_witness(*row->witness, witness_folder());
  } catch (const InputError& error) {
    console.note(fmt::format("the witness was not kept: {}; set AQLSIM_WITNESS_DIR to another folder", error.what()));
    return std::nullopt;
  }
}

std::string how_to_replay(const std::filesystem::path& witness) {
  return fmt::format("\nreplay it: {}\n", replay_command(witness, program_invocation_name));
}

ExitStatus replay_witness(const Witness& witness, const Console& console) {
  const CheckResult result{{replay(witness)}};
  console.print(text_of(witness.scenario, result, console));
  console.print_json(json_of(result).set("scenario", witness.scenario));
  return exit_status(result.verdict());
}

} // namespace aqlsim::cli

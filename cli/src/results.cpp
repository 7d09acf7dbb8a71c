#include "results.hpp"

#include <aqlsim/testing/assertion.hpp>

#include <fmt/core.h>

#include <cerrno>

namespace aqlsim::cli {

Json json_of(const CheckResult& result, const KeptWitnesses& witnesses) {
  Json rows = Json::array();
  for (const ProcessorResult& row : result.results) {
    Json findings = Json::array();
    for (const ListedFinding& listed : findings_of(row)) {
      const std::optional<std::filesystem::path> file = witnesses.file_of(listed.witness);
      findings.push(Json(*listed.finding)
                        .set("follows_another", listed.follows_another)
                        .set("witness", file ? file->string() : Json()));
    }
    rows.push(Json::object({{"processor", row.processor},
                            {"verdict", row.verdict},
                            {"finding", row.finding},
                            {"findings", findings},
                            {"assumptions", assumptions_of(row)},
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

KeptWitnesses keep_witnesses(std::span<const ProcessorResult> rows, const Console& console, bool all_findings,
                             const std::optional<std::filesystem::path>& first_file) {
  KeptWitnesses witnesses = aqlsim::keep_witnesses(rows, {witness_folder(), all_findings, first_file});
  if (!witnesses.failure.empty()) {
    console.note(
        fmt::format("the witness was not kept: {}; set AQLSIM_WITNESS_DIR to another folder", witnesses.failure));
  }
  return witnesses;
}

std::string how_to_replay(const KeptWitnesses& witnesses, std::optional<Processor> only) {
  return witnesses.how_to_replay(program_invocation_name, only);
}

Json first_file_json(const KeptWitnesses& witnesses) {
  return witnesses.kept.empty() ? Json() : Json(witnesses.kept.front().file.string());
}

ExitStatus replay_witness(const Witness& witness, const Console& console) {
  const CheckResult result{{replay(witness)}};
  console.print(text_of(witness.scenario, result, console));
  console.print_json(json_of(result).set("scenario", witness.scenario));
  return exit_status(result.verdict());
}

} // namespace aqlsim::cli

#include "advice_json.hpp"

#include "results.hpp"

namespace aqlsim::cli {
namespace {

Json instruction_json(const std::optional<Instruction>& instruction) {
  if (!instruction) {
    return {};
  }
  const Site& site = instruction->site;
  return Json::object(
      {{"event", instruction->kind}, {"file", site.file}, {"line", site.line}, {"function", site.function}});
}

Json change_json(const FenceChange& change) {
  return Json::object({{"change", change.kind},
                       {"event", change.event},
                       {"scope", change.scope},
                       {"at", instruction_json(change.at)},
                       {"after", instruction_json(change.after)},
                       {"text", to_string(change)}});
}

Json saving_json(const std::optional<Saving>& saved) {
  return saved ? Json::object({{"run_ns", saved->run.count()}, {"host_ns", saved->host.count()}}) : Json();
}

Json proved_json(const std::optional<ProvedChanges>& proved) {
  if (!proved) {
    return {};
  }
  Json changes = Json::array();
  for (const FenceChange& change : proved->changes) {
    changes.push(change_json(change));
  }
  return Json::object({{"changes", changes},
                       {"proof", json_of(proved->proof)},
                       {"saved", saving_json(proved->saved)},
                       {"cheapest", proved->cheapest}});
}

Json row_json(const ProcessorResult& row) {
  return Json::object({{"processor", row.processor}, {"verdict", row.verdict}, {"finding", row.finding}});
}

} // namespace

Json json_of(const Advice& advice) {
  Json beyond_fences = Json::array();
  for (const ProcessorResult& row : advice.beyond_fences) {
    beyond_fences.push(row_json(row));
  }
  Json fences = Json::array();
  for (const FenceUse& use : advice.fences) {
    fences.push(Json::object({{"fence", instruction_json(use.removal.at)},
                              {"without", row_json(use.without)},
                              {"weaker", use.weaker ? change_json(*use.weaker) : Json()},
                              {"saved", saving_json(use.saved)},
                              {"assumptions", use.assumptions}}));
  }
  return Json::object({{"repair", proved_json(advice.repair)},
                       {"beyond_fences", beyond_fences},
                       {"fences", fences},
                       {"economy", proved_json(advice.economy)},
                       {"unfinished", advice.unfinished.empty() ? Json() : Json(advice.unfinished)},
                       {"checks", advice.checks}});
}

} // namespace aqlsim::cli

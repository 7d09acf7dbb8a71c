#include "scenario_options.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace aqlsim::cli {

void ScenarioOptions::declare(const Command& command, const std::string& scenario_help) {
  command.option("SCENARIO", name_, scenario_help);
  command.flag("--all", all_, "Every scenario of the catalogue");
  command.option("--processor", processors_, "The packet processor to model");
  writer_flags_ = {
      command.option("--writer", workload_.writer.kind, "How a packet is written"),
      command.option("--producers", workload_.producers, "Threads that submit to the queue (default 1)"),
      command.option("--packets", workload_.packets,
                     fmt::format("Packets per producer (default {})", workload_.packets.value)),
      command.option("--slots", workload_.slots,
                     fmt::format("The ring's size, a power of two (default {})", workload_.slots.value)),
      command.option("--reserve", workload_.writer.reservation, "How a slot is claimed (default fetch-add)"),
      command.option("--ring", workload_.ring, "The ring's memory type (default wb)"),
      command.flag("--kernargs", workload_.kernargs, "Write kernargs with non-temporal stores"),
      command.option("--batch", workload_.batch, "Packets per doorbell (default 1)"),
      command.option("--omit", omitted_, "A fence to leave out; may be repeated"),
  };
  for (const Option& flag : writer_flags_) {
    flag.group("A writer, in place of SCENARIO");
  }
}

void ScenarioOptions::require_one() const {
  const int ways = int{!name_.empty()} + int{all_} + int{workload().has_value()};
  if (ways != 1) {
    throw InputError(fmt::format("give {} of: a scenario's name, --all, or --writer with its flags",
                                 ways == 0 ? "one" : "only one"));
  }
}

std::optional<Workload> ScenarioOptions::workload() const {
  if (std::ranges::none_of(writer_flags_, &Option::given)) {
    return std::nullopt;
  }
  Workload workload = workload_;
  workload.writer.omit = omitted_fences(omitted_);
  // Without kernargs there would be no such fence to leave out, and the verdict would mislead.
  workload.kernargs = workload.kernargs || workload.writer.omit.kernarg;
  return workload;
}

OmittedFences omitted_fences(const std::vector<FenceName>& names) {
  const auto omits = [&names](FenceName fence) { return std::ranges::count(names, fence) > 0; };
  return {omits(FenceName::body), omits(FenceName::kernarg), omits(FenceName::doorbell)};
}

std::vector<Processor> distinct_processors(const std::vector<Processor>& given) {
  std::vector<Processor> distinct;
  for (const Processor processor : given) {
    if (std::ranges::count(distinct, processor) == 0) {
      distinct.push_back(processor);
    }
  }
  return distinct;
}

std::string flags_of(const Workload& workload) {
  const Workload usual;
  std::string flags = fmt::format("--writer {}", aqlsim::name(workload.writer.kind));
  const auto add = [&flags](bool wanted, std::string_view flag, const auto& value) {
    flags += wanted ? fmt::format(" {} {}", flag, value) : "";
  };
  add(workload.producers != usual.producers, "--producers", workload.producers.value);
  add(workload.packets != usual.packets, "--packets", workload.packets.value);
  add(workload.slots != usual.slots, "--slots", workload.slots.value);
  add(workload.writer.reservation != usual.writer.reservation, "--reserve", name(workload.writer.reservation));
  add(workload.ring != usual.ring, "--ring", name(workload.ring));
  flags += workload.kernargs ? " --kernargs" : "";
  add(workload.batch != usual.batch, "--batch", workload.batch.value);
  add(workload.writer.omit.body, "--omit", name(FenceName::body));
  add(workload.writer.omit.kernarg, "--omit", name(FenceName::kernarg));
  add(workload.writer.omit.doorbell, "--omit", name(FenceName::doorbell));
  return flags;
}

} // namespace aqlsim::cli

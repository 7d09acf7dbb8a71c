#include "timing_output.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace aqlsim::cli {
namespace {

Json latency_json(const Latency& latency) {
  return Json::object({{"mean", latency.mean.count()},
                       {"p50", latency.p50.count()},
                       {"p90", latency.p90.count()},
                       {"p99", latency.p99.count()},
                       {"max", latency.max.count()}});
}

template <class Enum> Json times_json(const EnumMap<Enum, Nanoseconds>& times) {
  Json json = Json::object();
  for (const Enum key : times.keys()) {
    json.set(name(key), times[key].count());
  }
  return json;
}

} // namespace

Option ProfileOption::declare(const Command& command) {
  return command
      .option("--profile", name_,
              fmt::format("The costs: {}, or a file (default {})", fmt::join(profile_names(), ", "),
                          default_profile().name))
      .placeholder("NAME|FILE");
}

void TraceTimingFlags::declare(const Command& command) {
  flags_ = {command.flag("--time", wanted_, "Estimate latency and throughput with each of the three writers"),
            profile_.declare(command),
            command.option("--pace", pace_, "Submit at the trace's own times (default), or as fast as possible")};
  for (const Option& flag : flags_) {
    flag.group("Any of these times a trace");
  }
}

bool TraceTimingFlags::given() const { return std::ranges::any_of(flags_, &Option::given); }

std::string heading_of(const Profile& profile) {
  const auto assumed = std::ranges::count_if(Costs::keys(), [&](Cost cost) { return profile.is_assumed(cost); });
  return fmt::format("modelled with profile {}, in which {} of {} costs are assumed\n{}", printable(profile.name),
                     assumed, Costs::keys().size(),
                     profile.description.empty() ? "" : printable(profile.description) + '\n');
}

Json json_of(const Profile& profile) {
  Json costs = Json::object();
  for (const Cost cost : Costs::keys()) {
    costs.set(name(cost), Json::object({{"ns", profile.costs[cost].count()}, {"source", profile.sources[cost]}}));
  }
  return Json::object({{"name", profile.name}, {"description", profile.description}, {"costs", costs}});
}

Json json_of(std::span<const Timing> timings) {
  Json list = Json::array();
  for (const Timing& timing : timings) {
    list.push(
        Json::object({{"name", timing.name},
                      {"finished", timing.finished()},
                      {"finding", timing.finding},
                      {"reason", timing.reason},
                      {"elapsed_ns", timing.elapsed.count()},
                      {"packets", timing.packets},
                      {"packets_per_second", timing.packets_per_second()},
                      {"submitting_ns", timing.submitting().count()},
                      {"to_launch_ns", latency_json(timing.to_launch)},
                      {"to_completion_ns", latency_json(timing.to_completion)},
                      {"occupancy", Json::object({{"mean", timing.mean_occupancy}, {"peak", timing.peak_occupancy}})},
                      {"threads_ns", times_json(timing.threads)},
                      {"queues_ns", times_json(timing.queues)}}));
  }
  return list;
}

} // namespace aqlsim::cli

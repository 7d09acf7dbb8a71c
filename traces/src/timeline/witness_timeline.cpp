#include <aqlsim/traces/timeline.hpp>

namespace aqlsim::trace {

void draw_witness(Timeline& timeline, std::span<const Moment> account, const std::optional<Finding>& finding) {
  using Lane = Moment::Lane;
  constexpr auto groups = name_list("producers", "buffers", "queues", "caches");
  std::map<std::pair<Lane, std::string_view>, Track> tracks;
  for (const Moment& moment : account) {
    tracks[{moment.lane, moment.actor}];
  }
  for (auto& [key, track] : tracks) {
    track = timeline.track(groups.at(static_cast<std::size_t>(key.first)), key.second);
  }
  std::vector<Slice> slices;
  const auto next_step = [&slices] {
    const std::chrono::microseconds start{slices.size() + 1};
    return Interval{start, start + std::chrono::nanoseconds{900}};
  };
  for (const Moment& moment : account) {
    const Slice slice =
        timeline.slice(tracks.at({moment.lane, moment.actor}), next_step(), moment.action, {{"where", moment.where}});
    for (const std::uint32_t cause : moment.causes) {
      timeline.arrow(slices.at(cause), slice,
                     moment.lane == Lane::buffer || moment.lane == Lane::cache ? "lands" : "read");
    }
    slices.push_back(slice);
  }
  if (finding) {
    timeline.slice(timeline.track("result", "finding"), next_step(), name(finding->kind),
                   {{"report", report(*finding)}});
  }
}

} // namespace aqlsim::trace

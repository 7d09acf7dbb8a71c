#include "x86/live_sets.hpp"

#include <string_view>

namespace aqlsim::x86 {

PointId LiveSets::point_at(Sharing::User user, CodePlace place, Address stack) {
  const PointId fresh{static_cast<std::uint32_t>(points_.size())};
  const auto [entry, added] = ids_.try_emplace({user.area.number, place, stack}, fresh);
  if (added) {
    points_.push_back({user});
  }
  return entry->second;
}

const KnownTrace& LiveSets::intern(const std::vector<Flow>& flows) {
  static_assert(std::has_unique_object_representations_v<Flow>);
  const auto bytes_in = [](const std::vector<Flow>& list) {
    return std::string_view{reinterpret_cast<const char*>(list.data()), list.size() * sizeof(Flow)};
  };
  const std::size_t hash = std::hash<std::string_view>{}(bytes_in(flows));
  for (auto [known, end] = traces_.equal_range(hash); known != end; ++known) {
    if (bytes_in(known->second.flows) == bytes_in(flows)) {
      return known->second;
    }
  }
  footprint_.value += bytes_in(flows).size();
  return traces_.emplace(hash, KnownTrace{flows, slicer.written(flows, *memory_)})->second;
}

const KnownTrace& LiveSets::add_trace(PointId from, const std::vector<Flow>& flows, PointId to) {
  always_live_.resize(memory_->line_count());
  const Link link{from, &intern(flows)};
  sharing_->note_writes(points_[from.value].user, link.trace->written);
  if (points_[to.value].arrivals.insert(link).second) {
    CellSet live_after = points_[to.value].live;
    live_after.add(live_among(to, link.trace->written));
    spread(from, live_before(link, to != PointId{} ? live_after : CellSet{}, true));
    points_[from.value].version += points_[from.value].version == 0 ? 1U : 0U;
  }
  return *link.trace;
}

CellSet LiveSets::live_before(Link link, const CellSet& live_after, bool is_new) {
  const CellSet computed = live_after.common(link.trace->written);
  if (computed.empty() && !is_new) {
    return live_after;
  }
  const auto [before, read] = slicer.slice(link.trace->flows, computed, *memory_);
  sharing_->note_reads(points_[link.from.value].user, read);
  std::vector<CellSet::Entry> variable;
  for (const auto& [line, mask] : before.entries()) {
    if (memory_->line(line).ever_written) {
      variable.emplace_back(line, mask);
    } else {
      always_live_[line.value] |= mask;
    }
  }
  CellSet live = live_after.without(computed);
  live.add(CellSet{std::move(variable)});
  return live;
}

void LiveSets::spread(PointId point, CellSet cells) {
  std::map<PointId, CellSet> pending;
  pending.emplace(point, std::move(cells));
  while (!pending.empty()) {
    // Later points first, since liveness flows backwards.
    const auto next = pending.extract(std::prev(pending.end()));
    Point& at = points_[next.key().value];
    const CellSet news = next.mapped().without(at.live);
    if (news.empty()) {
      continue;
    }
    at.live.add(news);
    ++at.version;
    footprint_.value += news.entries().size_bytes();
    contradicted_ = contradicted_ || !news.common(at.ignored).empty();
    for (const Link& link : at.arrivals) {
      pending[link.from].add(live_before(link, news, false));
    }
  }
}

LineMask LiveSets::live_in(PointId point, LineId line) const {
  return points_[point.value].live.in(line) | (line.value < always_live_.size() ? always_live_[line.value] : 0);
}

CellSet LiveSets::live_among(PointId point, const CellSet& cells) const {
  std::vector<CellSet::Entry> live;
  for (const auto& [line, mask] : cells.entries()) {
    if (const LineMask among = mask & live_in(point, line); among != 0) {
      live.emplace_back(line, among);
    }
  }
  return CellSet{std::move(live)};
}

void LiveSets::forget_ignored() {
  for (Point& point : points_) {
    point.ignored = {};
  }
  contradicted_ = false;
}

} // namespace aqlsim::x86

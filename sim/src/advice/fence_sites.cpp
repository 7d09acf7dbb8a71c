#include "advice/fence_sites.hpp"

#include "advice/rewrite.hpp"

#include <algorithm>

namespace aqlsim::fencing {
namespace {

/// The two narrower ones order nothing that program order does not.
constexpr std::array useful_scopes{Scope::workgroup, Scope::agent, Scope::system};

/// The only accesses of a host thread that are priced here are read-backs and those of an HDP flush.
Nanoseconds price_of(EventKind kind, Scope scope, const PointContext& seen, const Profile& profile) {
  if (!seen.in_kernel && kind == EventKind::load) {
    return profile.costs[Cost::device_read];
  }
  return cost_of({.kind = kind, .scope = scope}, profile, seen.in_kernel ? Issuer::wavefront : Issuer::host_thread);
}

/// All visits to one instruction, under the first point that has it.
struct Visited {
  Point point;
  PointContext context;
  std::uint64_t visits = 0;

  [[nodiscard]] Nanoseconds cost_as(EventKind kind, Scope scope, const Profile& profile) const {
    return price_of(kind, scope, context, profile) * visits;
  }
};

std::map<std::size_t, Visited> instructions_in(const Coverage& coverage) {
  std::map<std::size_t, Visited> found;
  for (std::size_t index = 0; index < coverage.points().size(); ++index) {
    const CoveredPoint& covered = coverage.points()[index];
    if (!covered.at) {
      continue;
    }
    const Point point{covered.at, is_told_by_predecessor(*covered.at) ? covered.after : std::nullopt};
    auto entry = std::ranges::find(found, point, [](const auto& known) { return known.second.point; });
    if (entry == found.end()) {
      entry = found.emplace(index, Visited{point, covered.context}).first;
    }
    Visited& visited = entry->second;
    visited.visits += covered.visits_per_run();
    visited.context.value_judged |= covered.context.value_judged;
    visited.context.acquire = std::min(visited.context.acquire, covered.context.acquire);
    visited.context.release = std::min(visited.context.release, covered.context.release);
  }
  return found;
}

unsigned strength_of(EventKind kind, Scope scope) {
  return kind == EventKind::mfence ? 1 : static_cast<unsigned>(scope);
}

void offer_fences(FenceSites& sites, std::size_t index, const CoveredPoint& point, const Profile& profile) {
  const auto offer = [&](ChangeFamily family, EventKind kind, Scope scope = {}) {
    sites.choices[{index, family, strength_of(kind, scope)}] = {{ChangeKind::add, point.at, point.after, kind, scope},
                                                                price_of(kind, scope, point.context, profile) *
                                                                    point.visits_per_run()};
  };
  const PointContext& seen = point.context;
  if (!seen.in_kernel) {
    if (seen.unfenced_store && is_store(point.at->kind)) {
      offer(ChangeFamily::host_fence, EventKind::sfence);
    }
    if (seen.undrained_store) {
      offer(ChangeFamily::host_fence, EventKind::mfence);
    }
    if (seen.device_store) {
      offer(ChangeFamily::read_back, EventKind::load);
    }
    return;
  }
  if (point.at && point.after) {
    offer(ChangeFamily::wait, EventKind::wait_for_memory);
  }
  for (const Scope scope : useful_scopes) {
    if (point.after) {
      offer(ChangeFamily::release, EventKind::release, scope);
    }
    if (point.at) {
      offer(ChangeFamily::acquire, EventKind::acquire, scope);
    }
  }
}

/// A wider scope makes an ordinary load atomic, and only ordinary loads are judged for stale reads. Unless the code
/// judges the value itself, widening would hide the finding whether or not it mends the bug.
bool can_be_widened(const Instruction& at, const PointContext& context) {
  if (at.kind == EventKind::load && at.scope == Scope::single_thread) {
    return context.value_judged;
  }
  return is_access(at.kind) || at.kind == EventKind::acquire || at.kind == EventKind::release;
}

void offer_wider_scopes(FenceSites& sites, std::size_t index, const Visited& visited, const Profile& profile) {
  const Instruction& at = *visited.point.at;
  const auto offer = [&](ChangeFamily family, ChangeKind change, EventKind priced_as, Scope from) {
    for (const Scope scope : useful_scopes) {
      if (scope > from && (change == ChangeKind::replace || scope >= Scope::agent)) {
        sites.choices[{index, family, strength_of(at.kind, scope)}] = {
            {change, at, visited.point.after, at.kind, scope},
            std::max(Nanoseconds{},
                     visited.cost_as(priced_as, scope, profile) - visited.cost_as(priced_as, from, profile))};
      }
    }
  };
  if (at.publishes) {
    offer(ChangeFamily::packet_acquire, ChangeKind::packet_acquire, EventKind::acquire,
          scope_of(visited.context.acquire));
    offer(ChangeFamily::packet_release, ChangeKind::packet_release, EventKind::release,
          scope_of(visited.context.release));
  } else if (visited.context.in_kernel && can_be_widened(at, visited.context)) {
    offer(ChangeFamily::own_scope, ChangeKind::replace, at.kind, at.scope);
  }
}

void offer_forms_of_fence(FenceSites& sites, std::size_t index, const Visited& visited, const Profile& profile) {
  const Instruction& at = *visited.point.at;
  const auto choice = [&](ChangeKind change, EventKind kind, Scope scope) {
    return Choice{{change, at, visited.point.after, kind, scope}, visited.cost_as(kind, scope, profile)};
  };
  const auto offer = [&](ChangeFamily family, EventKind kind, Scope scope = {}) {
    sites.choices[{index, family, strength_of(kind, scope)}] = choice(ChangeKind::replace, kind, scope);
  };
  sites.removals[index] = choice(ChangeKind::remove, at.kind, at.scope);
  offer(ChangeFamily::own_scope, at.kind, at.scope);
  if (at.kind == EventKind::mfence) {
    offer(ChangeFamily::own_scope, EventKind::sfence);
  }
  // Of a release or an acquire, only the wait for accesses in flight may be needed.
  if (at.scope >= Scope::agent) {
    offer(ChangeFamily::wait, EventKind::wait_for_memory);
  }
  for (const Scope scope : useful_scopes) {
    if (scope < at.scope) {
      offer(ChangeFamily::own_scope, at.kind, scope);
    }
  }
}

/// The strongest choice of each family at each point. It does all that the others do.
Selection strongest_of(const Selection& selection) {
  Selection strongest;
  for (auto id = selection.rbegin(); id != selection.rend(); ++id) {
    if (strongest.empty() || !strongest.begin()->shares_family(*id)) {
      strongest.insert(*id);
    }
  }
  return strongest;
}

bool changes_nothing(const FenceChange& change) {
  return change.kind == ChangeKind::replace && change.event == change.at->kind && change.scope == change.at->scope;
}

} // namespace

Changes FenceSites::changes_for(const Selection& selection) const {
  std::map<std::size_t, Changes> by_point;
  for (const ChoiceId& id : strongest_of(selection)) {
    by_point[id.point].push_back(choices.at(id).change);
  }
  for (const auto& [point, removal] : removals) {
    by_point.try_emplace(point, Changes{removal.change});
  }
  Changes changes;
  for (const auto& [point, here] : by_point) {
    if (std::ranges::none_of(here, changes_nothing)) {
      changes.insert(changes.end(), here.begin(), here.end());
    }
  }
  return changes;
}

FenceSites additions(const Coverage& coverage, const Layout& layout, const Profile& profile) {
  FenceSites sites;
  for (std::size_t index = 0; index < coverage.points().size(); ++index) {
    if (const CoveredPoint& point = coverage.points()[index]; !point.at || !is_fence(point.at->kind)) {
      offer_fences(sites, index, point, profile);
    }
  }
  if (!layout.kernels.empty()) {
    for (const auto& [index, visited] : instructions_in(coverage)) {
      offer_wider_scopes(sites, index, visited, profile);
    }
  }
  return sites;
}

FenceSites restorations(const Coverage& coverage, const Profile& profile) {
  FenceSites sites;
  for (const auto& [index, visited] : instructions_in(coverage)) {
    if (is_fence(visited.point.at->kind) || visited.point.at->region == RegionKind::hdp_flush) {
      offer_forms_of_fence(sites, index, visited, profile);
    }
  }
  return sites;
}

} // namespace aqlsim::fencing

#include "advice/menu.hpp"

#include "advice/rewrite.hpp"

#include <algorithm>

namespace aqlsim::fencing {
namespace {

/// The two narrower ones order nothing that program order does not.
constexpr std::array useful_scopes{Scope::workgroup, Scope::agent, Scope::system};

/// The only accesses of a host thread that are priced here are read-backs and those of an HDP flush.
Nanoseconds price_of(EventKind kind, Scope scope, const Circumstances& seen, const Profile& profile) {
  if (!seen.in_kernel && kind == EventKind::load) {
    return profile.costs[Cost::device_read];
  }
  return cost_of({.kind = kind, .scope = scope}, profile, seen.in_kernel ? Issuer::wavefront : Issuer::host_thread);
}

/// All visits to one instruction, under the first point that has it.
struct Visited {
  Point point;
  Circumstances circumstances;
  std::uint64_t visits = 0;

  [[nodiscard]] Nanoseconds cost_as(EventKind kind, Scope scope, const Profile& profile) const {
    return price_of(kind, scope, circumstances, profile) * visits;
  }
};

std::map<std::size_t, Visited> instructions_in(const Survey& survey) {
  std::map<std::size_t, Visited> found;
  for (std::size_t index = 0; index < survey.points().size(); ++index) {
    const SurveyedPoint& surveyed = survey.points()[index];
    if (!surveyed.at) {
      continue;
    }
    const Point point{surveyed.at, is_told_by_predecessor(*surveyed.at) ? surveyed.after : std::nullopt};
    auto entry = std::ranges::find(found, point, [](const auto& known) { return known.second.point; });
    if (entry == found.end()) {
      entry = found.emplace(index, Visited{point, surveyed.circumstances}).first;
    }
    Visited& visited = entry->second;
    visited.visits += surveyed.visits_per_run();
    visited.circumstances.acquire = std::min(visited.circumstances.acquire, surveyed.circumstances.acquire);
    visited.circumstances.release = std::min(visited.circumstances.release, surveyed.circumstances.release);
  }
  return found;
}

unsigned rung_of(EventKind kind, Scope scope) { return kind == EventKind::mfence ? 1 : static_cast<unsigned>(scope); }

void offer_fences(Menu& menu, std::size_t index, const SurveyedPoint& point, const Profile& profile) {
  const auto offer = [&](Ladder ladder, EventKind kind, Scope scope = {}) {
    menu.choices[{index, ladder, rung_of(kind, scope)}] = {{ChangeKind::add, point.at, point.after, kind, scope},
                                                           price_of(kind, scope, point.circumstances, profile) *
                                                               point.visits_per_run()};
  };
  const Circumstances& seen = point.circumstances;
  if (!seen.in_kernel) {
    if (seen.unfenced_store && is_store(point.at->kind)) {
      offer(Ladder::host_fence, EventKind::sfence);
    }
    if (seen.undrained_store) {
      offer(Ladder::host_fence, EventKind::mfence);
    }
    if (seen.device_store) {
      offer(Ladder::read_back, EventKind::load);
    }
    return;
  }
  if (point.at && point.after) {
    offer(Ladder::wait, EventKind::wait_for_memory);
  }
  for (const Scope scope : useful_scopes) {
    if (point.after) {
      offer(Ladder::release, EventKind::release, scope);
    }
    if (point.at) {
      offer(Ladder::acquire, EventKind::acquire, scope);
    }
  }
}

void offer_wider_scopes(Menu& menu, std::size_t index, const Visited& visited, const Profile& profile) {
  const Instruction& at = *visited.point.at;
  const auto offer = [&](Ladder ladder, ChangeKind change, EventKind priced_as, Scope from) {
    for (const Scope scope : useful_scopes) {
      if (scope > from && (change == ChangeKind::replace || scope >= Scope::agent)) {
        menu.choices[{index, ladder, rung_of(at.kind, scope)}] = {
            {change, at, visited.point.after, at.kind, scope},
            std::max(Nanoseconds{},
                     visited.cost_as(priced_as, scope, profile) - visited.cost_as(priced_as, from, profile))};
      }
    }
  };
  if (at.publishes) {
    offer(Ladder::packet_acquire, ChangeKind::packet_acquire, EventKind::acquire,
          scope_of(visited.circumstances.acquire));
    offer(Ladder::packet_release, ChangeKind::packet_release, EventKind::release,
          scope_of(visited.circumstances.release));
  } else if (visited.circumstances.in_kernel &&
             (is_access(at.kind) || at.kind == EventKind::acquire || at.kind == EventKind::release)) {
    offer(Ladder::own_scope, ChangeKind::replace, at.kind, at.scope);
  }
}

void offer_forms_of_fence(Menu& menu, std::size_t index, const Visited& visited, const Profile& profile) {
  const Instruction& at = *visited.point.at;
  const auto choice = [&](ChangeKind change, EventKind kind, Scope scope) {
    return Choice{{change, at, visited.point.after, kind, scope}, visited.cost_as(kind, scope, profile)};
  };
  const auto offer = [&](Ladder ladder, EventKind kind, Scope scope = {}) {
    menu.choices[{index, ladder, rung_of(kind, scope)}] = choice(ChangeKind::replace, kind, scope);
  };
  menu.removals[index] = choice(ChangeKind::remove, at.kind, at.scope);
  offer(Ladder::own_scope, at.kind, at.scope);
  if (at.kind == EventKind::mfence) {
    offer(Ladder::own_scope, EventKind::sfence);
  }
  if (at.kind == EventKind::release && at.scope >= Scope::agent) {
    offer(Ladder::wait, EventKind::wait_for_memory);
  }
  for (const Scope scope : useful_scopes) {
    if (scope < at.scope) {
      offer(Ladder::own_scope, at.kind, scope);
    }
  }
}

/// Those that no stronger one in the selection makes idle.
Selection strongest_of(const Selection& selection) {
  Selection strongest;
  for (auto id = selection.rbegin(); id != selection.rend(); ++id) {
    if (strongest.empty() || !strongest.begin()->shares_ladder(*id)) {
      strongest.insert(*id);
    }
  }
  return strongest;
}

bool changes_nothing(const FenceChange& change) {
  return change.kind == ChangeKind::replace && change.event == change.at->kind && change.scope == change.at->scope;
}

} // namespace

Changes Menu::changes_for(const Selection& selection) const {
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

Menu additions(const Survey& survey, const Layout& layout, const Profile& profile) {
  Menu menu;
  for (std::size_t index = 0; index < survey.points().size(); ++index) {
    if (const SurveyedPoint& point = survey.points()[index]; !point.at || !is_fence(point.at->kind)) {
      offer_fences(menu, index, point, profile);
    }
  }
  if (!layout.kernels.empty()) {
    for (const auto& [index, visited] : instructions_in(survey)) {
      offer_wider_scopes(menu, index, visited, profile);
    }
  }
  return menu;
}

Menu restorations(const Survey& survey, const Profile& profile) {
  Menu menu;
  for (const auto& [index, visited] : instructions_in(survey)) {
    if (is_fence(visited.point.at->kind) || visited.point.at->region == RegionKind::hdp_flush) {
      offer_forms_of_fence(menu, index, visited, profile);
    }
  }
  return menu;
}

} // namespace aqlsim::fencing

// The changes that may be chosen from, and what each costs.
#pragma once

#include "advice/trials.hpp"

#include <set>

namespace aqlsim::fencing {

/// Changes to one place, each of which does all that the weaker ones do.
enum class Ladder : std::uint8_t {
  host_fence,
  read_back,
  wait,
  release,
  acquire,
  own_scope,
  packet_acquire,
  packet_release
};

struct ChoiceId {
  /// The first point of the survey that it concerns.
  std::size_t point = 0;
  Ladder ladder{};
  unsigned rung = 0;

  [[nodiscard]] bool shares_ladder(const ChoiceId& other) const {
    return point == other.point && ladder == other.ladder;
  }
  friend auto operator<=>(const ChoiceId&, const ChoiceId&) = default;
};

using Selection = std::set<ChoiceId>;

struct Choice {
  FenceChange change;
  /// In one run.
  Nanoseconds cost{};
};

struct Menu {
  std::map<ChoiceId, Choice> choices;
  /// By point. Each holds unless a choice replaces the same fence. Its cost is that of the fence.
  std::map<std::size_t, Choice> removals;

  [[nodiscard]] Changes changes_for(const Selection& selection) const;
};

/// Every fence that could be added and every scope that could be widened.
Menu additions(const Survey& survey, const Layout& layout, const Profile& profile);

/// Every fence is removed, and may be put back as it was or in a weaker form.
Menu restorations(const Survey& survey, const Profile& profile);

} // namespace aqlsim::fencing

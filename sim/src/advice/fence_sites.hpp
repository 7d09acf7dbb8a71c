// The changes that may be chosen from, and what each costs.
#pragma once

#include "advice/trials.hpp"

#include <set>

namespace aqlsim::fencing {

/// Changes to one place, each of which does all that the weaker ones do.
enum class ChangeFamily : std::uint8_t {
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
  /// The position in Coverage::points of the first point that it concerns.
  std::size_t point = 0;
  ChangeFamily family{};
  unsigned strength = 0;

  [[nodiscard]] bool shares_family(const ChoiceId& other) const {
    return point == other.point && family == other.family;
  }
  friend auto operator<=>(const ChoiceId&, const ChoiceId&) = default;
};

using Selection = std::set<ChoiceId>;

struct Choice {
  FenceChange change;
  /// In one run.
  Nanoseconds cost{};
};

struct FenceSites {
  std::map<ChoiceId, Choice> choices;
  /// By point. Each holds unless a choice replaces the same fence. Its cost is that of the fence.
  std::map<std::size_t, Choice> removals;

  [[nodiscard]] Changes changes_for(const Selection& selection) const;
};

/// Every fence that could be added and every scope that could be widened.
FenceSites additions(const Coverage& coverage, const Layout& layout, const Profile& profile);

/// Every fence is removed, and may be put back as it was or in a weaker form.
FenceSites restorations(const Coverage& coverage, const Profile& profile);

} // namespace aqlsim::fencing

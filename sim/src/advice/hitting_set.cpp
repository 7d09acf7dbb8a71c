#include "advice/hitting_set.hpp"

#include <algorithm>

namespace aqlsim::fencing {
namespace {

struct Weight {
  Nanoseconds time{};
  std::size_t changes = 0;
  std::size_t earliness = 0;

  friend auto operator<=>(const Weight&, const Weight&) = default;
  friend Weight operator+(const Weight& left, const Weight& right) {
    return {left.time + right.time, left.changes + right.changes, left.earliness + right.earliness};
  }
};

/// Branch and bound.
class HittingSet {
public:
  HittingSet(const std::vector<Selection>& needs, const FenceSites& sites, const Trials& trials) : trials_(&trials) {
    for (const Selection& need : needs) {
      Need& members = needs_.emplace_back();
      for (const ChoiceId& id : need) {
        members.push_back({{sites.choices.at(id).cost, 1, limits::advice_places - id.point}, id});
      }
      std::ranges::sort(members);
    }
    std::ranges::stable_sort(needs_, {}, &Need::size);
  }

  Selection solve() {
    extend({});
    return best_;
  }

private:
  /// Cheapest first.
  using Need = std::vector<std::pair<Weight, ChoiceId>>;

  static bool meets(const Selection& selection, const Need& need) {
    return std::ranges::any_of(need, [&](const auto& member) { return selection.contains(member.second); });
  }

  void extend(const Weight& spent) {
    trials_->require_time();
    // Open needs that share no member must each be paid for.
    const Need* open = nullptr;
    Weight bound = spent;
    for (Selection taken = chosen_; const Need& need : needs_) {
      if (!meets(taken, need)) {
        open = open != nullptr ? open : &need;
        bound = bound + need.front().first;
        for (const auto& member : need) {
          taken.insert(member.second);
        }
      }
    }
    if (best_weight_ && bound >= *best_weight_) {
      return;
    }
    if (open == nullptr) {
      best_ = chosen_;
      best_weight_ = spent;
      return;
    }
    for (const auto& [weight, id] : *open) {
      chosen_.insert(id);
      extend(spent + weight);
      chosen_.erase(id);
    }
  }

  const Trials* trials_;
  std::vector<Need> needs_;
  Selection chosen_;
  Selection best_;
  std::optional<Weight> best_weight_;
};

} // namespace

Selection cheapest_hitting_set(const std::vector<Selection>& needs, const FenceSites& sites, const Trials& trials) {
  return HittingSet{needs, sites, trials}.solve();
}

} // namespace aqlsim::fencing

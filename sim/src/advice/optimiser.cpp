#include "advice/optimiser.hpp"

#include "advice/hitting_set.hpp"

#include <algorithm>

namespace aqlsim::fencing {
namespace {

/// Grows a selection that failed. A trial that is cut short counts as one that passed, which only makes the need
/// larger than it has to be; so trials get little more time than the failure took.
class Growth {
public:
  Growth(Trials& trials, Selection failed, ProcessorResult first_failure)
      : failure(std::move(first_failure)), trials_(&trials), failing_(std::move(failed)) {
    constexpr std::chrono::milliseconds least_patience{50};
    patience_ = std::max(least_patience, std::chrono::ceil<std::chrono::milliseconds>(8 * failure.elapsed));
  }

  void run(const std::function<FenceSites()>& sites) {
    for (std::vector<ChoiceId> untried;; untried.clear()) {
      sites_ = sites();
      for (const auto& [id, choice] : sites_.choices) {
        if (!failing_.contains(id) && !need.contains(id)) {
          untried.push_back(id);
        }
      }
      if (untried.empty()) {
        return;
      }
      absorb(untried);
    }
  }

  /// Tries every choice except those in `need`.
  ProcessorResult failure;
  Selection need;

private:
  void absorb(std::span<const ChoiceId> ids) {
    // What is stronger than a member of the need would pass too.
    for (; !ids.empty() && is_above_need(ids.front()); ids = ids.subspan(1)) {
      need.insert(ids.front());
    }
    if (ids.empty() || still_fails_with(ids)) {
      return;
    }
    if (ids.size() == 1) {
      need.insert(ids.front());
    } else {
      absorb(ids.first(ids.size() / 2));
      absorb(ids.subspan(ids.size() / 2));
    }
  }

  [[nodiscard]] bool is_above_need(const ChoiceId& id) const {
    const auto above = need.lower_bound(id);
    return above != need.begin() && std::prev(above)->shares_family(id);
  }

  bool still_fails_with(std::span<const ChoiceId> ids) {
    Selection larger = failing_;
    larger.insert(ids.begin(), ids.end());
    ProcessorResult row = trials_->probe(sites_.changes_for(larger), failure.processor, patience_);
    const bool as_undecided = row.verdict == Verdict::inconclusive && row.reason == failure.reason;
    if (row.verdict != Verdict::violation && !as_undecided) {
      return false;
    }
    failing_ = std::move(larger);
    failure = std::move(row);
    return true;
  }

  Trials* trials_;
  Selection failing_;
  FenceSites sites_;
  std::chrono::milliseconds patience_{};
};

struct FoundNeed {
  Processor processor;
  Selection choices;
  /// By a violation, not by a check that stayed inconclusive.
  bool proved;
};

} // namespace

std::optional<ProvedChanges> cheapest_clean(Trials& trials, const std::function<FenceSites()>& sites,
                                            std::vector<Processor> processors, std::vector<ProcessorResult>& given_up) {
  std::vector<FoundNeed> found;
  for (std::optional<Selection> clean; !processors.empty();) {
    const FenceSites offered = sites();
    std::vector<Selection> needs;
    std::ranges::transform(found, std::back_inserter(needs), &FoundNeed::choices);
    const Selection selection = cheapest_hitting_set(needs, offered, trials);
    const Changes changes = offered.changes_for(selection);
    CheckResult result = trials.run(changes, processors);
    if (result.clean()) {
      // A whole run may have shown that some choice is executed more often than it seemed, so go round once more.
      if (std::exchange(clean, selection) != selection) {
        continue;
      }
      std::ranges::sort(result.results, {}, &ProcessorResult::processor);
      return ProvedChanges{changes, std::move(result), std::nullopt, std::ranges::all_of(found, &FoundNeed::proved)};
    }
    Growth growth{trials, selection, std::move(result.results.back())};
    growth.run(sites);
    const Processor failed = growth.failure.processor;
    std::erase(processors, failed);
    if (growth.need.empty()) {
      std::erase_if(found, [failed](const FoundNeed& need) { return need.processor == failed; });
      given_up.push_back(std::move(growth.failure));
    } else {
      found.push_back({failed, std::move(growth.need), growth.failure.verdict == Verdict::violation});
      // A failure is found sooner than a proof.
      processors.insert(processors.begin(), failed);
    }
  }
  return std::nullopt;
}

} // namespace aqlsim::fencing

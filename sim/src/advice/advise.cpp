#include "advice/optimiser.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/sim/results.hpp>
#include <aqlsim/sim/timing.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim {
namespace {

class Adviser {
public:
  Adviser(const Scenario& scenario, const CheckOptions& options, const Profile& profile)
      : scenario_(&scenario), options_(&options), profile_(&profile), trials_(scenario, options, advice_.texts) {}

  Advice run() && {
    advice_.checked = trials_.unchanged();
    std::ranges::copy_if(advice_.checked.results, std::back_inserter(given_up_),
                         [](const ProcessorResult& row) { return row.verdict == Verdict::inconclusive; });
    try {
      if (advice_.checked.verdict() == Verdict::violation) {
        find_repair();
      } else if (advice_.checked.clean()) {
        find_economy();
      }
    } catch (const fencing::AdviceStopped& stopped) {
      advice_.unfinished = stopped.what();
    }
    std::ranges::stable_sort(given_up_, {}, &ProcessorResult::processor);
    for (ProcessorResult& row : given_up_) {
      if (row.verdict == Verdict::violation) {
        advice_.beyond_fences.push_back(std::move(row));
      } else if (advice_.unfinished.empty()) {
        advice_.unfinished = fmt::format("a check on {} is inconclusive: {}", name(row.processor), row.reason);
      }
    }
    advice_.checks = trials_.count();
    return std::move(advice_);
  }

private:
  void find_repair() {
    std::vector<Processor> decided;
    for (const Verdict verdict : {Verdict::violation, Verdict::clean}) {
      for (const ProcessorResult& row : advice_.checked.results) {
        if (row.verdict == verdict) {
          decided.push_back(row.processor);
        }
      }
    }
    const auto sites = [this] { return fencing::additions(trials_.coverage(), scenario_->layout, *profile_); };
    if (auto repair = fencing::cheapest_clean(trials_, sites, decided, given_up_); repair && !repair->changes.empty()) {
      advice_.repair = std::move(repair);
      advice_.repair->saved = saving_of(advice_.repair->changes, advice_.repair->proof);
    }
  }

  void find_economy() {
    trials_.require_time();
    const fencing::FenceSites sites = fencing::restorations(trials_.coverage(), *profile_);
    fencing::FenceSites spare;
    bool all_decided = true;
    for (const auto& [point, removal] : sites.removals) {
      const FenceUse& use = advice_.fences.emplace_back(try_without(sites, point));
      all_decided = all_decided && use.without.verdict != Verdict::inconclusive;
      // One that is needed beside all the others is needed without them too.
      if (use.without.verdict == Verdict::clean || use.weaker) {
        spare.removals.emplace(point, removal);
      }
    }
    if (spare.removals.empty()) {
      return;
    }
    std::ranges::copy_if(sites.choices, std::inserter(spare.choices, spare.choices.end()),
                         [&spare](const auto& choice) { return spare.removals.contains(choice.first.point); });
    advice_.economy = fencing::cheapest_clean(trials_, [&spare] { return spare; }, options_->processors, given_up_);
    if (advice_.economy) {
      advice_.economy->cheapest = advice_.economy->cheapest && all_decided;
      advice_.economy->saved = saving_of(advice_.economy->changes, advice_.economy->proof);
    }
  }

  FenceUse try_without(const fencing::FenceSites& sites, std::size_t point) {
    const fencing::Choice& removal = sites.removals.at(point);
    const CheckResult without = trials_.run({removal.change}, options_->processors);
    FenceUse use{removal.change, without.results.back()};
    if (without.clean()) {
      use.saved = saving_of({removal.change}, without);
      use.assumptions = assumptions_of(without.results);
      return use;
    }
    for (Nanoseconds least = removal.cost; const auto& [id, form] : sites.choices) {
      if (id.point != point || form.cost >= least) {
        continue;
      }
      if (const CheckResult weakened = trials_.run({form.change}, options_->processors); weakened.clean()) {
        least = form.cost;
        use.weaker = form.change;
        use.saved = saving_of({form.change}, weakened);
        use.assumptions = assumptions_of(weakened.results);
      }
    }
    return use;
  }

  /// On the timed model's own processor, if the proof covers that.
  [[nodiscard]] std::optional<Saving> saving_of(const fencing::Changes& changes, const CheckResult& proof) const {
    TimingOptions timed{.profile = *profile_,
                        .time_budget = trials_.require_time(),
                        .memory_budget = options_->memory_budget,
                        .cancel = options_->cancel};
    if (std::ranges::count(proof.results, timed.processor, &ProcessorResult::processor) == 0) {
      timed.processor = proof.results.front().processor;
    }
    const Timing before = time_scenario(*scenario_, timed);
    const Timing after = time_scenario(with_changes(*scenario_, changes), timed);
    if (!before.finished() || !after.finished()) {
      return std::nullopt;
    }
    return Saving{before.elapsed - after.elapsed, before.submitting() - after.submitting()};
  }

  const Scenario* scenario_;
  const CheckOptions* options_;
  const Profile* profile_;
  Advice advice_;
  fencing::Trials trials_;
  std::vector<ProcessorResult> given_up_;
};

} // namespace

Advice advise(const Scenario& scenario, const CheckOptions& options, const Profile& profile) {
  if (options.strategy != Strategy::exhaustive) {
    throw InputError("advice needs an exhaustive search, since a sample proves nothing clean");
  }
  require_valid(scenario);
  return Adviser{scenario, options, profile}.run();
}

} // namespace aqlsim

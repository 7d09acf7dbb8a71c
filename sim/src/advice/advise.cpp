#include "advice/optimiser.hpp"

#include <aqlsim/core/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim {
namespace {

std::string undecided_on(const ProcessorResult& row) {
  return fmt::format("a check on {} is inconclusive: {}", name(row.processor), row.reason);
}

void find_repair(Advice& advice, sim::Trials& trials, const Layout& layout, std::vector<ProcessorResult>& given_up) {
  std::vector<Processor> decided;
  for (const Verdict verdict : {Verdict::violation, Verdict::clean}) {
    for (const ProcessorResult& row : advice.checked.results) {
      if (row.verdict == verdict) {
        decided.push_back(row.processor);
      }
    }
  }
  advice.repair =
      sim::cheapest_clean(trials, [&] { return sim::additions(trials.survey(), layout); }, decided, given_up);
  if (advice.repair && advice.repair->changes.empty()) {
    advice.repair.reset();
  }
}

FenceUse try_without(sim::Trials& trials, const sim::Menu& menu, std::size_t point,
                     std::span<const Processor> processors) {
  const sim::Choice& removal = menu.removals.at(point);
  FenceUse use{removal.change, trials.run({removal.change}, processors).results.back()};
  if (use.without.verdict == Verdict::clean) {
    use.saved = -removal.cost;
    return use;
  }
  for (const auto& [id, form] : menu.choices) {
    const std::chrono::nanoseconds saved = -removal.cost - form.cost;
    if (id.point == point && saved > use.saved && trials.run({form.change}, processors).clean()) {
      use.weaker = form.change;
      use.saved = saved;
    }
  }
  return use;
}

void find_economy(Advice& advice, sim::Trials& trials, std::span<const Processor> processors,
                  std::vector<ProcessorResult>& given_up) {
  trials.require_time();
  sim::Menu menu = sim::restorations(trials.survey());
  sim::Menu spare;
  for (const auto& [point, removal] : menu.removals) {
    const FenceUse& use = advice.fences.emplace_back(try_without(trials, menu, point, processors));
    // One that is needed beside all the others is needed without them too.
    if (use.without.verdict == Verdict::clean || use.weaker) {
      spare.removals.emplace(point, removal);
    }
  }
  std::ranges::copy_if(menu.choices, std::inserter(spare.choices, spare.choices.end()),
                       [&spare](const auto& choice) { return spare.removals.contains(choice.first.point); });
  if (!spare.removals.empty()) {
    advice.economy =
        sim::cheapest_clean(trials, [&spare] { return spare; }, {processors.begin(), processors.end()}, given_up);
    advice.economy->cheapest &= std::ranges::none_of(
        advice.fences, [](const FenceUse& use) { return use.without.verdict == Verdict::inconclusive; });
  }
}

} // namespace

Advice advise(const Scenario& scenario, const CheckOptions& options) {
  if (options.strategy != Strategy::exhaustive) {
    throw InputError("advice needs an exhaustive search, since a sample proves nothing clean");
  }
  require_valid(scenario);
  Advice advice;
  sim::Trials trials{scenario, options, advice.texts};
  advice.checked = trials.unchanged();
  std::vector<ProcessorResult> given_up;
  std::ranges::copy_if(advice.checked.results, std::back_inserter(given_up),
                       [](const ProcessorResult& row) { return row.verdict == Verdict::inconclusive; });
  try {
    if (advice.checked.verdict() == Verdict::violation) {
      find_repair(advice, trials, scenario.layout, given_up);
    } else if (advice.checked.clean()) {
      find_economy(advice, trials, options.processors, given_up);
    }
  } catch (const sim::AdviceStopped& stopped) {
    advice.unfinished = stopped.what();
  }
  std::ranges::stable_sort(given_up, {}, &ProcessorResult::processor);
  for (ProcessorResult& row : given_up) {
    if (row.verdict == Verdict::violation) {
      advice.beyond_fences.push_back(std::move(row));
    } else if (advice.unfinished.empty()) {
      advice.unfinished = undecided_on(row);
    }
  }
  advice.checks = trials.count();
  return advice;
}

} // namespace aqlsim

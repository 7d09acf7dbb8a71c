#include "search/search.hpp"

#include "program/guess_check.hpp"
#include "program/load_order.hpp"
#include "search/sampling.hpp"
#include "search/shorten.hpp"
#include "witness/run.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim::sim {
namespace {

Outcome outcome_of(Machine& machine) {
  Outcome outcome;
  for (const Cast::Group& group : machine.cast().groups) {
    for (std::uint32_t member = 0; member < group.count.value; ++member) {
      outcome.observed.push_back(machine.observed(ThreadId{static_cast<std::uint32_t>(outcome.observed.size())}));
    }
    std::sort(outcome.observed.end() - group.count.value, outcome.observed.end());
  }
  for (std::uint32_t index = 0; const BufferSpec& buffer : machine.model().layout.buffers) {
    for (Bytes offset; offset < buffer.size; offset.value += 8) {
      outcome.memory.push_back(machine.model().peek(model_address({Space::buffer, index, offset})));
    }
    ++index;
  }
  return outcome;
}

class Searcher {
public:
  Searcher(const Search& search, std::mutex& progress_lock)
      : search_(search), cast_(cast_of(search.scenario)), budget_(search.options, search.processor, progress_lock) {
    const bool exhaustive = search.options.strategy == Strategy::exhaustive;
    // What merges depends on what was seen first, and so would depend on the number of jobs in a sample.
    const bool merges = exhaustive && search.options.reductions.merge_values;
    machine_options_ = {.processor = search.processor,
                        .reductions = search.options.reductions,
                        .guesses = Guesses{merges ? Forgetting::unused_values : Forgetting::failed_rounds},
                        .rules = search.rules,
                        .probes = exhaustive,
                        .observing = search.outcomes != nullptr,
                        .tick = [this] { budget_.spend({}, result_.states); }};
    result_.processor = search.processor;
  }

  ProcessorResult run() {
    try {
      if (search_.options.strategy == Strategy::exhaustive) {
        exhaust();
      } else {
        take_sample();
      }
    } catch (const Undecided& undecided) {
      result_.reason = undecided.what();
    } catch (const std::bad_alloc&) {
      result_.reason = "out of memory";
    }
    const auto states = static_cast<double>(result_.states.value);
    result_.collision_bound = states * states / 2 * pair_collision_chance;
    result_.elapsed = budget_.elapsed();
    return std::move(result_);
  }

private:
  void exhaust() {
    while (true) {
      Machine machine{cast_, machine_options_};
      const std::optional<Path> path = explore(machine);
      if (path && confirm(*path)) {
        return;
      }
      std::size_t paths = 0;
      const std::optional<Guesses> better = better_guesses(machine.programs(), [&] {
        if (++paths % 64 == 0) {
          budget_.spend({}, result_.states);
        }
      });
      if (better) {
        machine_options_.guesses = *better;
        continue;
      }
      if (path) {
        throw_unconfirmed();
      }
      if (search_.outcomes != nullptr) {
        search_.outcomes->complete_for_ordered_loads = true;
      }
      if (const std::optional<std::string> reason =
              reorderable_load(machine.programs(), cast_, machine.overtaken_loads())) {
        throw Undecided(*reason);
      }
      const std::set<std::string> loops = machine.programs().endless_loops();
      result_.endless_loops.assign(loops.begin(), loops.end());
      result_.verdict = Verdict::clean;
      return;
    }
  }

  std::optional<Path> explore(Machine& machine) {
    Outcomes* outcomes = search_.outcomes;
    std::size_t outcome_bytes = 0;
    if (outcomes != nullptr) {
      outcomes->set.clear();
    }
    result_.packets = {};
    DepthFirst driver;
    driver.on_end = [&] {
      result_.packets = std::max(result_.packets, machine.packets_taken());
      if (outcomes != nullptr) {
        const auto [outcome, added] = outcomes->set.insert(outcome_of(machine));
        outcome_bytes += added ? 128 + 8 * outcome->memory.size() + 192 * outcome->observed.size() : 0;
      }
    };
    std::optional<Path> sampled;
    StateCount next_sample{16'384};
    driver.on_tick = [&](Bytes in_use) {
      result_.states = driver.states;
      budget_.spend(Bytes{in_use.value + outcome_bytes}, driver.states);
      if (driver.states >= next_sample) {
        sampled = sample_beside(RunCount{next_sample.value / driver.deepest});
        next_sample.value *= 4;
      }
      return !sampled;
    };
    std::optional<Path> path = driver.search(machine);
    result_.states = driver.states;
    return path ? path : sampled;
  }

  /// Depth first can spend its whole budget below one early choice, so random runs go beside a long search, with about
  /// as many moves as it has states.
  std::optional<Path> sample_beside(RunCount runs) {
    MachineOptions machine = machine_options_;
    machine.guesses = machine.guesses.without_merging();
    machine.probes = false;
    const CheckOptions options{.strategy = Strategy::random,
                               .runs = runs,
                               .seed = Seed{runs.value},
                               .memory_budget = search_.options.memory_budget};
    return sample(cast_, machine, options, budget_).path;
  }

  void take_sample() {
    const Sample taken = sample(cast_, machine_options_, search_.options, budget_);
    result_.runs = taken.runs;
    result_.packets = taken.packets;
    if (!taken.path) {
      throw Undecided(!taken.reason.empty() ? taken.reason
                                            : fmt::format("nothing found in {} {} runs, which proves nothing",
                                                          taken.runs.value, name(search_.options.strategy)));
    }
    if (!confirm(*taken.path)) {
      throw_unconfirmed();
    }
  }

  [[noreturn]] static void throw_unconfirmed() {
    throw Undecided("a run ended in a fault, and did not when it was repeated: a thread must keep no state between "
                    "runs, and share none except through the port");
  }

  /// A finding counts only once the code itself has shown it, in single steps, with no reduction.
  bool confirm(const Path& path) {
    MachineOptions exact = machine_options_;
    exact.guesses = exact.guesses.without_merging();
    // A fault that has been found is reported, whatever the clock says.
    exact.tick = {};
    Machine machine{cast_, exact};
    const std::optional<std::vector<Step>> steps = shortened(machine, path);
    if (!steps) {
      return false;
    }
    Run run{cast_, exact};
    if (!std::ranges::all_of(*steps, [&run](Step step) { return run.machine.fault() || run.take(step); })) {
      return false;
    }
    run.finish();
    if (!run.machine.fault()) {
      return false;
    }
    result_.verdict = Verdict::violation;
    result_.finding = explain(run);
    result_.witness = run.witness(result_.finding->kind);
    result_.witness->workload = search_.scenario.workload;
    result_.packets = run.machine.packets_taken();
    return true;
  }

  const Search& search_;
  Cast cast_;
  Budget budget_;
  MachineOptions machine_options_;
  ProcessorResult result_;
};

} // namespace

ProcessorResult Search::run(std::mutex& progress_lock) const { return Searcher{*this, progress_lock}.run(); }

} // namespace aqlsim::sim

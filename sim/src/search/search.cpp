#include "search/search.hpp"

#include "search/confirm.hpp"
#include "search/sampling.hpp"

#include <aqlsim/core/assumptions.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim::sim {
namespace {

Outcome outcome_of(const Machine& machine, const Layout& layout) {
  Outcome outcome;
  for (const ThreadBodies::Group& group : machine.bodies.groups) {
    for (std::uint32_t member = 0; member < group.count.value; ++member) {
      outcome.observed.push_back(
          machine.threads.observed(ThreadId{static_cast<std::uint32_t>(outcome.observed.size())}));
    }
    std::sort(outcome.observed.end() - group.count.value, outcome.observed.end());
  }
  for (std::size_t index = 0; const BufferSpec& buffer : layout.buffers) {
    for (Bytes offset; offset < buffer.size; offset.value += 8) {
      outcome.memory.push_back(machine.memory.peek(machine.memory.bindings.buffers[index] + offset));
    }
    ++index;
  }
  return outcome;
}

class Searcher {
public:
  Searcher(const Search& search, ThreadBodies& bodies, std::mutex& progress_lock)
      : search_(search), bodies_(bodies), budget_(search.options, search.processor, progress_lock) {
    const bool exhaustive = search.options.strategy == Strategy::exhaustive;
    options_ = {.machine = {.processor = search.processor,
                            .rules = search.rules,
                            .observing = search.outcomes != nullptr,
                            .tick = [this] { budget_.spend({}, result_.states); }},
                .reductions = search.options.reductions,
                .probes = exhaustive,
                .issues_atomics = exhaustive};
    if (search.outcomes != nullptr) {
      passes_ = [this](const Fault& fault) {
        const bool is_race = fault.kind->sequel == FaultKind::Sequel::goes_on_racing;
        has_races_ = has_races_ || is_race;
        return is_race;
      };
    }
    result_.processor = search.processor;
  }

  ProcessorResult run() {
    try {
      if (search_.options.strategy != Strategy::exhaustive) {
        bodies_.until_settled([this] { take_sample(); });
      } else if (bodies_.until_settled([this] { exhaust(); }); result_.finding && search_.options.all_findings) {
        bodies_.until_settled([this] { list_all(); });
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
      ReducedMachine machine{bodies_, options_};
      machine.faults.passes = passes_;
      const std::optional<Path> path = explore(machine);
      if (path && report({*path})) {
        return;
      }
      if (learns_from(machine)) {
        continue;
      }
      if (path) {
        throw_unconfirmed();
      }
      result_.endless_loops = bodies_.endless_loops();
      result_.assumptions.assign(machine.faults.assumptions().begin(), machine.faults.assumptions().end());
      add_assumptions(result_.assumptions, bodies_.assumptions());
      if (has_races_) {
        result_.assumptions.emplace_back("ordinary loads that race or return stale data are meant to");
      }
      result_.verdict = Verdict::clean;
      return;
    }
  }

  /// Whether the search rested on something that it has shown to be wrong, and so must be done again.
  bool learns_from(Machine& machine) {
    const EarlyCells& needed = machine.host_memory.early_cells();
    return (machine.faults.has_dropped_a_run() && std::exchange(options_.issues_atomics, false)) ||
           std::exchange(options_.machine.early_cells, needed) != needed;
  }

  std::optional<Path> explore(ReducedMachine& machine) {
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
        const auto [outcome, added] = outcomes->set.insert(outcome_of(machine, search_.scenario.layout));
        outcome_bytes += added ? 128 + 8 * outcome->memory.size() + 192 * outcome->observed.size() : 0;
      }
    };
    std::optional<Path> sampled;
    StateCount next_sample{16'384};
    driver.on_tick = [&](Bytes in_use) {
      result_.states = driver.states;
      budget_.spend(Bytes{in_use.value + outcome_bytes}, driver.states);
      if (driver.states >= next_sample && outcomes == nullptr) {
        sampled = sample_beside(RunCount{next_sample.value / driver.deepest});
        next_sample.value *= 4;
      }
      return !sampled;
    };
    std::optional<Path> path = driver.search(machine);
    result_.states = driver.states;
    return path ? path : sampled;
  }

  /// First the faults that come with none before them, and then those that runs meet when they go on past one.
  void list_all() {
    for (const bool goes_past : {false, true}) {
      for (bool again = true; again;) {
        ReducedMachine machine{bodies_, options_};
        DepthFirst driver;
        driver.on_fault = [&](const Fault& fault) {
          list(fault, driver, goes_past);
          return false;
        };
        machine.faults.passes = [&](const Fault& fault) {
          if (!goes_past || !can_go_past(fault)) {
            return false;
          }
          list(fault, driver, true);
          return true;
        };
        const StateCount before = result_.states;
        driver.on_tick = [&](Bytes in_use) {
          result_.states.value = before.value + driver.states.value;
          budget_.spend(in_use, result_.states);
          return true;
        };
        driver.search(machine);
        again = learns_from(machine);
      }
    }
  }

  void list(const Fault& fault, const DepthFirst& driver, bool follows_another) {
    FaultIdentity identity{fault};
    if (std::ranges::count(listed_, identity) != 0) {
      return;
    }
    if (listed_.size() == limits::findings) {
      throw Undecided(fmt::format("there are more than {} findings", limits::findings));
    }
    report({driver.path(), std::move(identity), follows_another});
  }

  /// Depth first can spend its whole budget below one early choice, so random runs go beside a long search, with about
  /// as many moves as it has states.
  std::optional<Path> sample_beside(RunCount runs) {
    SearchOptions sampling = options_;
    sampling.probes = false;
    const CheckOptions options{.strategy = Strategy::random,
                               .runs = runs,
                               .seed = Seed{runs.value},
                               .memory_budget = search_.options.memory_budget};
    return sample_beside_search(bodies_, sampling, options, budget_).path;
  }

  void take_sample() {
    options_.machine.early_cells = early_cells_of_a_run(bodies_, options_);
    const Sample taken = sample(bodies_, options_, search_.options, budget_);
    result_.runs = taken.runs;
    result_.packets = taken.packets;
    if (!taken.path) {
      throw Undecided(!taken.reason.empty() ? taken.reason
                                            : fmt::format("nothing found in {} {} runs, which proves nothing",
                                                          taken.runs.value, name(search_.options.strategy)));
    }
    // The run was found in a job's own graph, so this one may have something to learn on the way.
    const std::size_t restarts = bodies_.restarts();
    if (!bodies_.until_settled([&] { return report({*taken.path}); })) {
      bodies_.restarts() != restarts ? throw x86::Restart{} : throw_unconfirmed();
    }
  }

  [[noreturn]] static void throw_unconfirmed() {
    throw Undecided("a run ended in a fault, and did not when it was repeated");
  }

  /// Returns whether the fault was confirmed.
  bool report(const Sighting& sighting) {
    std::optional<Confirmed> confirmed = confirm(bodies_, options_, sighting, passes_);
    if (!confirmed) {
      result_.reason = sighting.identity ? "a fault did not come again when its run was repeated" : "";
      return false;
    }
    const FindingKind kind = confirmed->finding.kind;
    bodies_.try_harder(kind == FindingKind::deadlock || kind == FindingKind::lost_wakeup);
    const bool is_new = std::ranges::count(listed_, confirmed->identity) == 0;
    listed_.push_back(sighting.identity.value_or(confirmed->identity));
    confirmed->witness.workload = search_.scenario.workload;
    if (!result_.finding) {
      result_.verdict = Verdict::violation;
      result_.finding = std::move(confirmed->finding);
      result_.witness = std::move(confirmed->witness);
      result_.packets = confirmed->packets;
    } else if (is_new) {
      result_.further_findings.push_back(
          {std::move(confirmed->finding), std::move(confirmed->witness), sighting.follows_another});
    }
    return true;
  }

  const Search& search_;
  ThreadBodies& bodies_;
  Budget budget_;
  SearchOptions options_;
  std::function<bool(const Fault&)> passes_;
  bool has_races_ = false;
  std::vector<FaultIdentity> listed_;
  ProcessorResult result_;
};

} // namespace

ProcessorResult Search::run(std::mutex& progress_lock) const {
  ThreadBodies bodies{scenario, scenario.simulated_bindings(), {.merges = options.reductions.merge_values}};
  return run(bodies, progress_lock);
}

ProcessorResult Search::run(ThreadBodies& bodies, std::mutex& progress_lock) const {
  return Searcher{*this, bodies, progress_lock}.run();
}

} // namespace aqlsim::sim

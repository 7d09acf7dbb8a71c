#include "search/sampling.hpp"

#include "search/jobs.hpp"

#include <algorithm>

namespace aqlsim::sim {
namespace {

/// Picks the move of the agent with the highest priority, and lowers that at a few random steps (Burckhardt et al.,
/// ASPLOS 2010). A thread, its buffer and each kind of a processor's moves count as agents.
class Priorities {
public:
  void restart(Random& random, std::size_t expected_steps) {
    salt_ = random.next();
    lowered_.clear();
    changes_.resize(random.below(most_changes + 1));
    std::ranges::generate(changes_, [&] { return random.below(expected_steps); });
  }

  Step choose(std::span<const Move> moves, Random& random, std::size_t step) {
    // A spinning thread must not starve the one that it waits for.
    constexpr std::size_t fairness = 64;
    const std::size_t any = random.below(moves.size());
    if (random.below(fairness) == 0) {
      return moves[any].step;
    }
    Step best = moves[any].step;
    for (const Move& move : moves) {
      best = priority(move.step) > priority(best) ? move.step : best;
    }
    if (std::ranges::find(changes_, step) != changes_.end()) {
      lowered_.insert(lowered_.begin(), agent_of(best));
    }
    return best;
  }

private:
  static constexpr std::size_t most_changes = 4;

  static std::uint64_t agent_of(Step step) {
    return std::uint64_t{step.agent} << 8U | static_cast<unsigned>(step.action);
  }

  [[nodiscard]] std::uint64_t priority(Step step) const {
    const auto lowered = std::ranges::find(lowered_, agent_of(step));
    return lowered != lowered_.end() ? static_cast<std::uint64_t>(lowered - lowered_.begin())
                                     : Random{salt_ + agent_of(step)}.next() | std::uint64_t{1} << 63U;
  }

  std::uint64_t salt_ = 0;
  std::vector<std::size_t> changes_;
  std::vector<std::uint64_t> lowered_;
};

class Campaign {
public:
  Campaign(ThreadBodies& bodies, const SearchOptions& machine, const CheckOptions& options, Budget& budget,
           bool beside_search)
      : bodies_(&bodies), beside_search_(beside_search), machine_options_(&machine), options_(&options),
        budget_(&budget), end_(options.runs.value / options.shard.count +
                               (options.shard.index < options.runs.value % options.shard.count ? 1 : 0)) {}

  Sample run() {
    try {
      Job first{*this};
      first.run_once(Random{0}, Strategy::random);
      expected_steps_ = first.path.size() + 1;
    } catch (const Undecided&) {
      // The run that counts will say why.
      expected_steps_ = 1;
    }
    run_jobs(options_->jobs, [this] { work(); });
    if (is_void_) {
      throw x86::Restart{};
    }
    result_.runs.value = result_.path ? end_.load() + 1 : done_.load();
    return result_;
  }

private:
  struct Job {
    explicit Job(Campaign& of) : campaign(&of), copy(of.beside_search_ ? nullptr : of.copy_of_bodies()) {}

    void run_once(Random random, Strategy strategy) {
      if (!copy) {
        run_on(machine ? *machine : machine.emplace(*campaign->bodies_, *campaign->machine_options_), random, strategy);
        return;
      }
      copy->until_settled([&] {
        if (!machine || restarts != copy->restarts()) {
          campaign->learn_from(*copy);
          machine.emplace(*copy, *campaign->machine_options_);
          restarts = copy->restarts();
        }
        run_on(*machine, random, strategy);
      });
    }

    /// What would go with it.
    [[nodiscard]] Bytes footprint() const {
      return Bytes{machine->footprint().value - (copy ? 0 : campaign->bodies_->footprint().value)};
    }

    void run_on(ReducedMachine& on, Random random, Strategy strategy) {
      constexpr std::size_t steps_per_tick = 4096;
      path.clear();
      on.restart();
      if (strategy == Strategy::pct) {
        priorities.restart(random, campaign->expected_steps_);
      }
      for (moves.clear(); !on.faults.halted() && on.list_moves(moves); moves.clear()) {
        path.push_back(strategy == Strategy::pct ? priorities.choose(moves, random, path.size())
                                                 : moves[random.below(moves.size())].step);
        on.make(path.back());
        if (path.size() % steps_per_tick == 0) {
          campaign->budget_->spend(on.footprint(), {}, RunCount{campaign->done_});
        }
      }
    }

    Campaign* campaign;
    std::unique_ptr<ThreadBodies> copy;
    std::optional<ReducedMachine> machine;
    std::size_t restarts = 0;
    Priorities priorities;
    std::vector<Move> moves;
    Path path;
  };

  std::unique_ptr<ThreadBodies> copy_of_bodies() {
    const std::scoped_lock lock{lock_};
    return bodies_->copy();
  }

  /// More shared memory makes other runs, so the whole sample starts again.
  void learn_from(const ThreadBodies& copy) {
    const std::scoped_lock lock{lock_};
    if (is_void_ || bodies_->learn_from(copy)) {
      is_void_ = true;
      end_ = 0;
      throw Undecided("the sample is void");
    }
  }

  /// Runs are numbered within the shard.
  void work() {
    constexpr std::uint64_t runs_per_claim = 64;
    // What a machine remembers only saves time, so it is dropped when it grows large.
    const Bytes share{std::min<std::uint64_t>(options_->memory_budget.value / options_->jobs.value / 4, 64U << 20U)};
    std::optional<Job> job;
    PacketCount packets;
    std::uint64_t run = 0;
    try {
      while ((run = claimed_.fetch_add(runs_per_claim)) < end_) {
        budget_->spend({}, {}, RunCount{done_});
        const std::uint64_t first = run;
        for (; run < first + runs_per_claim && run < end_.load(std::memory_order_relaxed); ++run) {
          if (!job || job->footprint() > share) {
            job.emplace(*this);
          }
          const std::uint64_t number = run * options_->shard.count + options_->shard.index;
          job->run_once(Random{Random{Random{options_->seed.value}.next() + number}.next()}, options_->strategy);
          packets = std::max(packets, job->machine->packets_taken());
          if (job->machine->faults.fault()) {
            stop_at(run, job->path, "");
          }
        }
        done_ += run - first;
      }
    } catch (const Undecided& undecided) {
      stop_at(run, std::nullopt, undecided.what());
    }
    const std::scoped_lock lock{lock_};
    result_.packets = std::max(result_.packets, packets);
  }

  void stop_at(std::uint64_t run, std::optional<Path> path, std::string reason) {
    const std::scoped_lock lock{lock_};
    if (run < end_) {
      end_ = run;
      result_.path = std::move(path);
      result_.reason = std::move(reason);
    }
  }

  /// Unless the sample goes beside a search, each job runs a copy. They share what they learn only under `lock_`.
  ThreadBodies* bodies_;
  bool beside_search_;
  bool is_void_ = false;
  const SearchOptions* machine_options_;
  const CheckOptions* options_;
  Budget* budget_;
  std::size_t expected_steps_ = 1;
  /// Each on a cache line of its own: the first is read for every run, and the others are written by every job.
  alignas(64) std::atomic<std::uint64_t> end_;
  alignas(64) std::atomic<std::uint64_t> claimed_ = 0;
  std::atomic<std::uint64_t> done_ = 0;
  std::mutex lock_;
  Sample result_;
};

} // namespace

EarlyCells early_cells_of_a_run(const ThreadBodies& bodies, const SearchOptions& machine) {
  constexpr std::size_t most_moves = 4096;
  ReducedMachine trial{bodies, machine};
  Random random{0};
  std::vector<Move> moves;
  trial.restart();
  for (std::size_t made = 0; made < most_moves && !trial.faults.halted() && trial.list_moves(moves); ++made) {
    trial.make(moves[random.below(moves.size())].step);
    moves.clear();
  }
  return trial.host_memory.early_cells();
}

Sample sample(ThreadBodies& bodies, const SearchOptions& machine, const CheckOptions& options, Budget& budget) {
  return Campaign{bodies, machine, options, budget, false}.run();
}

Sample sample_beside_search(ThreadBodies& bodies, const SearchOptions& machine, const CheckOptions& options,
                            Budget& budget) {
  return Campaign{bodies, machine, options, budget, true}.run();
}

} // namespace aqlsim::sim

// The driver that follows a witness.
#include "explain/account.hpp"
#include "monitors/monitors.hpp"
#include "search/budget.hpp"
#include "search/moves.hpp"
#include "search/search.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/sim/account.hpp>

#include <fmt/core.h>

namespace aqlsim {
namespace sim {
namespace {

void require_valid_witness(const Witness& witness) {
  // Without any other rule, a run that cannot happen would replay as a violation.
  for (const Rule rule : witness.rules_left_out) {
    if (rule != Rule::no_l2_bypass) {
      throw InputError(fmt::format("rules_left_out: no release has been without the rule '{}'", text_of(rule).name));
    }
  }
  require_valid(witness.layout);
  if (witness.host_threads.value > witness.scripts.size() || witness.host_threads > limits::threads) {
    throw InputError(fmt::format("a witness with {} scripts cannot have {} host threads; the limit is {}",
                                 witness.scripts.size(), witness.host_threads.value, limits::threads.value));
  }
}

/// Lines move as code is edited, so they do not count.
bool same_operation(Event now, const Event& then) {
  now.site = then.site;
  return now == then;
}

MachineOptions options_for(const Witness& witness) {
  MachineOptions options{.processor = witness.processor, .rules = Rules{witness.rules_left_out}};
  for (const Script& script : std::span{witness.scripts}.first(witness.host_threads.value)) {
    for (const Performed& performed : script.events) {
      if (performed.event.kind == EventKind::load || performed.event.kind == EventKind::wait) {
        options.early_cells.emplace(performed.event.address.value & ~std::uint64_t{7});
      }
    }
  }
  return options;
}

/// Both are a `require` that fails, told apart by what the account makes of it.
bool is_like(FindingKind found, FindingKind recorded) {
  return found == recorded || (found == FindingKind::stale_read && recorded == FindingKind::assertion_failed);
}

/// A witness may go on past other faults, such as those that were not known when it was written. Its own comes last.
class Replay {
public:
  Replay(const ThreadBodies& bodies, const Witness& witness)
      : witness_(&witness), machine_(bodies, options_for(witness)), journal_(machine_),
        performed_(witness.scripts.size()) {
    machine_.faults.passes = [this](const Fault& fault) {
      last_faults_.push_back(fault);
      return true;
    };
  }

  /// Throws Undecided where the run leaves the witness.
  void follow_steps() {
    const CheckOptions defaults;
    std::mutex unused;
    Budget budget{defaults, witness_->processor, unused};
    for (const Step step : witness_->steps) {
      budget.spend(machine_.footprint());
      last_faults_.clear();
      if (machine_.faults.halted() || !journal_.take(step)) {
        diverge(journal_.entries().size(), fmt::format("'{}' by agent {} with index {} is not possible",
                                                       name(step.action), step.agent, step.index));
      }
      if (journal_.entries().back().is_instruction()) {
        compare_instruction();
      }
    }
    for (const auto& [index, result] : wave_results_) {
      if (journal_[index].result != result) {
        diverge_at(index);
      }
    }
  }

  /// Throws Undecided if the run does not end in the witness's finding.
  Finding finding() {
    std::optional<FindingKind> other;
    for (const bool at_end : {false, true}) {
      if (at_end) {
        last_faults_.clear();
        goes_on(machine_);
      }
      for (const Fault& fault : last_faults_) {
        Finding found = explain(journal_, fault);
        if (is_like(found.kind, witness_->finding)) {
          found.kind = witness_->finding;
          return found;
        }
        other = other.value_or(found.kind);
      }
    }
    diverge(journal_.entries().size() - 1,
            fmt::format("the run ends in {}, not in {}", other ? name(*other) : "no finding", name(witness_->finding)));
  }

  [[nodiscard]] const Journal& journal() const { return journal_; }

private:
  [[noreturn]] void diverge(std::size_t index, const std::string& how) const {
    throw Undecided(fmt::format("diverged at step {} of {}: {}", index + 1, witness_->steps.size(), how));
  }
  [[noreturn]] void diverge_at(EntryIndex index) const {
    const Moment moment = moment_of(machine_, journal_[index]);
    diverge(index, fmt::format("{} {} at {}, which the witness does not have there", moment.actor, moment.action,
                               moment.where));
  }

  void compare_instruction() {
    const auto index = static_cast<EntryIndex>(journal_.entries().size() - 1);
    const Entry& entry = journal_[index];
    const std::uint32_t thread = entry.thread.value;
    for (const Op* op : entry.ops) {
      if (thread >= performed_.size() || performed_[thread] >= witness_->scripts[thread].events.size()) {
        diverge_at(index);
      }
      const Performed& then = witness_->scripts[thread].events[performed_[thread]];
      const bool differs = yields_value(op->kind) && entry.value != then.result;
      if (!same_operation(op->event, then.event) || (differs && machine_.is_host(entry.thread))) {
        diverge_at(index);
      }
      if (yields_value(op->kind) && !machine_.is_host(entry.thread)) {
        wave_results_.emplace_back(index, then.result);
      }
      performed_[thread] += op->kind != EventKind::wait || op->event.condition.holds(entry.value) ? 1U : 0U;
    }
  }

  const Witness* witness_;
  MonitoredMachine machine_;
  Journal journal_;
  /// For each script, how many of its events.
  std::vector<std::size_t> performed_;
  /// Compared at the end, since an access may be served later.
  std::vector<std::pair<EntryIndex, std::uint64_t>> wave_results_;
  std::vector<Fault> last_faults_;
};

struct Replayed {
  ProcessorResult result;
  bool took_every_step = false;
};

Replayed replay_on(ThreadBodies& bodies, const Witness& witness) {
  const auto start = std::chrono::steady_clock::now();
  ProcessorResult result{.processor = witness.processor, .runs = RunCount{1}};
  bool took_every_step = false;
  try {
    bodies.until_settled([&] {
      Replay replay{bodies, witness};
      replay.follow_steps();
      took_every_step = true;
      result.packets = replay.journal().machine.packets_taken();
      result.finding = replay.finding();
    });
    result.verdict = Verdict::violation;
    result.witness = witness;
  } catch (const Undecided& undecided) {
    result.reason = undecided.what();
  }
  result.elapsed = std::chrono::steady_clock::now() - start;
  return {std::move(result), took_every_step};
}

/// The code must see the addresses that the witness holds, as long as it has the same objects.
Bindings bindings_for(const Scenario& scenario, const Witness& witness) {
  Bindings bindings = scenario.simulated_bindings();
  const Bindings& recorded = witness.bindings;
  const bool has_same_objects =
      bindings.queues.size() == recorded.queues.size() && bindings.buffers.size() <= recorded.buffers.size() &&
      bindings.signals.size() == recorded.signals.size() && bindings.kernels.size() == recorded.kernels.size() &&
      bindings.hdp_flush_registers.size() == recorded.hdp_flush_registers.size();
  if (!has_same_objects) {
    return bindings;
  }
  bindings = recorded;
  bindings.buffers.resize(scenario.layout.buffers.size());
  for (std::size_t index = 0; const QueueSpec& spec : scenario.layout.queues) {
    bindings.queues[index].slots = spec.slots;
    bindings.queues[index++].ring_type = spec.ring;
  }
  return bindings;
}

} // namespace
} // namespace sim

ProcessorResult replay(const Witness& witness) {
  sim::require_valid_witness(witness);
  sim::ThreadBodies bodies{witness};
  return sim::replay_on(bodies, witness).result;
}

ProcessorResult replay(const Witness& witness, const Scenario& scenario) {
  sim::require_valid_witness(witness);
  require_valid(scenario);
  // What threads share, which values they use and which rounds of a loop are alike depends on other runs too. So if the
  // witness may rest on those, a search learns them first.
  const bool shares = witness.layout.buffers.size() > scenario.layout.buffers.size();
  const auto replayed = [&](bool searches) {
    sim::ThreadBodies bodies{scenario, sim::bindings_for(scenario, witness), {.patient = !searches}};
    if (searches) {
      std::mutex unused;
      sim::Search{scenario, {}, witness.processor}.run(bodies, unused);
    }
    auto [result, took_every_step] = sim::replay_on(bodies, witness);
    return std::pair{std::move(result), took_every_step || bodies.depends_on_limits()};
  };
  auto [result, may_learn_more] = replayed(shares);
  return !result.finding && may_learn_more && !shares ? replayed(true).first : std::move(result);
}

std::vector<Moment> account_of(const Witness& witness) {
  sim::require_valid_witness(witness);
  const sim::ThreadBodies bodies{witness};
  std::optional<sim::Replay> replay;
  try {
    replay.emplace(bodies, witness).follow_steps();
  } catch (const sim::Undecided& undecided) {
    if (!replay) {
      throw InputError(undecided.what());
    }
  }
  std::vector<Moment> moments;
  for (const sim::Entry& entry : replay->journal().entries()) {
    moments.push_back(sim::moment_of(replay->journal().machine, entry));
  }
  return moments;
}

} // namespace aqlsim

#include "search/budget.hpp"
#include "witness/run.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/sim/account.hpp>

#include <fmt/core.h>

namespace aqlsim {
namespace sim {
namespace {

void require_valid_witness(const Witness& witness) {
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

/// Throws Undecided where the run leaves the witness.
void follow_steps(Run& run, const Witness& witness) {
  const CheckOptions defaults;
  std::mutex unused;
  Budget budget{defaults, witness.processor, unused};
  std::vector<std::size_t> performed(witness.scripts.size());
  for (std::size_t index = 0; index < witness.steps.size() && !run.machine.fault(); ++index) {
    const Step step = witness.steps[index];
    const auto diverge = [&](const std::string& how) {
      return Undecided(fmt::format("diverged at step {} of {}: {}", index + 1, witness.steps.size(), how));
    };
    budget.spend(run.machine.footprint());
    if (!run.take(step)) {
      throw diverge(
          fmt::format("'{}' by agent {} with index {} is not possible", name(step.action), step.agent, step.index));
    }
    const Entry& entry = run.journal.back();
    for (const Op* op : step.action == Action::execute ? entry.ops : std::vector<const Op*>{}) {
      const bool known =
          step.agent < performed.size() && performed[step.agent] < witness.scripts[step.agent].events.size();
      const Performed* then = known ? &witness.scripts[step.agent].events[performed[step.agent]] : nullptr;
      if (!known || !same_operation(op->event, then->event) ||
          (yields_value(op->kind) && entry.value != then->result)) {
        const Moment moment = moment_of(run, entry);
        throw diverge(fmt::format("{} {} at {}, which the witness does not have there", moment.actor, moment.action,
                                  moment.where));
      }
      performed[step.agent] += op->kind != EventKind::wait || op->event.condition.holds(entry.value) ? 1U : 0U;
    }
  }
  run.finish();
}

MachineOptions options_for(const Witness& witness, const Cast& cast) {
  // Loops need recognising only to tell that the code is stuck in them.
  const bool stuck = witness.finding == FindingKind::deadlock || witness.finding == FindingKind::lost_wakeup;
  return {.processor = witness.processor,
          .guesses = Guesses{stuck && !cast.scripted ? Forgetting::failed_rounds : Forgetting::nothing}};
}

ProcessorResult replay_on(const Cast& cast, const Witness& witness) {
  const auto start = std::chrono::steady_clock::now();
  ProcessorResult result{.processor = witness.processor, .runs = RunCount{1}};
  try {
    Run run{cast, options_for(witness, cast)};
    follow_steps(run, witness);
    result.packets = run.machine.packets_taken();
    const std::optional<Finding> finding = run.machine.fault() ? std::optional{explain(run)} : std::nullopt;
    if (!finding || finding->kind != witness.finding) {
      throw Undecided(fmt::format("diverged at step {} of {}: the run ends in {}, not in {}", run.journal.size(),
                                  witness.steps.size(), finding ? name(finding->kind) : "no finding",
                                  name(witness.finding)));
    }
    result.verdict = Verdict::violation;
    result.finding = finding;
    result.witness = witness;
  } catch (const Undecided& undecided) {
    result.reason = undecided.what();
  }
  result.elapsed = std::chrono::steady_clock::now() - start;
  return result;
}

} // namespace
} // namespace sim

ProcessorResult replay(const Witness& witness) {
  sim::require_valid_witness(witness);
  return sim::replay_on(sim::cast_of(witness), witness);
}

ProcessorResult replay(const Witness& witness, const Scenario& scenario) {
  sim::require_valid_witness(witness);
  require_valid(scenario);
  return sim::replay_on(sim::cast_of(scenario), witness);
}

std::vector<Moment> account_of(const Witness& witness) {
  sim::require_valid_witness(witness);
  const sim::Cast cast = sim::cast_of(witness);
  std::optional<sim::Run> run;
  try {
    sim::follow_steps(run.emplace(cast, sim::options_for(witness, cast)), witness);
  } catch (const sim::Undecided& undecided) {
    if (!run) {
      throw InputError(undecided.what());
    }
  }
  std::vector<Moment> moments;
  for (const sim::Entry& entry : run->journal) {
    moments.push_back(sim::moment_of(*run, entry));
  }
  return moments;
}

} // namespace aqlsim

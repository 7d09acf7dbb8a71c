#include "search/confirm.hpp"

#include "explain/account.hpp"
#include "explain/witness.hpp"
#include "search/shorten.hpp"

namespace aqlsim::sim {

std::optional<Confirmed> confirm(const ThreadBodies& bodies, SearchOptions options, const Sighting& sighting,
                                 const std::function<bool(const Fault&)>& passes) {
  // A fault that has been found is reported, whatever the clock says.
  options.machine.tick = {};
  const auto is_wanted = [&](const Fault& fault) {
    return !sighting.identity || FaultIdentity{fault} == sighting.identity;
  };
  const auto goes_past = [&](const Fault& fault) {
    return (passes && passes(fault)) || (sighting.follows_another && can_go_past(fault) && !is_wanted(fault));
  };
  ReducedMachine reduced{bodies, options};
  reduced.faults.passes = goes_past;
  const std::optional<std::vector<Step>> steps = shortened(reduced, sighting.path, is_wanted);
  if (!steps) {
    return std::nullopt;
  }
  MonitoredMachine machine{bodies, options.machine};
  machine.faults.passes = goes_past;
  Journal journal{machine};
  if (!std::ranges::all_of(*steps, [&](Step step) { return machine.faults.halted() || journal.take(step); })) {
    return std::nullopt;
  }
  if (!machine.faults.halted()) {
    goes_on(machine);
  }
  const std::optional<Fault>& fault = machine.faults.fault();
  if (!fault) {
    return std::nullopt;
  }
  Finding finding = explain(journal, *fault);
  Witness witness = witness_of(journal, *fault, finding.kind);
  return Confirmed{std::move(finding), std::move(witness), machine.packets_taken(), FaultIdentity{*fault}};
}

} // namespace aqlsim::sim

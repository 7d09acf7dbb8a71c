// Repeats a scenario against a packet processor that we play: all of the host backend, and the hip backend but for
// its GPU.
#pragma once

#include "harness/spin.hpp"
#include "played/fetch_unit.hpp"

#include <aqlsim/core/backend.hpp>

#include <span>

namespace aqlsim {

/// Where a campaign runs.
struct Venue {
  /// Arena::size_for bytes.
  Address memory;
  /// Zeroed, one for each queue.
  std::span<Mailbox> mailboxes;
  /// A device runs the fetch units. Otherwise the calling thread does.
  bool on_device = false;
  /// The longest that a fetch unit takes to notice a store.
  Cycles reach;
  /// Called a few times a second.
  std::function<void(const RunResult&)> on_progress;
};

/// Why a played processor cannot run the scenario, as far as that shows without running it.
std::optional<std::string> campaign_refusal(const Scenario& scenario);

/// Throws Unavailable if a thread comes to a MOVDIR64B that this CPU lacks.
RunResult run_campaign(const Scenario& scenario, const RunOptions& options, const Venue& venue);

} // namespace aqlsim

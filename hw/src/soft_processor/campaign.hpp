// Repeats a scenario against the software packet processor. The host backend runs its fetch units on the CPU, and
// the hip backend on a GPU.
#pragma once

#include "harness/spin.hpp"
#include "soft_processor/fetch_unit.hpp"

#include <aqlsim/core/backend.hpp>

#include <span>

namespace aqlsim {

/// Where a campaign runs.
struct CampaignSetup {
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

/// Why the software processor cannot run the scenario, as far as that shows without running it.
std::optional<std::string> campaign_refusal(const Scenario& scenario);

/// Throws Unavailable if a thread comes to a MOVDIR64B that this CPU lacks.
RunResult run_campaign(const Scenario& scenario, const RunOptions& options, const CampaignSetup& setup);

} // namespace aqlsim

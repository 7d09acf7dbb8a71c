#include "harness/cores.hpp"
#include "soft_processor/arena.hpp"
#include "soft_processor/campaign.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/hw/host_backend.hpp>

#include <fmt/core.h>

namespace aqlsim {
namespace {

/// A few trips of a cache line between the most distant cores.
constexpr Cycles reach_of_a_core{4096};
constexpr std::chrono::milliseconds longest_trial_run{250};

struct alignas(4096) HostPage {
  std::array<std::byte, 4096> bytes;
};

} // namespace

std::string HostBackend::hardware() const {
  return fmt::format("{}, {} CPUs", cpu_description(), usable_cores().size());
}

std::optional<std::string> HostBackend::refusal(const Scenario& scenario, const RunOptions& options) {
  try {
    run(scenario, {.processor = options.processor, .runs = RunCount{1}, .deadline = longest_trial_run});
    return std::nullopt;
  } catch (const Unavailable& why) {
    return why.what();
  }
}

RunResult HostBackend::run(const Scenario& scenario, const RunOptions& options) {
  if (const std::optional<std::string> why = campaign_refusal(scenario)) {
    throw Unavailable(*why);
  }
  std::vector<HostPage> memory(Arena::size_for(scenario.layout).value / sizeof(HostPage) + 1);
  std::vector<Mailbox> mailboxes(scenario.layout.queues.size());
  return run_campaign(scenario, options,
                      {.memory = address_of(memory.data()), .mailboxes = mailboxes, .reach = reach_of_a_core});
}

} // namespace aqlsim

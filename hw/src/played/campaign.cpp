#include "played/campaign.hpp"

#include "played/played_queue.hpp"
#include "played/poison.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim {
namespace {

using CampaignClock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds progress_interval{250};
constexpr unsigned polls_per_clock_reading = 1024;

Finding finding_of(const Sighting& sighting) {
  Finding finding{.kind = sighting.kind,
                  .summary = fmt::format("packet {} {}", sighting.packet.id.value, sighting.what),
                  .packet = sighting.packet};
  if (sighting.kind == FindingKind::invalid_packet) {
    Packet packet;
    packet.words = sighting.packet.words;
    finding.summary += fmt::format(": {}", name(defect_of(with_zeros(packet, poisoned_bytes(packet))).value()));
  }
  return finding;
}

class Campaign {
public:
  Campaign(const Scenario& scenario, const RunOptions& options, const Venue& venue, const std::vector<Core>& cores)
      : options_(options), venue_(venue), pinned_(cores.front()), arena_(scenario.layout, venue.memory),
        crew_(scenario, arena_.bindings(), arena_.map(),
              {.with_caller = scenario.layout.queues.empty() && cores.size() <= scenario.thread_count().value,
               .cores = {cores.begin() + 1, cores.end()}}),
        steering_(scenario, options, venue.reach) {
    for (QueueId id; Mailbox & mailbox : venue.mailboxes) {
      queues_.emplace_back(arena_, id, options.processor, Fetcher{mailbox, venue.on_device});
      ++id.value;
    }
  }

  RunResult run() {
    while (result_.runs < options_.runs && !out_of_time()) {
      begin_run();
      const std::optional<CrewState> end = play();
      crew_.stop();
      std::ranges::for_each(queues_, &PlayedQueue::end_run);
      if (end) {
        count_run(*end);
      }
    }
    return summary();
  }

private:
  void begin_run() {
    if (steering_.advance(crew_)) {
      arena_.arrange(steering_.tactic().site, steering_.tactic().straddles);
      steering_.pace(crew_, arena_.bindings());
    }
    arena_.reset();
    steering_.place_lines(arena_.bindings());
    for (PlayedQueue& queue : queues_) {
      queue.begin_run(steering_.tactic().habits);
    }
    crew_.start();
    spin_for(steering_.tactic().habits.delay);
  }

  /// How the threads were when the run ended; empty if it was cut short.
  std::optional<CrewState> play() {
    Backoff backoff;
    for (unsigned polls = 1;; ++polls) {
      const bool long_run = polls % polls_per_clock_reading == 0;
      if (long_run && out_of_time()) {
        return std::nullopt;
      }
      // Threads that keep writing while they wait are never at rest, and must not be held back for good.
      bool moved = any_moves([long_run](PlayedQueue& queue) { return long_run ? queue.relent() : queue.step(); });
      const CrewState state = moved ? CrewState::running : crew_.poll();
      if (state == CrewState::waiting) {
        moved = any_moves([](PlayedQueue& queue) { return queue.relent(); });
      } else if (state == CrewState::stuck || state == CrewState::finished) {
        moved = any_moves([this](PlayedQueue& queue) { return queue.settle(crew_); });
        if (!moved) {
          std::ranges::for_each(queues_, &PlayedQueue::look_for_stranded_packet);
          return state;
        }
      }
      if (state == CrewState::failed || first_sighting() != nullptr) {
        return state;
      }
      if (moved) {
        crew_.disturb();
        backoff.reset();
      } else {
        backoff.idle();
      }
    }
  }

  template <class Act> bool any_moves(Act act) { return std::ranges::count_if(queues_, act) != 0; }

  /// A barrier that waits for good is usually the effect of a finding on another queue.
  [[nodiscard]] const Sighting* first_sighting() const {
    const Sighting* first = nullptr;
    for (const PlayedQueue& queue : queues_) {
      if (queue.sighting() && (first == nullptr || first->kind == FindingKind::deadlock)) {
        first = &*queue.sighting();
      }
    }
    return first;
  }

  void count_run(CrewState end) {
    const Sighting* sighting = first_sighting();
    std::optional<Finding> finding = end == CrewState::failed ? crew_.failure() : std::nullopt;
    if (sighting != nullptr) {
      finding = result_.finding ? Finding{sighting->kind} : finding_of(*sighting);
    } else if (end == CrewState::stuck) {
      finding = Finding{FindingKind::deadlock, "threads wait for what nobody will write"};
    }
    ++result_.runs.value;
    for (const PlayedQueue& queue : queues_) {
      result_.packets.value += queue.taken().value;
    }
    // A moved buffer may break a thread that needs it aligned, which is not the thread's fault.
    const auto only = steering_.tactic().straddles ? FindingKind::stale_kernarg : options_.only_finding;
    if (!finding || finding->kind != only.value_or(finding->kind)) {
      return;
    }
    steering_.reward(finding->kind);
    if (++result_.observed.value == 1) {
      finding->causes = end == CrewState::stuck ? crew_.waits() : finding->causes;
      result_.finding = std::move(finding);
    }
  }

  bool out_of_time() {
    const CampaignClock::time_point now = CampaignClock::now();
    if (venue_.on_progress && now - last_progress_ >= progress_interval) {
      last_progress_ = now;
      venue_.on_progress(summary());
    }
    return (options_.cancel != nullptr && options_.cancel->load()) ||
           std::chrono::duration_cast<std::chrono::milliseconds>(now - start_) >= options_.deadline;
  }

  [[nodiscard]] RunResult summary() const {
    RunResult result = result_;
    result.elapsed = CampaignClock::now() - start_;
    if (result.finding) {
      result.verdict = Verdict::violation;
    } else {
      result.reason = fmt::format("not observed in {} runs", result.runs.value);
    }
    return result;
  }

  const RunOptions& options_;
  const Venue& venue_;
  Pinned pinned_;
  Arena arena_;
  Crew crew_;
  Steering steering_;
  std::vector<PlayedQueue> queues_;
  RunResult result_;
  CampaignClock::time_point start_ = CampaignClock::now();
  CampaignClock::time_point last_progress_ = start_;
};

} // namespace

std::optional<std::string> campaign_refusal(const Scenario& scenario) {
  require_valid(scenario);
  const Layout& layout = scenario.layout;
  if (!layout.kernels.empty()) {
    return "it has GPU kernels";
  }
  if (std::ranges::any_of(layout.queues, &QueueSpec::ring_in_device_memory) ||
      std::ranges::any_of(layout.buffers, [](const BufferSpec& buffer) { return buffer.home.has_value(); })) {
    return "it needs device memory";
  }
  if (usable_cores().size() < 2) {
    return "a reordering shows only between two CPUs, and this process may use one";
  }
  return crew_refusal(scenario);
}

RunResult run_campaign(const Scenario& scenario, const RunOptions& options, const Venue& venue) {
  return Campaign{scenario, options, venue, usable_cores()}.run();
}

} // namespace aqlsim

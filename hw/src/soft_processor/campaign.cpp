#include "soft_processor/campaign.hpp"

#include "soft_processor/poison.hpp"
#include "soft_processor/soft_queue.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim {
namespace {

using CampaignClock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds progress_interval{250};
constexpr unsigned polls_per_clock_reading = 1024;

Finding finding_of(const RawFinding& raw_finding) {
  Finding finding{.kind = raw_finding.kind,
                  .summary = fmt::format("packet {} {}", raw_finding.packet.id.value, raw_finding.what),
                  .packet = raw_finding.packet};
  if (raw_finding.kind == FindingKind::invalid_packet) {
    Packet packet;
    packet.words = raw_finding.packet.words;
    finding.summary += fmt::format(": {}", name(defect_of(with_zeros(packet, poisoned_bytes(packet))).value()));
  }
  return finding;
}

class Campaign {
public:
  Campaign(const Scenario& scenario, const RunOptions& options, const CampaignSetup& setup,
           const std::vector<Core>& cores)
      : options_(options), setup_(setup), pinned_(cores.front()), arena_(scenario.layout, setup.memory),
        native_threads_(scenario, arena_.bindings(), arena_.map(),
                        {.with_caller = scenario.layout.queues.empty() && cores.size() <= scenario.thread_count().value,
                         .cores = {cores.begin() + 1, cores.end()}}),
        steering_(scenario, options, setup.reach) {
    for (QueueId id; Mailbox & mailbox : setup.mailboxes) {
      queues_.emplace_back(arena_, native_threads_.kernarg_sizes(), id, options.processor,
                           Fetcher{mailbox, setup.on_device});
      ++id.value;
    }
  }

  RunResult run() {
    while (result_.runs < options_.runs && !out_of_time()) {
      begin_run();
      const std::optional<ThreadsState> end = run_once();
      native_threads_.stop();
      std::ranges::for_each(queues_, &SoftQueue::end_run);
      if (end) {
        count_run(*end);
      }
    }
    return summary();
  }

private:
  void begin_run() {
    if (steering_.advance(native_threads_)) {
      arena_.arrange(steering_.perturbation().site, steering_.perturbation().straddles);
      steering_.pace(native_threads_, arena_.bindings());
    }
    arena_.reset();
    steering_.place_lines(arena_.bindings());
    for (SoftQueue& queue : queues_) {
      queue.begin_run(steering_.perturbation().policy);
    }
    native_threads_.start();
    spin_for(steering_.perturbation().policy.delay);
  }

  /// How the threads were when the run ended; empty if it was cut short.
  std::optional<ThreadsState> run_once() {
    Backoff backoff;
    for (unsigned polls = 1;; ++polls) {
      const bool long_run = polls % polls_per_clock_reading == 0;
      if (long_run && out_of_time()) {
        return std::nullopt;
      }
      // Threads that keep writing while they wait are never at rest, and must not be held back for good.
      bool moved = any_moves([long_run](SoftQueue& queue) { return long_run ? queue.stop_delaying() : queue.step(); });
      const ThreadsState state = moved ? ThreadsState::running : native_threads_.poll();
      if (state == ThreadsState::waiting) {
        moved = any_moves([](SoftQueue& queue) { return queue.stop_delaying(); });
      } else if (state == ThreadsState::stuck || state == ThreadsState::finished) {
        moved = any_moves([this](SoftQueue& queue) { return queue.settle(native_threads_); });
        if (!moved) {
          std::ranges::for_each(queues_, &SoftQueue::look_for_stranded_packet);
          return state;
        }
      }
      if (state == ThreadsState::failed || first_raw_finding() != nullptr) {
        return state;
      }
      if (moved) {
        native_threads_.disturb();
        backoff.reset();
      } else {
        backoff.idle();
      }
    }
  }

  template <class Act> bool any_moves(Act act) { return std::ranges::count_if(queues_, act) != 0; }

  /// A barrier that waits for good is usually the effect of a finding on another queue.
  [[nodiscard]] const RawFinding* first_raw_finding() const {
    const RawFinding* first = nullptr;
    for (const SoftQueue& queue : queues_) {
      if (queue.raw_finding() && (first == nullptr || first->kind == FindingKind::deadlock)) {
        first = &*queue.raw_finding();
      }
    }
    return first;
  }

  void count_run(ThreadsState end) {
    const RawFinding* raw_finding = first_raw_finding();
    std::optional<Finding> finding = end == ThreadsState::failed ? native_threads_.failure() : std::nullopt;
    if (raw_finding != nullptr) {
      finding = result_.finding ? Finding{raw_finding->kind} : finding_of(*raw_finding);
    } else if (end == ThreadsState::stuck) {
      finding = Finding{FindingKind::deadlock, "threads wait for what nobody will write"};
    }
    ++result_.runs.value;
    for (const SoftQueue& queue : queues_) {
      result_.packets.value += queue.taken().value;
    }
    // A moved buffer may break a thread that needs it aligned, which is not the thread's fault.
    const auto only = steering_.perturbation().straddles ? FindingKind::stale_kernarg : options_.only_finding;
    if (!finding || finding->kind != only.value_or(finding->kind)) {
      return;
    }
    steering_.reward(finding->kind);
    if (++result_.observed.value == 1) {
      finding->causes = end == ThreadsState::stuck ? native_threads_.waits() : finding->causes;
      result_.finding = std::move(finding);
    }
  }

  bool out_of_time() {
    const CampaignClock::time_point now = CampaignClock::now();
    if (setup_.on_progress && now - last_progress_ >= progress_interval) {
      last_progress_ = now;
      setup_.on_progress(summary());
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
  const CampaignSetup& setup_;
  Pinned pinned_;
  Arena arena_;
  NativeThreads native_threads_;
  Steering steering_;
  std::vector<SoftQueue> queues_;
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
  return native_threads_refusal(scenario);
}

RunResult run_campaign(const Scenario& scenario, const RunOptions& options, const CampaignSetup& setup) {
  return Campaign{scenario, options, setup, usable_cores()}.run();
}

} // namespace aqlsim

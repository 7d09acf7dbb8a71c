#include "replay/chains.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/traces/trace_file.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim::trace {

class Replay::State {
public:
  explicit State(std::vector<Observer*> observers) : observers_(std::move(observers)), schedule_(observers_) {}

  void accept(const Record& record) {
    for (Observer* observer : observers_) {
      observer->accept(record);
    }
    // Catching up first lets observers see a setter before the wait that it ended.
    const bool waits = std::holds_alternative<HostWaited>(record.body);
    if (waits) {
      hosts_.end_wait(record);
    }
    std::visit([&](const auto& body) { on(record.origin, body); }, record.body);
    if (!waits) {
      hosts_.end_wait(record);
    }
    schedule_.bound_signals();
  }

  ReplayResult finish() {
    if (result_.total().value == 0 && result_.gap_count == 0) {
      throw InputError(
          result_.source == Source::hip_log
              ? "the log holds no packets; HIP prints them with AMD_LOG_LEVEL=4, or 5 in later 7.x releases"
          : result_.source == Source::profile ? "the profile holds no dispatches; run the profiler with --kernel-trace"
                                              : "the trace holds no packets");
    }
    const std::vector<ThreadWait> threads = hosts_.open_waits();
    const std::optional<Chain> waiting = first_chain_of(schedule_, threads, kernels_);
    result_.chains = chains_of(schedule_, threads, kernels_);
    schedule_.release_external();
    // A stall that one of these would end is in doubt.
    std::string_view doubt;
    bool stalled = explain_stall(threads);
    if (stalled && schedule_.release_reused()) {
      doubt = "packets wait for each other, unless a signal's handle was also used before the log starts";
      stalled = explain_stall(threads);
    }
    if (stalled && schedule_.release_launched()) {
      doubt = "a queue is stalled, unless the read index just past its barrier means that the barrier has completed";
      stalled = explain_stall(threads);
    }
    if (stalled) {
      doubt = {};
    }
    for (const ReplayQueue& queue : schedule_.queues()) {
      if (queue.id) {
        QueueSummary& summary = result_.queues[queue.id->value];
        summary.stalled.value = queue.held().size();
        summary.last_kernel = name_of(queue.ahead.kernel.kernel);
      }
    }
    result_.external_signals = schedule_.external_signals();
    judge(doubt, waiting);
    return std::move(result_);
  }

private:
  struct Progress {
    std::optional<PacketId> next_id;
    QueueSeen last_seen;
  };

  static constexpr std::size_t most_remarks = 8;

  void on(const Origin&, const Started& started) { schedule_.set_source(result_.source = started.source); }
  void on(const Origin& origin, const QueueCreated& created) {
    schedule_.add_queue(origin.process, created);
    result_.queues.push_back({origin.process, created});
    progress_.emplace_back();
  }
  void on(const Origin&, const KernelNamed& named) {
    kernels_.emplace_back(named.name.substr(0, limits::reported_name));
  }
  void on(const Origin& origin, const Submitted& submitted) {
    const PacketKind kind = kind_of(submitted.packet);
    ++result_.packets[static_cast<std::size_t>(kind)].value;
    count_ids(submitted);
    if (!result_.finding) {
      validate(origin, submitted, kind);
    }
    hosts_.note_active(origin);
    if (hosts_.anyone_gave_up()) {
      const Dependencies dependencies = dependencies_of(submitted.packet);
      for (std::size_t index = 0; index < dependencies.count; ++index) {
        hosts_.hand_over(origin.process, dependencies.entries[index].signal);
      }
    }
    schedule_.submit(origin, submitted);
  }
  void on(const Origin& origin, const Snapshot& snapshot) {
    const PacketKind kind = kind_of(snapshot.packet);
    // A recording has shown the packet before; a log at a low level has not.
    result_.packets[static_cast<std::size_t>(kind)].value += result_.source == Source::hip_log ? 1 : 0;
    if (result_.snapshots.size() < most_remarks) {
      result_.snapshots.push_back({snapshot.queue, snapshot.read_index, kind, name_of(snapshot.kernel), origin.line});
    }
  }
  void on(const Origin& origin, const SignalChanged& changed) {
    if (changed.change == SignalChange::stored || changed.change == SignalChange::added) {
      hosts_.note_active(origin);
    }
    if (changed.change == SignalChange::stored || changed.change == SignalChange::created) {
      hosts_.note_reuse(origin.process, changed.signal);
    }
    schedule_.change(origin.process, changed);
  }
  void on(const Origin& origin, const CopySubmitted& copy) {
    ++result_.copies;
    hosts_.note_active(origin);
    for (const Signal dependency : copy.dependencies) {
      hosts_.hand_over(origin.process, dependency);
    }
    schedule_.submit(origin, copy);
  }
  void on(const Origin& origin, const HostWaited& waited) { hosts_.begin_wait(origin, waited); }
  void on(const Origin& origin, const SignalSeen& seen) {
    hosts_.note_seen(origin.process, seen);
    if (!seen.signal.null()) {
      schedule_.see(origin.process, seen);
    }
  }
  void on(const Origin&, const QueueSeen& seen) {
    Progress& progress = progress_.at(seen.queue.value);
    progress.last_seen = seen;
    if (seen.read_index && progress.next_id) {
      schedule_.see_read_index(seen.queue, *seen.read_index, *progress.next_id);
    }
    if (seen.rung_until > seen.write_index && !result_.finding) {
      result_.finding =
          Finding{.kind = FindingKind::doorbell_past_write_index,
                  .summary = fmt::format(
                      "queue {} was rung with {} while its write index was {}; a doorbell names the last packet",
                      seen.queue.value, seen.rung_until.value - 1, seen.write_index.value),
                  .rule = Rule::doorbell_protocol};
    }
  }
  void on(const Origin& origin, const Faulted& faulted) { remark(result_.faults, origin, faulted.message); }
  void on(const Origin& origin, const Gap& gap) {
    ++result_.gap_count;
    remark(result_.gaps, origin, gap.reason);
  }
  void on(const Origin& origin, const Ended&) { hosts_.note_ended(origin.process); }
  void on(const Origin& origin, const HandlerChanged& changed) { hosts_.note_handler(origin, changed); }
  void on(const Origin&, const QueueDestroyed&) {}
  void on(const Origin&, const Doorbell&) {}

  static void remark(std::vector<Remark>& remarks, const Origin& origin, std::string_view text) {
    if (remarks.size() < most_remarks) {
      remarks.push_back({std::string{text}, origin.line});
    }
  }
  [[nodiscard]] std::string name_of(std::optional<KernelId> kernel) const {
    return kernel ? kernels_.at(kernel->value) : "";
  }

  void count_ids(const Submitted& submitted) {
    QueueSummary& queue = result_.queues.at(submitted.queue.value);
    std::optional<PacketId>& next = progress_[submitted.queue.value].next_id;
    if (next && submitted.id < *next) { // printed out of turn
      queue.unseen.value -= queue.unseen.value != 0 ? 1 : 0;
    } else if (next || submitted.read_index ||
               schedule_.recorded()) { // until a read index comes, a log's ids are only a count
      queue.unseen.value += submitted.id.value - next.value_or(submitted.id).value;
      next = submitted.id + PacketCount{1};
    }
    ++queue.packets.value;
  }

  void validate(const Origin& origin, const Submitted& submitted, PacketKind kind) {
    const std::optional<PacketDefect> defect = defect_of(submitted.packet);
    if (!defect && kind != PacketKind::unpublished) {
      return;
    }
    const TracedPacket packet{submitted.queue, submitted.id, kind, name_of(submitted.kernel), origin.line};
    result_.finding =
        Finding{.kind = FindingKind::invalid_packet,
                .summary = fmt::format("{}{}: {}", to_string(packet),
                                       origin.line.value != 0 ? fmt::format(", line {}", origin.line.value) : "",
                                       defect ? name(*defect) : "its header is INVALID, so the queue stops at it"),
                .packet = PacketPicture{submitted.queue, submitted.id, submitted.packet.words},
                .rule = Rule::valid_packet};
  }

  [[nodiscard]] bool is_stalled() const {
    return std::ranges::any_of(schedule_.queues(), [](const ReplayQueue& queue) { return !queue.held().empty(); });
  }

  /// False, leaving the chains as they were, if nothing is stalled.
  bool explain_stall(std::span<const ThreadWait> threads) {
    const bool stalled = is_stalled();
    if (stalled) {
      result_.chains = chains_of(schedule_, threads, kernels_);
    }
    return stalled;
  }

  /// Empty if the chain is a deadlock for certain.
  [[nodiscard]] std::string doubt_about(const Chain& chain) const {
    const Wait& last = chain.waits.back();
    if (chain.end == ChainEnd::cycle || last.signal.null()) {
      return "";
    }
    if (result_.source != Source::recorder || last.packet->kind == PacketKind::barrier_value ||
        result_.gap_count != 0) {
      return "a queue is stalled on a signal that something outside the trace may still set";
    }
    return hosts_.may_act(last.origin.process)
               ? "a queue is stalled on a signal that a running thread or a handler may still set"
               : "";
  }

  /// Empty if every slot that was reserved has had its packet submitted.
  [[nodiscard]] std::string unsubmitted_packet() const {
    for (QueueId queue; queue.value < progress_.size(); ++queue.value) {
      const auto& [submitted, seen] = progress_[queue.value];
      const QueueCreated& created = result_.queues[queue.value].created;
      const PacketId next = submitted.value_or(created.already_running ? seen.write_index : PacketId{});
      if (next >= seen.write_index) {
        continue;
      }
      const PacketId read_index = schedule_.queue(queue).read_index;
      const std::string what = fmt::format("queue {} packet {}", queue.value, next.value);
      // HIP leaves one slot unused.
      if (next + PacketCount{1} >= read_index + PacketCount{created.slots.value}) {
        return fmt::format("{} has no free slot: the read index was last seen at packet {}", what, read_index.value);
      }
      return seen.rung_until > next
                 ? fmt::format("{} had no valid header at any doorbell, and the doorbell was rung up to packet {}",
                               what, seen.rung_until.value - 1)
                 : fmt::format("{} was reserved, and no doorbell reached it", what);
    }
    return "";
  }

  static std::string open_wait(const Chain& chain) {
    const Wait& wait = chain.waits.front();
    if (!wait.setter && chain.end == ChainEnd::unset) {
      return "a thread waits for a signal that no packet is left to set; only a kernel or another thread could";
    }
    return fmt::format("the trace ends while a thread waits for {}; a hang there would look the same",
                       wait.setter ? to_string(*wait.setter) : "something that it does not show");
  }

  void judge(std::string_view doubted_stall, const std::optional<Chain>& waiting) {
    std::string& reason = result_.reason;
    const std::string unsubmitted = unsubmitted_packet();
    if (!doubted_stall.empty()) {
      reason = doubted_stall;
    } else if (is_stalled()) {
      const Chain& worst = result_.chains.front();
      reason = doubt_about(worst);
      // What was never submitted might have set the signal, but could not have broken a cycle.
      if (worst.end != ChainEnd::cycle && !unsubmitted.empty()) {
        reason = unsubmitted;
      }
      if (reason.empty() && !result_.finding) {
        result_.finding =
            Finding{.kind = FindingKind::deadlock,
                    .summary = worst.end == ChainEnd::cycle ? "packets wait for each other in a cycle"
                                                            : "a packet waits for a signal that nothing sets",
                    .causes = causes_of(worst),
                    .rule = Rule::barrier_blocks};
      }
    } else if (!result_.faults.empty() || !result_.snapshots.empty()) {
      reason = "the runtime reported a fault, which no packet or dependency in the trace explains";
    } else if (result_.gap_count != 0) {
      const Remark& gap = result_.gaps.front();
      reason =
          gap.line.value != 0 ? fmt::format("line {}: {}", gap.line.value, gap.text) : "part is missing: " + gap.text;
    } else if (!unsubmitted.empty()) {
      reason = unsubmitted;
    } else if (schedule_.overflowed()) {
      reason = fmt::format("more than {} packets were held behind barriers at one time", limits::held_packets);
    } else if (schedule_.missed_signal()) {
      reason = fmt::format("more than {} signals existed at one time, and a packet may wait for one that was forgotten",
                           limits::live_signals);
    } else if (waiting) {
      reason = open_wait(*waiting);
    }
    if (result_.finding) {
      reason.clear();
    }
    result_.verdict = result_.finding ? Verdict::violation : reason.empty() ? Verdict::clean : Verdict::inconclusive;
  }

  std::vector<Observer*> observers_;
  Schedule schedule_;
  Hosts hosts_{schedule_, observers_};
  ReplayResult result_;
  std::vector<std::string> kernels_;
  std::vector<Progress> progress_;
};

Replay::Replay(std::vector<Observer*> observers) : state_(std::make_unique<State>(std::move(observers))) {}

Replay::~Replay() = default;

void Replay::accept(const Record& record) { state_->accept(record); }

ReplayResult Replay::finish() { return state_->finish(); }

ReplayResult replay(const std::filesystem::path& path, std::vector<Observer*> observers) {
  Replay replay{std::move(observers)};
  read_trace(path, replay);
  try {
    return replay.finish();
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path.string(), error.what()));
  }
}

} // namespace aqlsim::trace

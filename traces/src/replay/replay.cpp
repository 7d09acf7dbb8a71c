#include "replay/chains.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/traces/trace_file.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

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
      end_wait(record.origin);
    }
    std::visit([&](const auto& body) { on(record.origin, body); }, record.body);
    if (!waits && !waiting_.empty()) {
      end_wait(record.origin);
    }
    schedule_.bound_signals();
  }

  ReplayResult finish() {
    if (result_.total().value == 0 && result_.gap_count == 0) {
      throw InputError(
          result_.source == Source::hip_log
              ? "the log holds no packets; HIP prints them with AMD_LOG_LEVEL=4, or 5 in later 7.x releases"
              : "the trace holds no packets");
    }
    std::vector<ThreadWait> threads;
    for (const auto& [actor, wait] : waiting_) {
      if (!ended_.contains(actor.first)) {
        threads.push_back(wait);
      }
    }
    result_.chains = chains_of(schedule_, threads, kernels_);
    schedule_.release_external();
    // A stall that one of these would end is in doubt.
    std::string_view doubt;
    if (explain_stall(threads) && schedule_.release_reused()) {
      doubt = "packets wait for each other, unless a signal's handle was also used before the log starts";
    }
    if (explain_stall(threads) && schedule_.release_launched()) {
      doubt = "a queue is stalled, unless the read index just past its barrier means that the barrier has completed";
    }
    if (explain_stall(threads)) {
      doubt = {};
    }
    for (const Lane& lane : schedule_.lanes()) {
      if (lane.queue) {
        QueueSummary& queue = result_.queues[lane.queue->value];
        queue.stalled.value = lane.held.size();
        queue.last_kernel = name_of(lane.ahead.kernel.kernel);
      }
    }
    result_.external_signals = schedule_.external_signals();
    judge(doubt);
    return std::move(result_);
  }

private:
  using Actor = std::pair<ProcessId, NativeThreadId>;
  static constexpr std::size_t most_remarks = 8;

  void on(const Origin&, const Started& started) { schedule_.set_source(result_.source = started.source); }
  void on(const Origin& origin, const QueueCreated& created) {
    schedule_.add_queue(origin.process, created);
    result_.queues.push_back({origin.process, created});
    next_ids_.emplace_back();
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
    note_active(origin);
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
      note_active(origin);
    }
    schedule_.change(origin.process, changed);
  }
  void on(const Origin& origin, const CopySubmitted& copy) {
    ++result_.copies;
    schedule_.submit(origin, copy);
  }
  void on(const Origin& origin, const HostWaited& waited) {
    waiting_[{origin.process, origin.thread}] = {origin, waited};
    require_few(waiting_.size());
  }
  void on(const Origin& origin, const SignalSeen& seen) { schedule_.see(origin.process, seen); }
  void on(const Origin& origin, const Faulted& faulted) { remark(result_.faults, origin, faulted.message); }
  void on(const Origin& origin, const Gap& gap) {
    ++result_.gap_count;
    remark(result_.gaps, origin, gap.reason);
  }
  void on(const Origin& origin, const Ended&) {
    ended_.insert(origin.process);
    require_few(ended_.size());
  }
  void on(const Origin&, const QueueDestroyed&) {}
  void on(const Origin&, const Doorbell&) {}

  static void require_few(std::size_t threads) {
    if (threads > limits::trace_threads) {
      throw InputError(
          fmt::format("a trace may have {} processes, and as many waiting threads", limits::trace_threads));
    }
  }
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
    std::optional<PacketId>& next = next_ids_[submitted.queue.value];
    if (next && submitted.id < *next) { // printed out of turn
      queue.unseen.value -= queue.unseen.value != 0 ? 1 : 0;
    } else if (next || submitted.read_index) { // until a read index comes, a log's ids are only a count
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

  void note_active(const Origin& origin) {
    if (const Actor actor{origin.process, origin.thread};
        actor != last_active_ && active_.size() < limits::trace_threads) {
      active_.insert(*(last_active_ = actor));
    }
  }

  void end_wait(const Origin& origin) {
    const auto wait = waiting_.find({origin.process, origin.thread});
    if (wait == waiting_.end()) {
      return;
    }
    const Signal signal = wait->second.waited.signal;
    const SignalState* state = schedule_.find(origin.process, signal);
    for (Observer* observer : observers_) {
      observer->waited(wait->second.origin, origin.time, signal, state != nullptr ? state->completed : Serial{});
    }
    waiting_.erase(wait);
  }

  [[nodiscard]] bool is_stalled() const {
    return std::ranges::any_of(schedule_.lanes(), [](const Lane& lane) { return !lane.held.empty(); });
  }

  /// False, leaving the chains as they were, if nothing is stalled.
  bool explain_stall(std::span<const ThreadWait> threads) {
    const bool stalled = is_stalled();
    if (stalled) {
      result_.chains = chains_of(schedule_, threads, kernels_);
    }
    return stalled;
  }

  /// Whether a thread that has submitted or set something could still do so.
  [[nodiscard]] bool host_may_act(ProcessId process) const {
    const auto is_free = [this](const Actor& actor) {
      const auto wait = waiting_.find(actor);
      if (wait == waiting_.end()) {
        return true;
      }
      const SignalState* state = schedule_.find(actor.first, wait->second.waited.signal);
      return state == nullptr || !state->value ||
             wait->second.waited.condition.holds(static_cast<std::uint64_t>(*state->value));
    };
    return !ended_.contains(process) &&
           std::ranges::any_of(active_, [&](const Actor& actor) { return actor.first == process && is_free(actor); });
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
    return host_may_act(last.origin.process) ? "a queue is stalled on a signal that a running thread may still set"
                                             : "";
  }

  [[nodiscard]] bool thread_waits_for_nothing() const {
    return std::ranges::any_of(result_.chains, [this](const Chain& chain) {
      const Origin& origin = chain.waits.front().origin;
      return chain.end == ChainEnd::unset && active_.contains({origin.process, origin.thread}) &&
             !host_may_act(origin.process);
    });
  }

  static bool waits_for_packet(const Chain& chain) { return !chain.waits.front().packet && chain.waits.front().setter; }

  void judge(std::string_view doubted_stall) {
    std::string& reason = result_.reason;
    if (!doubted_stall.empty()) {
      reason = doubted_stall;
    } else if (is_stalled()) {
      const Chain& worst = result_.chains.front();
      reason = doubt_about(worst);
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
    } else if (schedule_.overflowed()) {
      reason = fmt::format("more than {} packets were held behind barriers at one time", limits::held_packets);
    } else if (schedule_.missed_signal()) {
      reason = fmt::format("more than {} signals existed at one time, and a packet may wait for one that was forgotten",
                           limits::live_signals);
    } else if (thread_waits_for_nothing()) {
      reason = "a thread waits for a signal that no packet sets; only a kernel or another thread could";
    } else if (const auto open = std::ranges::find_if(result_.chains, waits_for_packet); open != result_.chains.end()) {
      reason = fmt::format("the trace ends while a thread waits for {}; a hang there would look the same",
                           to_string(*open->waits.front().setter));
    }
    if (result_.finding) {
      reason.clear();
    }
    result_.verdict = result_.finding ? Verdict::violation : reason.empty() ? Verdict::clean : Verdict::inconclusive;
  }

  std::vector<Observer*> observers_;
  Schedule schedule_;
  ReplayResult result_;
  std::vector<std::string> kernels_;
  std::vector<std::optional<PacketId>> next_ids_;
  std::map<Actor, ThreadWait> waiting_;
  std::set<Actor> active_;
  std::optional<Actor> last_active_;
  std::set<ProcessId> ended_;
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

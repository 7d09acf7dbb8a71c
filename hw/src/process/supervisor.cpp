#include "process/supervised_job.hpp"

#include <aqlsim/core/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim {
namespace {

class Supervisor {
public:
  Supervisor(const RunOptions& options, const Supervision& supervision)
      : options_(options), supervision_(supervision) {}

  void hear(std::string_view message) {
    WireReader wire{message};
    switch (wire.take<JobMessage>()) {
    case JobMessage::rings: note_rings(wire.take<RingStates>()); break;
    case JobMessage::report:
      wire(result_);
      note_progress();
      if (supervision_.on_progress) {
        supervision_.on_progress(result_);
      }
      break;
    case JobMessage::finished:
      wire(result_);
      finished_ = true;
      break;
    case JobMessage::failed: failure_ = wire.take<Finding>(); break;
    case JobMessage::unavailable: throw Unavailable(wire.take<std::string>());
    case JobMessage::bad_input: throw InputError(wire.take<std::string>());
    case JobMessage::exception: throw std::runtime_error(wire.take<std::string>());
    }
  }

  WorkerOrder decide() {
    advance_clock();
    if (finished_ || failure_) {
      return WorkerOrder::die; // a process that the job started may be keeping the line open
    }
    const bool cancelled = options_.cancel != nullptr && *options_.cancel;
    const bool late = started_ ? std::chrono::floor<std::chrono::milliseconds>(now_ - *started_) >= options_.deadline
                               : now_ >= supervision_.startup;
    if (!stop_asked_ && (cancelled || late)) {
      stop_asked_ = now_;
    }
    const bool out_of_grace = stop_asked_ && now_ - *stop_asked_ >= supervision_.grace;
    const Duration still = now_ - last_progress_;
    if (rings_.count > 0 &&
        (still >= supervision_.patience || (out_of_grace && !cancelled && still >= supervision_.grace))) {
      const double seconds = std::chrono::duration<double>{still}.count();
      failure_ = Finding{FindingKind::deadlock, fmt::format("the run hung: nothing moved for {:.1f} s", seconds)};
      return WorkerOrder::die;
    }
    if (out_of_grace) {
      cut_short_ = cancelled  ? "cancelled"
                   : started_ ? "the run did not end by its deadline"
                              : "the runtime did not start in time";
      return WorkerOrder::die;
    }
    return stop_asked_ ? WorkerOrder::stop : WorkerOrder::go_on;
  }

  RunResult conclude(ChildExit exit) {
    if (finished_) {
      return result_;
    }
    result_.elapsed = now_;
    if (!failure_ && !cut_short_.empty()) {
      result_.verdict = result_.finding ? Verdict::violation : Verdict::inconclusive;
      result_.reason = cut_short_;
      return result_;
    }
    result_.verdict = Verdict::violation;
    result_.reason.clear();
    result_.finding = with_rings(failure_.value_or(Finding{FindingKind::crash, "the run " + describe(exit)}));
    ++result_.observed.value;
    ++result_.runs.value;
    return result_;
  }

private:
  using Clock = std::chrono::steady_clock;
  using Duration = Clock::duration;

  /// Time in which this process was stopped or starved says nothing about the job.
  void advance_clock() {
    const Clock::time_point tick = Clock::now();
    now_ += std::min<Duration>(tick - last_tick_, std::chrono::milliseconds{250});
    last_tick_ = tick;
  }

  void note_progress() {
    last_progress_ = now_;
    started_ = started_.value_or(now_);
  }

  void note_rings(const RingStates& seen) {
    const auto indices = [](const RingState& ring) { return std::pair{ring.read_index, ring.write_index}; };
    if (seen.count != rings_.count || !std::ranges::equal(seen.rings, rings_.rings, {}, indices, indices)) {
      note_progress();
    }
    rings_ = seen;
  }

  [[nodiscard]] Finding with_rings(Finding finding) const {
    for (std::uint32_t queue = 0; queue < rings_.count; ++queue) {
      const RingState& ring = rings_.rings.at(queue);
      std::string state = fmt::format("read index {}, write index {}", ring.read_index.value, ring.write_index.value);
      if (ring.read_index < ring.write_index) {
        Packet next;
        next.words = ring.next;
        state += fmt::format(", next packet: {}", name(kind_of(next)));
        finding.packet = finding.packet.value_or(PacketPicture{QueueId{queue}, ring.read_index, ring.next});
      }
      finding.causes.push_back({fmt::format("queue {}", queue), state, {}});
    }
    return finding;
  }

  const RunOptions& options_;
  const Supervision& supervision_;
  Clock::time_point last_tick_ = Clock::now();
  Duration now_{};
  Duration last_progress_{};
  std::optional<Duration> started_;
  std::optional<Duration> stop_asked_;
  RingStates rings_;
  RunResult result_;
  bool finished_ = false;
  std::optional<Finding> failure_;
  std::string cut_short_;
};

} // namespace

RunResult supervise(const RunOptions& options, const std::function<RunResult(DeviceRun&)>& job,
                    const Supervision& supervision) {
  Supervisor supervisor{options, supervision};
  return supervisor.conclude(run_worker([&](ParentLine parent) { run_supervised_job(parent, options, job); },
                                        [&](std::string_view message) { supervisor.hear(message); },
                                        [&] { return supervisor.decide(); }));
}

} // namespace aqlsim

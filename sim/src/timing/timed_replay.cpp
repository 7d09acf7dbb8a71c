// Turns a trace's records into batches and completions, which each writer's run then times.
#include "timing/writer_run.hpp"

#include <fmt/core.h>

#include <map>

namespace aqlsim {

class TimedReplay::State {
public:
  explicit State(TimedReplayOptions given) : options(std::move(given)) {
    for (const Writer writer : options.writers) {
      runs_.push_back(std::make_unique<sim::WriterRun>(options, writer));
    }
  }

  void accept(const trace::Record& record) {
    signal_setter_.reset();
    std::visit([&](const auto& body) { on(record.origin, body); }, record.body);
  }

  // The replay reports a packet before the doorbell that ends its batch.
  void completed(const trace::Completion& completion) {
    const trace::Submitted& submitted = completion.submitted;
    sim::TracedCompletion& packet = completions_.emplace_back(
        sim::TracedCompletion{.traits = sim::PacketTraits{submitted.packet}, .serial = completion.serial});
    std::ranges::copy(completion.waited_for, packet.after_packets.begin());
    if (completion.copy) {
      packet.after_thread = thread_of(completion.origin);
    } else {
      packet.queue = submitted.queue;
      packet.after_thread = signal_setter_ ? std::optional{keep_pace(*signal_setter_)} : std::nullopt;
      --queues_[submitted.queue.value].unlaunched.value;
    }
    if (submitted.ran) {
      packet.kernel_time = between(submitted.ran->start, submitted.ran->end);
    } else if (runs_kernel(packet.traits.kind)) {
      packet.kernel_time = options.profile.costs[Cost::kernel];
    }
    if (batch_.packets.value == 0 || completions_.size() > most_deferred) {
      end_batch();
    }
  }

  void waited(const trace::Origin& since, trace::Serial setter) {
    const ThreadId thread = thread_of(since);
    for (const auto& run : runs_) {
      run->wait(thread, setter);
    }
  }

  std::vector<Timing> finish() {
    end_batch();
    std::uint64_t stalled = 0;
    for (const TracedQueue& queue : queues_) {
      stalled += queue.unlaunched.value;
    }
    std::vector<Timing> timings;
    for (const auto& run : runs_) {
      timings.emplace_back(run->summary()).reason =
          stalled != 0 ? fmt::format("the trace never lets {} of its packets complete", stalled) : "";
    }
    return timings;
  }

  const TimedReplayOptions options;

private:
  using Actor = trace::Actor;

  struct TracedQueue {
    trace::QueueCreated created;
    /// Zero until it is used.
    SlotCount slots;
    PacketCount unlaunched;
  };

  /// HIP's default, for a trace that does not say.
  static constexpr SlotCount usual_slots{16384};
  static constexpr std::size_t most_deferred = 4096;
  /// Later ones share the clock of the last.
  static constexpr std::size_t most_threads = 65536;

  template <class Body> void on(const trace::Origin&, const Body&) {}
  void on(const trace::Origin&, const trace::QueueCreated& created) { queues_.push_back({created}); }
  void on(const trace::Origin&, const trace::Doorbell&) { end_batch(); }
  void on(const trace::Origin& origin, const trace::CopySubmitted&) { keep_pace(origin); }
  void on(const trace::Origin& origin, const trace::HostWaited&) {
    end_batch();
    keep_pace(origin);
  }
  void on(const trace::Origin& origin, const trace::SignalChanged&) { signal_setter_ = origin; }

  void on(const trace::Origin& origin, const trace::Submitted& submitted) {
    const ThreadId thread = thread_of(origin);
    TracedQueue& queue = queues_.at(submitted.queue.value);
    if (queue.slots.value == 0) {
      open(queue);
    }
    if (batch_.packets.value != 0 &&
        (batch_.thread != thread || batch_.queue != submitted.queue ||
         batch_.packets.value == std::min<std::uint64_t>(queue.slots.value, limits::batch.value))) {
      end_batch();
    }
    start_ = start_.count() != 0 ? start_ : origin.time;
    if (batch_.packets.value == 0) {
      batch_ = {thread, submitted.queue, time_of(origin)};
    }
    ++batch_.packets.value;
    ++queue.unlaunched.value;
    if (options.kernargs && kernarg_address_of(submitted.packet).value != 0) {
      ++batch_.kernarg_blocks.value;
    }
  }

  void on(const trace::Origin&, const trace::QueueDestroyed& destroyed) {
    end_batch();
    if (TracedQueue& queue = queues_.at(destroyed.queue.value); queue.slots.value != 0 && queue.unlaunched.value == 0) {
      slots_in_use_.value -= std::exchange(queue.slots, {}).value;
      for (const auto& run : runs_) {
        run->close_queue(destroyed.queue);
      }
    }
  }

  void open(TracedQueue& queue) {
    const SlotCount asked = queue.created.slots.value != 0 ? queue.created.slots : usual_slots;
    const SlotCount left{limits::timed_slots.value - std::min(slots_in_use_, limits::timed_slots).value};
    queue.slots.value = std::bit_floor(std::max(std::min({asked, left, limits::slots}).value, 1U));
    slots_in_use_.value += queue.slots.value;
    for (const auto& run : runs_) {
      run->open_queue(queue.created.queue, queue.slots, options.ring.value_or(queue.created.ring));
    }
  }

  void end_batch() {
    for (const auto& run : runs_) {
      if (batch_.packets.value != 0) {
        run->submit(batch_);
      }
      for (const sim::TracedCompletion& packet : completions_) {
        run->complete(packet);
      }
    }
    batch_.packets = {};
    completions_.clear();
  }

  ThreadId keep_pace(const trace::Origin& origin) {
    const ThreadId thread = thread_of(origin);
    for (const auto& run : runs_) {
      run->skip_to(thread, time_of(origin));
    }
    return thread;
  }

  /// Subtracted as integers, since a double has too few digits for a time of day.
  static Nanoseconds between(std::chrono::nanoseconds start, std::chrono::nanoseconds end) {
    const std::uint64_t length = static_cast<std::uint64_t>(end.count()) - static_cast<std::uint64_t>(start.count());
    return Nanoseconds{end > start ? static_cast<double>(length) : 0};
  }

  [[nodiscard]] sim::Instant time_of(const trace::Origin& origin) const {
    return options.pace == Pace::recorded && start_.count() != 0 ? between(start_, origin.time) : sim::Instant{};
  }

  ThreadId thread_of(const trace::Origin& origin) {
    const Actor actor = origin.actor();
    if (last_actor_ != actor) {
      last_actor_ = actor;
      last_thread_ = find_thread(actor);
    }
    return last_thread_;
  }

  ThreadId find_thread(Actor actor) {
    if (const auto known = threads_.find(actor); known != threads_.end()) {
      return known->second;
    }
    if (threads_.size() < most_threads) {
      threads_.emplace(actor, static_cast<std::uint32_t>(threads_.size()));
      std::ranges::for_each(runs_, &sim::WriterRun::add_thread);
    }
    return ThreadId{static_cast<std::uint32_t>(threads_.size() - 1)};
  }

  std::vector<std::unique_ptr<sim::WriterRun>> runs_;
  std::vector<TracedQueue> queues_;
  SlotCount slots_in_use_;
  std::map<Actor, ThreadId> threads_;
  std::optional<Actor> last_actor_;
  ThreadId last_thread_;
  /// The trace's time of its first packet.
  std::chrono::nanoseconds start_{};
  sim::TracedBatch batch_;
  std::vector<sim::TracedCompletion> completions_;
  /// While a record that changes a signal is replayed.
  std::optional<trace::Origin> signal_setter_;
};

TimedReplay::TimedReplay(TimedReplayOptions options) : state_(std::make_unique<State>(std::move(options))) {}

TimedReplay::~TimedReplay() = default;

void TimedReplay::accept(const trace::Record& record) { state_->accept(record); }

void TimedReplay::completed(const trace::Completion& completion) { state_->completed(completion); }

void TimedReplay::waited(const trace::Origin& since, std::chrono::nanoseconds, Signal, trace::Serial setter) {
  state_->waited(since, setter);
}

std::vector<Timing> TimedReplay::finish() { return state_->finish(); }

const TimedReplayOptions& TimedReplay::options() const { return state_->options; }

} // namespace aqlsim

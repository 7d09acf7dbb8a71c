#include "replay/chains.hpp"

#include <aqlsim/traces/timeline.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <list>

namespace aqlsim::trace {

class TraceTimeline::State {
public:
  using Time = std::chrono::nanoseconds;

  explicit State(Timeline& timeline) : timeline_(&timeline) {}

  void accept(const Record& record) {
    if (!zero_ && record.origin.time != Time{}) {
      zero_ = record.origin.time;
    }
    const Time now = since_zero(record.origin.time);
    end_ = std::max(end_, now);
    if (const auto* started = std::get_if<Started>(&record.body)) {
      queue_group_ = started->source == Source::profile ? "queues" : "queues (times assumed)";
    } else if (std::holds_alternative<QueueCreated>(record.body)) {
      queues_.emplace_back();
    } else if (const auto* named = std::get_if<KernelNamed>(&record.body)) {
      kernels_.emplace_back(named->name);
    } else if (const auto* submitted = std::get_if<Submitted>(&record.body);
               submitted != nullptr && shows_submission(record.origin, *submitted)) {
      const Slice store =
          timeline_->slice(thread_track(record.origin), {now, now + submission_time}, "submit " + label_of(*submitted),
                           {{"queue", std::to_string(submitted->queue.value)}, {"line", line_of(record.origin)}});
      queues_.at(submitted->queue.value).stores.push_back(store);
    } else if (const auto* faulted = std::get_if<Faulted>(&record.body)) {
      const Time at = record.origin.time == Time{} ? end_ : now;
      timeline_->slice(thread_track(record.origin), {at, at + packet_time}, "fault", {{"message", faulted->message}});
    } else if (const auto* snapshot = std::get_if<Snapshot>(&record.body)) {
      timeline_->slice(queue_track(snapshot->queue, 0), {end_, end_ + packet_time},
                       "stopped at " + label_of({.packet = snapshot->packet, .kernel = snapshot->kernel}));
    }
  }

  void completed(const Completion& completion) {
    const Submitted& submitted = completion.submitted;
    std::optional<Slice> store;
    if (!completion.copy && shows_submission(completion.origin, submitted)) {
      store = take_store(submitted.queue);
    }
    const auto track_number = [&](std::size_t number) {
      return queue_track(completion.copy ? std::nullopt : std::optional{submitted.queue}, number);
    };
    Interval when{store ? store->end : since_zero(completion.origin.time)};
    if (submitted.ran) {
      when = {since_zero(submitted.ran->start), since_zero(submitted.ran->end)};
    }
    // Copies and profiled kernels may overlap, and then need tracks side by side.
    std::size_t number = 0;
    while ((submitted.ran || completion.copy) && number + 1 < most_overlapping &&
           timeline_->free_from(track_number(number)) > when.start) {
      ++number;
    }
    const Track track = track_number(number);
    if (!submitted.ran) {
      when.end = std::max(when.start, timeline_->free_from(track));
      for (const Serial serial : completion.waited_for) {
        when.end = std::max(when.end, setter(serial).value_or(Slice{}).end);
      }
      when.end += packet_time;
    }
    const Signal signal = submitted.packet.completion_signal();
    const Slice slice = timeline_->slice(track, when, completion.copy ? "copy" : label_of(submitted),
                                         {{"id", completion.copy ? "" : std::to_string(submitted.id.value)},
                                          {"sets", signal.null() ? "" : handle_of(signal)},
                                          {"line", line_of(completion.origin)}});
    end_ = std::max(end_, slice.end);
    if (store) {
      timeline_->arrow(*store, slice, "fetch");
    }
    for (const Serial serial : completion.waited_for) {
      draw_signal(serial, slice);
    }
    if (!signal.null()) {
      const std::size_t place = completion.serial.value % remembered_setters;
      setters_.resize(std::max(setters_.size(), place + 1));
      setters_[place] = {completion.serial, slice};
    }
  }

  void waited(const Origin& since, Time until, Signal signal, Serial serial) {
    draw_signal(serial, timeline_->slice(thread_track(since), {since_zero(since.time), since_zero(until)}, "wait",
                                         {{"signal", handle_of(signal)}, {"line", line_of(since)}}));
  }

  void finish(const ReplayResult& result) {
    const Time end = end_ + std::max(end_ - lead_in, Time{}) / 10 + 10 * packet_time;
    for (QueueId queue; queue.value < queues_.size(); ++queue.value) {
      if (const std::size_t held = queues_[queue.value].stores.size(); held != 0) {
        const Slice store = take_store(queue);
        const std::string why =
            explanation(result, [queue](const Wait& wait) { return wait.packet && wait.packet->queue == queue; });
        timeline_->arrow(store,
                         timeline_->slice(queue_track(queue, 0), {store.end, end}, "stalled",
                                          {{"packets", std::to_string(held)}, {"why", why}}),
                         "fetch");
      }
    }
    for (const Chain& chain : result.chains) {
      if (const Wait& first = chain.waits.front(); !first.packet) {
        timeline_->slice(thread_track(first.origin), {since_zero(first.origin.time), end}, "still waiting",
                         {{"why", explanation(result, [&first](const Wait& wait) { return &wait == &first; })}});
      }
    }
  }

private:
  static constexpr Time submission_time{100};
  static constexpr Time packet_time{1000};
  /// Room for times that step back.
  static constexpr Time lead_in = std::chrono::seconds{1};
  static constexpr std::size_t most_overlapping = 16;
  static constexpr std::size_t most_threads = 1024;
  static constexpr std::size_t remembered_setters = 65536;

  struct QueueTracks {
    std::vector<Track> tracks;
    /// Of the packets that have not completed.
    std::list<Slice> stores;
  };

  /// Most profiles give only the time at which a kernel started.
  static bool shows_submission(const Origin& origin, const Submitted& submitted) {
    return !submitted.ran || submitted.ran->start != origin.time;
  }
  static std::string handle_of(Signal signal) { return fmt::format("{:#x}", signal.handle.value); }
  static std::string line_of(const Origin& origin) {
    return origin.line.value != 0 ? std::to_string(origin.line.value) : "";
  }

  template <class Test> static std::string explanation(const ReplayResult& result, Test involves) {
    const auto chain =
        std::ranges::find_if(result.chains, [&](const Chain& one) { return std::ranges::any_of(one.waits, involves); });
    std::string text;
    for (const Cause& cause : chain == result.chains.end() ? std::vector<Cause>{} : causes_of(*chain)) {
      text += fmt::format("{} {}.\n", cause.actor, cause.action);
    }
    return text;
  }

  [[nodiscard]] Time since_zero(Time time) const {
    constexpr Time longest = std::chrono::days{365};
    const Time offset{static_cast<std::int64_t>(static_cast<std::uint64_t>(time.count()) -
                                                static_cast<std::uint64_t>(zero_.value_or(Time{}).count()))};
    return lead_in + (time == Time{} ? Time{} : std::clamp(offset, -lead_in, longest));
  }

  [[nodiscard]] std::string label_of(const Submitted& submitted) const {
    constexpr std::size_t longest_label = 256;
    return submitted.kernel ? kernels_.at(submitted.kernel->value).substr(0, longest_label)
                            : std::string{name(kind_of(submitted.packet))};
  }

  Slice take_store(QueueId queue) {
    std::list<Slice>& stores = queues_.at(queue.value).stores;
    const Slice store = stores.front();
    stores.pop_front();
    return store;
  }

  Track thread_track(const Origin& origin) {
    std::pair key{origin.process, origin.thread};
    if (threads_.size() >= most_threads && !threads_.contains(key)) {
      key = {};
    }
    const auto [entry, added] = threads_.try_emplace(key);
    if (added) {
      const std::string process = key.first.value != 0 ? fmt::format(" of process {}", key.first.value) : "";
      entry->second = timeline_->track("producers", to_string(key.second) + process);
    }
    return entry->second;
  }

  Track queue_track(std::optional<QueueId> queue, std::size_t number) {
    std::vector<Track>& tracks = queue ? queues_.at(queue->value).tracks : copy_tracks_;
    if (number == tracks.size()) {
      const std::string name = queue ? fmt::format("queue {}", queue->value) : "copies";
      tracks.push_back(timeline_->track(queue_group_, number == 0 ? name : name + ", overlapping"));
    }
    return tracks.at(number);
  }

  [[nodiscard]] std::optional<Slice> setter(Serial serial) const {
    const std::size_t place = serial.value % remembered_setters;
    const bool remembered = serial.value != 0 && place < setters_.size() && setters_[place].first == serial;
    return remembered ? std::optional{setters_[place].second} : std::nullopt;
  }

  void draw_signal(Serial serial, const Slice& waiter) {
    if (const auto from = setter(serial)) {
      timeline_->arrow(*from, waiter, "signal");
    }
  }

  Timeline* timeline_;
  std::string_view queue_group_ = "queues";
  std::optional<Time> zero_;
  Time end_ = lead_in;
  std::vector<std::string> kernels_;
  std::vector<QueueTracks> queues_;
  std::vector<Track> copy_tracks_;
  std::map<std::pair<ProcessId, NativeThreadId>, Track> threads_;
  std::vector<std::pair<Serial, Slice>> setters_;
};

TraceTimeline::TraceTimeline(Timeline& timeline) : state_(std::make_unique<State>(timeline)) {}

TraceTimeline::~TraceTimeline() = default;

void TraceTimeline::accept(const Record& record) { state_->accept(record); }

void TraceTimeline::completed(const Completion& completion) { state_->completed(completion); }

void TraceTimeline::waited(const Origin& since, std::chrono::nanoseconds until, Signal signal, Serial setter) {
  state_->waited(since, until, signal, setter);
}

void TraceTimeline::finish(const ReplayResult& result) { state_->finish(result); }

} // namespace aqlsim::trace

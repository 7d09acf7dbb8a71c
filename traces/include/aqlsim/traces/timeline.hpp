// Timelines for Perfetto (ui.perfetto.dev), in the JSON trace-event format, written as a stream.
#pragma once

#include <aqlsim/core/account.hpp>
#include <aqlsim/core/files.hpp>
#include <aqlsim/traces/recording.hpp>
#include <aqlsim/traces/replay.hpp>

#include <map>

namespace aqlsim::trace {

using Track = Strong<struct TrackTag, std::uint32_t>;

/// Where a slice was drawn.
struct Slice {
  Track track;
  std::chrono::nanoseconds start{};
  std::chrono::nanoseconds end{};
};

class Timeline {
public:
  using Details = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  explicit Timeline(Output output);

  /// Adds a track. Groups are listed in the order in which they are first named.
  Track track(std::string_view group, std::string_view name);
  /// Slices of a track cannot overlap, so it starts no sooner than `free_from`. Empty details are left out.
  Slice slice(Track track, Interval when, std::string_view name, Details details = {});
  [[nodiscard]] std::chrono::nanoseconds free_from(Track track) const { return tracks_.at(track.value).free_from; }
  /// Left out if `to` is over before `from` starts, since Perfetto draws no arrow back in time.
  void arrow(const Slice& from, const Slice& to, std::string_view name);
  void finish();

private:
  struct TrackState {
    std::uint32_t group = 0;
    std::chrono::nanoseconds free_from{};
  };

  void begin_event(char phase, Track track, std::string_view name);
  void add_time(std::string_view key, std::chrono::nanoseconds time);

  Output output_;
  std::string text_;
  std::map<std::string, std::uint32_t, std::less<>> groups_;
  std::vector<TrackState> tracks_;
  std::uint64_t arrows_ = 0;
};

/// A timeline that takes the place of `path` once it is whole.
class TimelineFile {
public:
  explicit TimelineFile(const std::filesystem::path& path) : file_(path) {}

  Timeline& timeline() { return timeline_; }
  void commit() {
    timeline_.finish();
    file_.commit();
  }

private:
  AtomicFile file_;
  Timeline timeline_{[this](std::string_view text) { file_.write(text); }};
};

/// Draws a witness's account, a step to a microsecond: producers, their buffers, queues and caches, with arrows
/// from each store to where it lands and on to what reads it. The finding comes last.
void draw_witness(Timeline& timeline, std::span<const Moment> account, const std::optional<Finding>& finding);

/// Draws a Replay: threads with their submissions and waits, queues with their packets, and arrows from submission
/// to packet and from setter to waiter. Only a profile says when kernels ran; other packets get a microsecond.
class TraceTimeline final : public Observer {
public:
  /// The timeline must outlive it.
  explicit TraceTimeline(Timeline& timeline);
  ~TraceTimeline() override;

  void accept(const Record& record) override;
  void completed(const Completion& completion) override;
  void waited(const Origin& since, std::chrono::nanoseconds until, Signal signal, Serial setter) override;
  /// Draws what is still waiting.
  void finish(const ReplayResult& result);

private:
  class State;
  std::unique_ptr<State> state_;
};

} // namespace aqlsim::trace

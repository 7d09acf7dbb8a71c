// Would a writer be safe for this program? A trace shows who submitted what, in which batches, but no stores or
// fences. So a writer is assumed, and each different run of consecutive packets in a queue becomes a scenario.
#pragma once

#include <aqlsim/core/backend.hpp>
#include <aqlsim/traces/replay.hpp>

#include <set>

namespace aqlsim {

namespace limits {
inline constexpr PacketCount window_packets{8};
/// Different windows that are kept. With more, a search that finds nothing is inconclusive.
inline constexpr std::size_t windows = 16384;
} // namespace limits

namespace trace {

struct PatternOptions {
  Writer writer;
  /// In place of what the trace says, or of write-back if it does not.
  std::optional<MemoryType> ring;
  PacketCount window{4};
};

/// Where in the trace a window first occurs.
struct WindowPlace {
  QueueId queue;
  PacketId first;
  LineNumber line;
};

struct PatternResult {
  /// Clean only if every window was searched to its end. The finding and witness number things within the window.
  RunResult run;
  std::size_t searched = 0;
  /// Of the finding.
  std::optional<WindowPlace> place;
};

/// Collects the windows, as an observer of a Replay or as the sink of a trace.
class SubmissionPattern final : public Observer {
public:
  /// Throws InputError if the window's size is past its limit.
  explicit SubmissionPattern(PatternOptions options);

  void accept(const Record& record) override;
  /// Call it after the last record, and before anything below.
  void finish();

  /// How many different windows there are.
  [[nodiscard]] std::size_t size() const { return windows_.size(); }
  /// The window's threads run at once, without a lock, and its packets have no signals.
  [[nodiscard]] Scenario scenario(std::size_t window) const;
  /// What is assumed and what is covered, in a sentence.
  [[nodiscard]] std::string scope() const;

  /// Runs the windows in turn, up to the first finding. `options.deadline` is for all of them.
  [[nodiscard]] PatternResult search(Backend& backend, RunOptions options) const;

private:
  enum class PacketShape : std::uint8_t { dispatch, dispatch_with_kernargs, barrier, barrier_value };
  struct Step {
    std::uint8_t thread = 0;
    PacketShape packet{};
    bool rings = false;
    auto operator<=>(const Step&) const = default;
  };
  struct Shape {
    std::array<Step, limits::window_packets.value> steps{};
    std::uint8_t size = 0;
    MemoryType ring{};
    SlotCount slots;
    auto operator<=>(const Shape&) const = default;
  };
  struct Recent {
    NativeThreadId thread;
    Step step;
    WindowPlace place;
  };
  struct Stream {
    QueueCreated created;
    std::vector<Recent> recent;
  };
  struct Producer;

  void note_window(const Stream& stream);

  PatternOptions options_;
  std::vector<Stream> streams_;
  std::set<Shape> known_;
  std::vector<std::pair<Shape, WindowPlace>> windows_;
  bool too_many_ = false;
  bool nameless_threads_ = false;
};

} // namespace trace
} // namespace aqlsim

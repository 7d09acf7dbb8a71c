// What a trace's submissions would cost with each writer, worked out as the trace streams by:
//
//   TimedReplay timed;
//   trace::replay("app.aqltrace", {&timed});
//   std::cout << side_by_side(timed.finish());
#pragma once

#include <aqlsim/core/trace_observer.hpp>
#include <aqlsim/sim/timing.hpp>

#include <memory>

namespace aqlsim {

enum class Pace : std::uint8_t {
  /// No thread acts sooner than the trace says that it did.
  recorded,
  /// Threads take no time between submissions, and wait only for slots and signals.
  full,
};
constexpr auto names_of(Pace) { return name_list("recorded", "full"); }

struct TimedReplayOptions {
  Profile profile = default_profile();
  Pace pace = Pace::recorded;
  std::vector<Writer> writers = each_writer();
  Processor processor = Processor::amd;
  /// In place of the trace's own.
  std::optional<MemoryType> ring;
  /// Whether 64 bytes of kernargs are written for a dispatch that has any. No trace gives their real size.
  bool kernargs = true;
};

namespace limits {
/// Of all the rings in use. A queue that finds them taken gets a smaller ring.
inline constexpr SlotCount timed_slots{1U << 20U};
/// A packet that completed this many packets earlier no longer delays one that waits for it.
inline constexpr std::size_t timed_history = 65536;
} // namespace limits

class TimedReplay final : public trace::Observer {
public:
  explicit TimedReplay(TimedReplayOptions options = {});
  ~TimedReplay() override;

  void accept(const trace::Record& record) override;
  void completed(const trace::Completion& completion) override;
  void waited(const trace::Origin& since, std::chrono::nanoseconds until, Signal signal, trace::Serial setter) override;

  /// One for each writer, once the replay has finished.
  std::vector<Timing> finish();
  [[nodiscard]] const TimedReplayOptions& options() const;

private:
  class State;
  std::unique_ptr<State> state_;
};

} // namespace aqlsim

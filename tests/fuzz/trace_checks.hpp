// Sends a trace through everything that consumes one.
#pragma once

#include <aqlsim/sim/timed_replay.hpp>
#include <aqlsim/traces/pattern.hpp>
#include <aqlsim/traces/timeline.hpp>
#include <aqlsim/traces/trace_file.hpp>

#include <stdexcept>
#include <utility>

namespace aqlsim::test {

/// What an importer gives must survive a recording, whose reader enforces the rules of a trace.
class RoundTrip final : public trace::Observer {
public:
  void accept(const trace::Record& record) override {
    writer_.accept(record);
    lines_.accept(record);
  }

  void verify() {
    writer_.finish();
    lines_.flush();
    const std::string expected = std::exchange(text_, {});
    try {
      trace::parse_trace(file_, lines_);
    } catch (const std::exception& error) {
      throw std::logic_error(error.what());
    }
    lines_.flush();
    if (text_ != expected) {
      throw std::logic_error("the records changed in a recording");
    }
  }

private:
  std::string file_;
  std::string text_;
  trace::RecordingWriter writer_{[this](std::string_view bytes) { file_ += bytes; }};
  trace::JsonLinesWriter lines_{[this](std::string_view bytes) { text_ += bytes; }};
};

inline void consume_trace(std::string_view bytes) {
  RoundTrip round_trip;
  trace::SubmissionPattern pattern{{}};
  trace::Timeline timeline{[](std::string_view) {}};
  trace::TraceTimeline drawer{timeline};
  TimedReplay timed{{.writers = {Writer{WriterKind::nt}}}};
  trace::Replay replay{{&round_trip, &pattern, &drawer, &timed}};
  trace::parse_trace(bytes, replay);
  const trace::ReplayResult result = replay.finish();
  if (result.report().find('\x1B') != std::string::npos) {
    throw std::logic_error("a report holds a control character");
  }
  for (const trace::QueueSummary& queue : result.queues) {
    if (result.verdict == Verdict::clean && (queue.stalled.value != 0 || result.gap_count != 0)) {
      throw std::logic_error("a stalled or incomplete trace is called clean");
    }
  }
  drawer.finish(result);
  timed.finish();
  pattern.finish();
  if (pattern.size() != 0) {
    require_valid(pattern.scenario(0));
  }
  round_trip.verify();
}

} // namespace aqlsim::test

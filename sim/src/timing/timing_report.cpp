#include <aqlsim/sim/timing.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace aqlsim {
namespace {

class TimingTable {
public:
  explicit TimingTable(std::span<const Timing> timings) : timings_(timings) {
    for (const Timing& timing : timings) {
      width_ = std::max(width_, printable(timing.name).size());
    }
  }

  template <class Cell> void row(std::string_view label, Cell cell) {
    text += fmt::format("{:<26}", label);
    for (const Timing& timing : timings_) {
      text += fmt::format("  {:>{}}", cell(timing), width_);
    }
    text += '\n';
  }

  void latency(std::string_view heading, Latency Timing::* of) {
    text += fmt::format("{}\n", heading);
    for (const auto& [label, figure] : {std::pair{"  median", &Latency::p50},
                                        {"  90th percentile", &Latency::p90},
                                        {"  99th percentile", &Latency::p99},
                                        {"  longest", &Latency::max}}) {
      row(label, [of, shown = figure](const Timing& timing) { return to_string(timing.*of.*shown); });
    }
  }

  template <class Enum> void shares(std::string_view heading, EnumMap<Enum, Nanoseconds> Timing::* of) {
    text += fmt::format("{}\n", heading);
    for (const Enum key : EnumMap<Enum, Nanoseconds>::keys()) {
      if (std::ranges::any_of(timings_, [&](const Timing& timing) { return (timing.*of)[key].count() > 0; })) {
        row(fmt::format("  {}", name(key)), [&](const Timing& timing) {
          const Nanoseconds all = std::reduce((timing.*of).values.begin(), (timing.*of).values.end());
          return fmt::format("{:.1f}%", all.count() > 0 ? 100 * ((timing.*of)[key] / all) : 0);
        });
      }
    }
  }

  std::string text;

private:
  std::span<const Timing> timings_;
  std::size_t width_ = 10;
};

} // namespace

double Timing::packets_per_second() const {
  return elapsed.count() > 0 ? static_cast<double>(packets.value) / std::chrono::duration<double>{elapsed}.count() : 0;
}

Nanoseconds Timing::submitting() const {
  return threads[ThreadTime::instructions] + threads[ThreadTime::cache_miss] + threads[ThreadTime::store_drain] +
         threads[ThreadTime::device_read];
}

std::string to_string(Nanoseconds time) {
  double number = time.count();
  for (const std::string_view unit : {"ns", "us", "ms"}) {
    if (number < 999.5) {
      return fmt::format("{:.3g} {}", number, unit);
    }
    number /= 1000;
  }
  return fmt::format("{:.2f} s", number);
}

std::string side_by_side(std::span<const Timing> timings) {
  TimingTable table{timings};
  table.row("", [](const Timing& timing) { return printable(timing.name); });
  table.row("elapsed", [](const Timing& timing) { return to_string(timing.elapsed); });
  const bool has_packets = std::ranges::any_of(timings, [](const Timing& timing) { return timing.packets.value != 0; });
  if (has_packets) {
    table.row("packets", [](const Timing& timing) { return timing.packets.value; });
    table.row("packets a second",
              [](const Timing& timing) { return fmt::format("{:.0f}", timing.packets_per_second()); });
    table.row("CPU time a packet", [](const Timing& timing) {
      return to_string(timing.submitting() / static_cast<double>(std::max<std::uint64_t>(timing.packets.value, 1)));
    });
    table.row("slots in use, mean", [](const Timing& timing) { return fmt::format("{:.1f}", timing.mean_occupancy); });
    table.row("slots in use, peak", [](const Timing& timing) { return timing.peak_occupancy.value; });
    table.latency("first store to launch", &Timing::to_launch);
    table.latency("first store to completion", &Timing::to_completion);
    table.shares("the processors' time", &Timing::queues);
  }
  table.shares("the threads' time", &Timing::threads);
  for (const Timing& timing : timings) {
    if (!timing.finished()) {
      table.text += fmt::format("\n{} ended early: {}", printable(timing.name),
                                timing.finding ? report(*timing.finding) : printable(timing.reason) + '\n');
    }
  }
  return table.text;
}

} // namespace aqlsim

#include "json/json_text.hpp"

#include <aqlsim/traces/timeline.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace aqlsim::trace {

Timeline::Timeline(Output output) : output_(std::move(output)), text_(R"({"displayTimeUnit":"ns","traceEvents":[)") {}

Track Timeline::track(std::string_view group, std::string_view name) {
  const auto [entry, added] = groups_.try_emplace(std::string{group}, groups_.size() + 1);
  const Track track{static_cast<std::uint32_t>(tracks_.size())};
  tracks_.push_back({entry->second});
  const auto label = [&](std::string_view what, std::string_view text) {
    begin_event('M', track, what);
    text_ += R"(,"args":{"name":)";
    append_json_string(text_, text);
    text_ += "}}";
  };
  if (added) {
    label("process_name", group);
  }
  // Viewers print the id after the name.
  label("thread_name", fmt::format("{}, track", name));
  return track;
}

Slice Timeline::slice(Track track, Interval when, std::string_view name, Details details) {
  // A viewer keeps microseconds in a double, which holds whole nanoseconds only for some days.
  constexpr std::chrono::nanoseconds latest = std::chrono::days{3650};
  constexpr std::chrono::nanoseconds shortest{4};
  std::chrono::nanoseconds& free_from = tracks_.at(track.value).free_from;
  const auto start = std::max(std::min(when.start, latest), free_from);
  free_from = std::max(std::min(when.end, latest), start + shortest);
  begin_event('X', track, name);
  add_time("ts", start);
  add_time("dur", free_from - start);
  text_ += R"(,"args":{)";
  for (const auto& [key, value] : details) {
    if (!value.empty()) {
      text_ += text_.back() == '{' ? "" : ",";
      append_json_string(text_, key);
      text_ += ':';
      append_json_string(text_, value);
    }
  }
  text_ += "}}";
  return {track, start, free_from};
}

void Timeline::arrow(const Slice& from, const Slice& to, std::string_view name) {
  // Each end binds to the slice that is open at its time, so both keep clear of the slices' edges.
  constexpr std::chrono::nanoseconds inside{1};
  const auto arrives = std::max(from.start + inside, to.start) + inside;
  if (arrives >= to.end) {
    return;
  }
  ++arrows_;
  for (const bool leaves : {true, false}) {
    begin_event(leaves ? 's' : 'f', (leaves ? from : to).track, name);
    add_time("ts", leaves ? from.start + inside : arrives);
    fmt::format_to(std::back_inserter(text_), R"(,"cat":"aql","bp":"e","id":{}}})", arrows_);
  }
}

void Timeline::finish() {
  output_(text_ += "\n]}\n");
  text_.clear();
}

void Timeline::begin_event(char phase, Track track, std::string_view name) {
  const bool first = text_.ends_with('[');
  if (text_.size() >= std::size_t{1} << 16U) {
    output_(text_);
    text_.clear();
  }
  // Perfetto takes a thread whose id is a process's id for that process's main thread.
  constexpr std::uint32_t first_thread = 100;
  fmt::format_to(std::back_inserter(text_), R"({}{{"ph":"{}","pid":{},"tid":{},"name":)", first ? "\n" : ",\n", phase,
                 tracks_.at(track.value).group, first_thread + track.value);
  append_json_string(text_, name);
}

void Timeline::add_time(std::string_view key, std::chrono::nanoseconds time) {
  fmt::format_to(std::back_inserter(text_), R"(,"{}":{}.{:03})", key, time.count() / 1000, time.count() % 1000);
}

} // namespace aqlsim::trace

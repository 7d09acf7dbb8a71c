#include "import/log_message.hpp"

#include "import/cursor.hpp"

#include <algorithm>

namespace aqlsim::trace {
namespace {

constexpr bool starts_with_level(std::string_view text) {
  return text.size() > 3 && text[0] == ':' && is_digit(text[1]) && text[2] == ':';
}

/// Moves past ":4:file.cpp :", or past the ":amd_file.cpp :" of ROCr, which prints no level.
bool take_place(Cursor& cursor) {
  const std::string_view text = cursor.rest();
  const std::size_t start = starts_with_level(text) ? 3 : text.starts_with(":amd_") ? 1 : 0;
  if (start == 0) {
    return false;
  }
  constexpr std::size_t longest_path = 512;
  const std::string_view rest = text.substr(start, longest_path);
  const std::size_t end = rest.find(':');
  const std::string_view file = rest.substr(0, std::min(end, rest.find(' ')));
  if (end == rest.npos ||
      !(file.ends_with(".cpp") || file.ends_with(".hpp") || file.ends_with(".h") || file.ends_with(".cc"))) {
    return false;
  }
  cursor = Cursor{text.substr(start + end + 1)};
  return true;
}

/// "7: [tid:0x7f00]", "[pid:7 tid: 0x7f00]", "7: [7f00]", "[7f00]!" or nothing.
void take_actor(Cursor& cursor, Origin& origin) {
  Cursor ahead = cursor;
  if (const auto process = ahead.decimal(); process && ahead.take(':')) {
    origin.process.value = static_cast<std::uint32_t>(*process);
    cursor = ahead;
  }
  ahead = cursor;
  if (!ahead.take('[')) {
    return;
  }
  if (ahead.take("pid:")) {
    origin.process.value = static_cast<std::uint32_t>(ahead.decimal().value_or(0));
  }
  ahead.take("tid:");
  if (const auto thread = ahead.hex(); thread && ahead.take(']')) {
    origin.thread.value = *thread;
    ahead.take('!');
    cursor = ahead;
  }
}

bool may_block(std::string_view call) {
  return contains(call, "Synchronize") || (call.starts_with("hipMemcpy") && !contains(call, "Async")) ||
         call == "hipFree" || call == "hipHostFree" || call == "hipStreamDestroy";
}

/// "hipFree ( 0x7f00 )" or "hipFree: Returned hipSuccess".
MessageKind kind_of_call(Cursor cursor) {
  using enum MessageKind;
  const std::string_view call = cursor.take_while([](char letter) { return is_word_letter(letter); });
  const bool begins = cursor.take('(');
  if (!begins && !cursor.take(": Returned")) {
    return other;
  }
  const bool query = call.starts_with("hipStreamQuery") || call == "hipEventQuery" || call == "hipEventElapsedTime";
  if (begins) {
    return query ? query_began : may_block(call) ? call_began : other_call;
  }
  if (cursor.take("hipError")) {
    if (query && cursor.take("NotReady")) {
      return not_ready;
    }
    // A launch that HIP refuses gets the first of these too.
    if ((cursor.take("LaunchFailure") && !contains(call, "Launch")) || cursor.take("IllegalAddress") ||
        cursor.take("LaunchTimeOut") || cursor.take("Assert")) {
      return fault;
    }
  }
  return query ? ready : may_block(call) ? call_ended : other_call;
}

MessageKind take_kind(Cursor& cursor) {
  using enum MessageKind;
  if (cursor.rest().starts_with("hip")) {
    return kind_of_call(cursor);
  }
  static constexpr auto openings = std::to_array<std::pair<std::string_view, MessageKind>>({
      {"ShaderName :", kernel_name},
      {"Graph ShaderName :", kernel_name},
      {"Graph shader name :", kernel_name},
      {"Kernel Name:", kernel_name},
      {"Initializing HSA stack", runtime_started},
      {"Initalizing runtime stack", runtime_started},
      {"Created SWq=", queue_created},
      {"created hardware queue", queue_created},
      {"Created hardware queue", queue_created},
      {"HSA Async Copy", copy},
      {"HSA Asycn Copy", copy},
      {"HSA Copy", copy},
      {"Handler: value(", handler},
      {"Host wait on completion_signal=", wait},
      {"Host blocked wait for Signal = (", wait},
      {"Host active wait for Signal = (", active_wait},
      {"Memory Fault Error", fault},
      {"HW Exception Error", fault},
      {"Device not Stable", fault},
      {"Callback: Queue", fault},
      {"Device::callbackQueue", fault},
      {"Failed signal [", fault},
      {"Failed blocking queue wait", fault},
      {"Marker queued to 0x", finish_began},
      {"All commands finished", finish_ended},
      {"waiting for event", event_wait_began},
      {"Waiting for event", event_wait_began},
      {"event 0x", event_wait_ended},
      {"Event 0x", event_wait_ended},
  });
  // Most messages are of no interest, and their first letter shows it.
  static constexpr auto initials = [] {
    std::array<bool, 256> table{};
    for (const auto& opening : openings) {
      table[static_cast<unsigned char>(opening.first.front())] = true;
    }
    return table;
  }();
  if (cursor.rest().empty() || !initials[static_cast<unsigned char>(cursor.rest().front())] ||
      cursor.rest().substr(1).starts_with("Wq=")) {
    return other;
  }
  for (const auto& [words, kind] : openings) {
    if (cursor.take(words)) {
      return kind;
    }
  }
  return other;
}

} // namespace

[[gnu::flatten]] std::size_t find_prefix(std::string_view text) {
  // The dot of the file's name is much rarer than a colon.
  constexpr std::size_t before_file = std::string_view{":4"}.size();
  for (std::size_t dot = text.find('.'); dot != text.npos; dot = text.find('.', text.find(':', dot))) {
    const std::size_t colon = text.rfind(':', dot);
    if (colon == text.npos) {
      continue;
    }
    const bool has_level = colon >= before_file && starts_with_level(text.substr(colon - before_file));
    const std::size_t start = has_level ? colon - before_file : colon;
    if (Cursor cursor{text.substr(start)}; take_place(cursor)) {
      return start;
    }
  }
  return text.npos;
}

[[gnu::flatten]] Message parse_message(std::string_view text, LineNumber line) {
  Message message{.origin = {.line = line}};
  message.level = starts_with_level(text) ? static_cast<std::uint8_t>(text[1] - '0') : 0;
  Cursor cursor{text};
  if (take_place(cursor) && cursor.decimal() && cursor.take(':')) {
    const std::uint64_t microseconds = cursor.decimal().value_or(0);
    message.origin.time = std::chrono::nanoseconds{static_cast<std::int64_t>(microseconds * 1000)};
    cursor.take('d');
    cursor.take("us:");
  }
  take_actor(cursor, message.origin);
  // HIP colours the start of each call. Pasting spells the escape out, or drops it.
  if (cursor.take("\x1B[32m") || cursor.take("^[[32m") || cursor.take("[32m")) {
    cursor.skip_blanks();
  }
  message.text = cursor.rest();
  message.kind = take_kind(cursor);
  message.details = cursor.rest();
  return message;
}

bool reports_fault(std::string_view text) {
  return std::ranges::any_of(name_list("Memory access fault by GPU", "HW Exception by GPU",
                                       "Memory critical error by agent", "inactivated due to async error",
                                       "HSA_STATUS_ERROR_", "VGPU(0x"),
                             [text](std::string_view words) { return contains(text, words); });
}

} // namespace aqlsim::trace

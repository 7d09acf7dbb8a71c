// Finds the messages in a log as it was saved: coloured, wrapped, and mixed with whatever else was printed.
#include "import/cursor.hpp"
#include "import/log_message.hpp"
#include "import/readers.hpp"

#include <aqlsim/core/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace aqlsim::trace {
namespace {

/// A terminal's control sequences, also as `cat -v` and `script` show them, and the no-break spaces of web pages.
std::string_view plain_text(std::string_view text, std::string& storage) {
  constexpr std::array<std::string_view, 3> openings{"\x1B[", "^[[", "\xC2\xA0"};
  if (std::ranges::none_of(openings, [text](std::string_view opening) { return contains(text, opening); })) {
    return text;
  }
  storage.clear();
  while (!text.empty()) {
    const auto* const opening =
        std::ranges::find_if(openings, [text](std::string_view start) { return text.starts_with(start); });
    if (opening == openings.end()) {
      storage += text.front();
      text.remove_prefix(1);
    } else if (*opening == openings.back()) {
      storage += ' ';
      text.remove_prefix(opening->size());
    } else {
      const std::size_t last = text.find_first_not_of("0123456789;?", opening->size());
      text.remove_prefix(std::min(last, text.size() - 1) + 1);
    }
  }
  return storage;
}

/// A message, with the lines without a prefix that follow it. Those may be the rest of it or other output; since
/// parsers ignore what follows the last field, it matters only whether the two sides of a break are one word.
class PendingMessage {
public:
  void start(std::string_view text, LineNumber line, std::string_view margin) {
    text_ = trimmed(text);
    margin_ = margin;
    line_ = line;
    pieces_ = 1;
    width_ = text.size() + margin.size();
    wraps_evenly_ = false;
  }
  void clear() { pieces_ = 0; }
  [[nodiscard]] bool empty() const { return pieces_ == 0; }
  [[nodiscard]] Message message() const { return parse_message(text_, line_); }

  /// False if `line` starts something else.
  bool extend(std::string_view line) {
    constexpr std::size_t most_pieces = 128;
    constexpr std::size_t longest_message = 8192;
    if (empty() || pieces_ == most_pieces || text_.size() + line.size() > longest_message) {
      return false;
    }
    const std::string_view piece = trimmed(line.substr(line.starts_with(margin_) ? margin_.size() : 0));
    const Message so_far = message();
    if (!continues(so_far, piece)) {
      return false;
    }
    if (!piece.empty()) {
      text_.append(is_one_word(piece) ? "" : " ").append(piece);
      wraps_evenly_ = line.size() == width_;
      width_ = line.size();
    }
    ++pieces_;
    return true;
  }

private:
  static bool continues(const Message& so_far, std::string_view piece) {
    if (so_far.kind == MessageKind::kernel_name) {
      return std::ranges::all_of(piece, [](char letter) { return is_word_letter(letter) || letter == '.'; });
    }
    if (contains(piece, "VGPU=") || contains(piece, "Kernel Name:") ||
        parse_message(piece, {}).kind != MessageKind::other) {
      // Unless the break fell just after the prefix.
      return so_far.text.empty();
    }
    const bool has_packet = find_packet(so_far.text) != std::string_view::npos;
    const bool names_queue = contains(piece, "HWq=") || piece.starts_with("SWq=");
    if (has_packet) {
      return !names_queue && find_packet(piece) == std::string_view::npos;
    }
    return so_far.kind == MessageKind::other || find_packet(piece) == std::string_view::npos;
  }

  [[nodiscard]] bool is_one_word(std::string_view piece) const {
    const std::string_view text = text_;
    const std::size_t digits = text.size() - (text.find_last_not_of("0123456789abcdef") + 1);
    const std::string_view before = text.substr(0, text.size() - digits);
    const bool in_number = digits != 0 && (before.ends_with("0x") || before.ends_with('='));
    if (!in_number || !is_hex_digit(piece.front())) {
      return true;
    }
    if (piece.starts_with("0x") || piece.starts_with("co")) { // the next field
      return false;
    }
    // Only these two can end a message, so only they can be followed by a program's own numbers.
    if (before.ends_with("completion_signal=0x")) {
      constexpr std::size_t handle_digits = 12;
      return !text.ends_with("x0") &&
             digits + std::min(piece.find_first_not_of("0123456789abcdef"), piece.size()) <= handle_digits &&
             (wraps_evenly_ || !contains(piece, " ") || contains(piece, "="));
    }
    if (!before.ends_with("wptr=")) {
      return true;
    }
    Cursor read_index{text};
    const bool too_short =
        read_index.find("rptr=") && read_index.decimal() > Cursor{text.substr(before.size())}.decimal();
    return (wraps_evenly_ || too_short) && std::ranges::all_of(piece, is_digit);
  }

  std::string text_;
  /// What a launcher puts before each line.
  std::string margin_;
  LineNumber line_;
  std::size_t pieces_ = 0;
  std::size_t width_ = 0;
  bool wraps_evenly_ = false;
};

class LogReader {
public:
  explicit LogReader(Sink& sink) : interpreter_(sink) {}

  void read_line(std::string_view line, LineNumber number) {
    if (is_about_calls(line) && !contains(line, "Header")) {
      finish_message();
      saw_log_ = true;
      pending_.start(line, number, {});
      about_calls_ = true;
      return;
    }
    line = plain_text(line, plain_);
    std::size_t prefix = find_prefix(line);
    if (prefix == line.npos) {
      read_unprefixed(line, number);
      return;
    }
    saw_log_ = true;
    std::string_view margin = line.substr(0, prefix);
    if (find_packet(margin) != line.npos) {
      read_unprefixed(margin, number);
    }
    // Output of several processes may share a line.
    while (prefix != line.npos) {
      line.remove_prefix(prefix);
      const std::size_t next = find_prefix(line.substr(1));
      prefix = next == line.npos ? next : next + 1;
      finish_message();
      pending_.start(line.substr(0, prefix), number, std::exchange(margin, {}));
    }
  }

  void finish() {
    finish_message();
    interpreter_.finish();
    if (!saw_log_ && !interpreter_.found_packet()) {
      throw InputError("it is not a recording, an AMD_LOG_LEVEL log or a rocprof kernel trace");
    }
  }

private:
  /// Most of a log is about API calls and commands, and need not be searched for colours, prefixes or packets.
  static bool is_about_calls(std::string_view line) {
    return line.starts_with(":3:hip_") || line.starts_with(":4:command");
  }

  void read_unprefixed(std::string_view line, LineNumber number) {
    if (reports_fault(line)) {
      finish_message();
      interpreter_.interpret({.origin = {.line = number}, .kind = MessageKind::fault, .text = trimmed(line)});
    }
    if (pending_.extend(line)) {
      about_calls_ = false;
      return;
    }
    finish_message();
    for (const std::string_view opening : {"VGPU=", "Kernel Name:"}) {
      if (const std::size_t at = line.find(opening); at != line.npos) {
        pending_.start(line.substr(at), number, line.substr(0, at));
        return;
      }
    }
    if (contains(line, "Wq=") || find_packet(line) != line.npos ||
        parse_message(line, number).kind != MessageKind::other) {
      pending_.start(line, number, {});
    }
  }

  void finish_message() {
    if (pending_.empty()) {
      return;
    }
    const Message message = pending_.message();
    pending_.clear();
    if (std::exchange(about_calls_, false) && !interpreter_.needs(message)) {
      return;
    }
    try {
      interpreter_.interpret(message);
    } catch (const InputError& error) {
      throw InputError(fmt::format("line {}: {}", message.origin.line.value, error.what()));
    }
  }

  LogInterpreter interpreter_;
  PendingMessage pending_;
  std::string plain_;
  bool saw_log_ = false;
  /// The pending message is one such line, and so holds no packet.
  bool about_calls_ = false;
};

} // namespace

void read_hip_log(Input& input, Sink& sink) {
  LogReader reader{sink};
  Lines lines{input};
  while (const auto line = lines.next()) {
    reader.read_line(*line, lines.number());
  }
  reader.finish();
}

} // namespace aqlsim::trace

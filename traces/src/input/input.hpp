// Bytes and lines from a file, a pipe or a decompressor, in constant memory.
#pragma once

#include <aqlsim/core/trace.hpp>

#include <functional>
#include <memory>

namespace aqlsim::trace {

class Input {
public:
  /// Fills the start of the span and returns how much; zero at the end.
  using Reader = std::function<std::size_t(std::span<char>)>;

  explicit Input(Reader reader) : reader_(std::move(reader)) {}

  /// The next bytes: at least `count`, unless the input ends sooner. Valid until the next peek.
  std::string_view peek(std::size_t count) {
    if (unread_.size() < count) {
      refill(count);
    }
    return unread_;
  }
  void skip(std::size_t count) { unread_.remove_prefix(count); }

private:
  void refill(std::size_t count);

  Reader reader_;
  std::string buffer_;
  std::string_view unread_;
  bool ended_ = false;
};

/// A reader of what `packed` stands for, if it starts as a gzip, bzip2, xz, zstd or UTF-16 file does. Sets `cut_off`
/// if it ends too soon. Both arguments must outlive the reader.
std::optional<Input::Reader> unpacker_for(Input& packed, bool& cut_off);

/// Lines end in LF, CRLF or CR.
class Lines {
public:
  explicit Lines(Input& input) : input_(&input) {}

  /// Without its end, and valid until the next call. Throws InputError if it is past the limit.
  std::optional<std::string_view> next();
  /// Of the line last returned.
  [[nodiscard]] LineNumber number() const { return number_; }
  /// Whether the input ended in the line last returned.
  [[nodiscard]] bool unterminated() const { return unterminated_; }

private:
  Input* input_;
  LineNumber number_;
  /// How many of the unread bytes are known to hold no CR and no LF. Each is looked for once, as a file may lack one.
  std::size_t without_cr_ = 0;
  std::size_t without_lf_ = 0;
  bool unterminated_ = false;
};

} // namespace aqlsim::trace

#include "input/input.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/traces/trace_file.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim::trace {

void Input::refill(std::size_t count) {
  // Small enough to stay in the CPU's cache.
  constexpr std::size_t piece = std::size_t{1} << 16U;
  if (ended_) {
    return;
  }
  std::size_t held = unread_.size();
  std::char_traits<char>::move(buffer_.data(), unread_.data(), held);
  if (buffer_.size() < count + piece) {
    buffer_.resize(count + piece);
  }
  while (held < count && !ended_) {
    const std::size_t added = reader_(std::span{buffer_}.subspan(held));
    ended_ = added == 0;
    held += added;
  }
  unread_ = {buffer_.data(), held};
}

std::optional<std::string_view> Lines::next() {
  std::string_view bytes = input_->peek(1);
  std::size_t length = 0;
  for (bool more = true;;) {
    without_cr_ = std::min(bytes.find('\r', without_cr_), bytes.size());
    without_lf_ = std::min(bytes.find('\n', without_lf_), bytes.size());
    length = std::min(without_cr_, without_lf_);
    if (length > limits::trace_line.value) {
      throw InputError(
          fmt::format("line {} is past the limit of {} bytes", number_.value + 1, limits::trace_line.value));
    }
    // Two bytes after a CR tell CR from CRLF, and from the CRCRLF of a file that was converted twice.
    if (!more || without_lf_ < std::min(bytes.size(), length + 3) || length + 2 < bytes.size()) {
      break;
    }
    const std::size_t held = bytes.size();
    bytes = input_->peek(held + 1);
    more = bytes.size() > held;
  }
  if (bytes.empty()) {
    return std::nullopt;
  }
  unterminated_ = length == bytes.size();
  std::size_t taken = length + (unterminated_ ? 0 : 1);
  if (without_lf_ < bytes.size() && without_lf_ <= length + 2 && without_lf_ > length &&
      bytes[without_lf_ - 1] == '\r') {
    taken = without_lf_ + 1;
  }
  input_->skip(taken);
  without_cr_ -= std::min(without_cr_, taken);
  without_lf_ -= std::min(without_lf_, taken);
  ++number_.value;
  return bytes.substr(0, length);
}

} // namespace aqlsim::trace

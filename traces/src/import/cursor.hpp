// Reads words and numbers off a line of a log. Spaces never matter, since wrapping loses and adds them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

namespace aqlsim::trace {

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
constexpr bool is_hex_digit(char letter) { return is_digit(letter) || (letter >= 'a' && letter <= 'f'); }
constexpr bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }
constexpr bool is_word_letter(char letter) {
  return is_digit(letter) || ((letter | ' ') >= 'a' && (letter | ' ') <= 'z') || letter == '_';
}
constexpr bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

constexpr std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) {
    text.remove_prefix(1);
  }
  while (!text.empty() && is_blank(text.back())) {
    text.remove_suffix(1);
  }
  return text;
}

class Cursor {
public:
  explicit Cursor(std::string_view text) : next_(text.data()), end_(next_ + text.size()) {}

  [[nodiscard]] std::string_view rest() const { return {next_, end_}; }

  void skip(std::size_t count) { next_ += count; }
  template <class Test> std::string_view take_while(Test test) {
    const char* const start = next_;
    const char* at = start;
    while (at != end_ && test(*at)) {
      ++at;
    }
    next_ = at;
    return {start, at};
  }
  void skip_blanks() {
    take_while([](char letter) { return is_blank(letter); });
  }

  bool take(char letter) {
    if (next_ == end_ || *next_ != letter) {
      skip_blanks();
      if (next_ == end_ || *next_ != letter) {
        return false;
      }
    }
    ++next_;
    return true;
  }

  /// Moves only if all of `words` follows.
  [[gnu::always_inline]] bool take(std::string_view words) {
    skip_blanks();
    if (next_ == end_ || *next_ != words.front()) {
      return false;
    }
    return take_exactly(words) || take_respaced(words);
  }

  [[gnu::always_inline]] bool take_exactly(std::string_view text) {
    const bool follows = rest().starts_with(text);
    next_ += follows ? text.size() : 0;
    return follows;
  }

  /// Moves past the next `words`, if there is one.
  bool find(std::string_view words) {
    const std::size_t at = rest().find(words);
    next_ += at == std::string_view::npos ? 0 : at + words.size();
    return at != std::string_view::npos;
  }

  // std::from_chars would take capitals, and so the "A" of an "AmdFormat" that wrapping has moved up.
  template <unsigned Base> std::optional<std::uint64_t> digits() {
    static constexpr auto values = [] {
      std::array<std::uint8_t, 256> table{};
      table.fill(UINT8_MAX);
      for (std::uint8_t digit = 0; digit < std::uint8_t{Base}; ++digit) {
        table[static_cast<std::size_t>("0123456789abcdef"[digit])] = digit;
      }
      return table;
    }();
    skip_blanks();
    std::uint64_t value = 0;
    const char* at = next_;
    for (unsigned digit = 0; at != end_ && (digit = values[static_cast<unsigned char>(*at)]) < Base; ++at) {
      value = value * Base + digit;
    }
    const auto count = at - std::exchange(next_, at);
    return count == 0 || count > (Base == 16 ? 16 : 20) ? std::nullopt : std::optional{value};
  }

  std::optional<std::uint64_t> decimal() { return digits<10>(); }

  /// With any number of "0x": fault dumps print two.
  std::optional<std::uint64_t> hex() {
    skip_blanks();
    while (rest().starts_with("0x")) {
      next_ += 2;
    }
    return digits<16>();
  }

  /// Decimal, or hexadecimal after "0x". A negative one wraps around.
  std::optional<std::uint64_t> number() {
    if (take('-')) {
      const auto magnitude = decimal();
      return magnitude ? std::optional{0 - *magnitude} : std::nullopt;
    }
    return rest().starts_with("0x") ? hex() : decimal();
  }

private:
  bool take_respaced(std::string_view words) {
    Cursor ahead = *this;
    for (const char letter : words) {
      if (letter != ' ' && !ahead.take(letter)) {
        return false;
      }
    }
    *this = ahead;
    return true;
  }

  const char* next_;
  const char* end_;
};

} // namespace aqlsim::trace

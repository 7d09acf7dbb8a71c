#include "tokens.hpp"

#include <aqlsim/core/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace aqlsim::litmus {
namespace {

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
constexpr char lower_case(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter + 32) : letter;
}
constexpr bool starts_name(char letter) {
  return (lower_case(letter) >= 'a' && lower_case(letter) <= 'z') || letter == '_';
}
constexpr bool is_word_letter(char letter) { return starts_name(letter) || is_digit(letter); }

std::size_t token_size(std::string_view text) {
  if (is_word_letter(text.front())) {
    return static_cast<std::size_t>(std::ranges::find_if_not(text, is_word_letter) - text.begin());
  }
  const std::string_view pair = text.substr(0, 2);
  return pair == "/\\" || pair == "\\/" || pair == "=>" || pair == "!=" || pair == "<>" || pair == "==" ? 2 : 1;
}

std::string shown_token(std::string_view token) {
  if (token.empty()) {
    return "the end of the file";
  }
  const auto first = static_cast<unsigned char>(token.front());
  return first == '\x1b'              ? "a terminal's colour code"
         : first < ' ' || first > '~' ? fmt::format("the byte {:#04x}, which is not printable ASCII", first)
                                      : fmt::format("'{:.40}'", token);
}

} // namespace

bool same_word(std::string_view text, std::string_view lower) {
  return std::ranges::equal(text, lower, {}, lower_case);
}

Tokens::Tokens(std::string_view text) : rest_(text) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    throw InputError("the test is saved as UTF-16; save it as UTF-8");
  }
  if (text.starts_with("\xEF\xBB\xBF")) {
    rest_.remove_prefix(3);
  }
  advance();
}

bool Tokens::at_name() const { return !token_.empty() && starts_name(token_.front()); }
bool Tokens::at_number() const { return !token_.empty() && (is_digit(token_.front()) || token_ == "-"); }

void Tokens::skip(std::size_t count) {
  for (std::size_t index = 0; index < count; ++index) {
    const bool ends_line = rest_[index] == '\n' || (rest_[index] == '\r' && rest_.substr(index + 1, 1) != "\n");
    line_ += ends_line ? 1 : 0;
  }
  rest_.remove_prefix(count);
}

bool Tokens::skip_enclosed(std::string_view open, std::string_view close) {
  if (!rest_.starts_with(open)) {
    return false;
  }
  const std::size_t end = rest_.find(close, open.size());
  if (end == std::string_view::npos) {
    throw InputError(fmt::format("line {}: this {} has no closing {}", line_, open, close));
  }
  skip(end + close.size());
  return true;
}

void Tokens::advance() {
  do {
    skip(std::min(rest_.find_first_not_of(" \t\r\n\f"), rest_.size()));
  } while (skip_enclosed("(*", "*)") || skip_enclosed("\"", "\""));
  token_ = rest_.substr(0, rest_.empty() ? 0 : token_size(rest_));
}

std::string_view Tokens::take() {
  const std::string_view taken = token_;
  previous_line_ = line_;
  rest_.remove_prefix(taken.size());
  advance();
  return taken;
}

std::string_view Tokens::rest_of_line() {
  const std::string_view line = rest_.substr(0, rest_.find_first_of("\r\n"));
  token_ = line.substr(0, line.find("(*"));
  const std::string_view taken = take();
  return taken.substr(0, taken.find_last_not_of(" \t") + 1);
}

bool Tokens::accept(std::string_view lower) {
  const bool found = at(lower);
  if (found) {
    take();
  }
  return found;
}

void Tokens::expect(std::string_view lower) {
  if (!accept(lower)) {
    fail_expecting(fmt::format("'{}'", lower));
  }
}

std::string_view Tokens::name(std::string_view what) {
  if (!at_name()) {
    fail_expecting(what);
  }
  return take();
}

std::uint64_t Tokens::number() {
  const bool negative = accept("-");
  const bool hexadecimal = same_word(token_.substr(0, 2), "0x");
  std::uint64_t value = 0;
  const auto [end, error] =
      std::from_chars(token_.begin() + (hexadecimal ? 2 : 0), token_.end(), value, hexadecimal ? 16 : 10);
  if (error != std::errc{} || end != token_.end()) {
    fail_expecting("a number of at most 64 bits");
  }
  take();
  return negative ? 0 - value : value;
}

void Tokens::fail(std::string_view message) const {
  throw InputError(fmt::format("line {}: {}", std::max<std::size_t>(previous_line_, 1), message));
}

void Tokens::fail_expecting(std::string_view what) const {
  throw InputError(fmt::format("line {}: expected {}, not {}", line_, what, shown_token(token_)));
}

} // namespace aqlsim::litmus

// The words, numbers and signs of a litmus test.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace aqlsim::litmus {

/// Ignores letter case. `lower` is in lower case.
bool same_word(std::string_view text, std::string_view lower);

/// Skips white space, (* comments *) and "quoted text". Every failure is an InputError that names the line.
class Tokens {
public:
  explicit Tokens(std::string_view text);

  /// Empty at the end.
  [[nodiscard]] std::string_view peek() const { return token_; }
  [[nodiscard]] bool at(std::string_view lower) const { return same_word(token_, lower); }
  [[nodiscard]] bool at_name() const;
  [[nodiscard]] bool at_number() const;
  [[nodiscard]] bool at_line_start() const { return line_ != previous_line_; }

  std::string_view take();
  bool accept(std::string_view lower);
  void expect(std::string_view lower);
  std::string_view name(std::string_view what);
  /// Decimal or hexadecimal, perhaps negative.
  std::uint64_t number();
  /// Takes the text from this token to the end of its line, whatever it is.
  std::string_view rest_of_line();

  /// Blames the token that was taken last.
  [[noreturn]] void fail(std::string_view message) const;
  [[noreturn]] void fail_expecting(std::string_view what) const;

private:
  void advance();
  void skip(std::size_t count);
  bool skip_enclosed(std::string_view open, std::string_view close);

  /// From the current token on.
  std::string_view rest_;
  std::string_view token_;
  std::size_t line_ = 1;
  std::size_t previous_line_ = 0;
};

} // namespace aqlsim::litmus

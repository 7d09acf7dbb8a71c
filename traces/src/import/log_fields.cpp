#include "import/log_fields.hpp"

#include <algorithm>

namespace aqlsim::trace {

// Most lines differ from the last of their kind only in a few numbers, and then no key need be looked up.
void LogFields::read(std::string_view text) {
  if (fill_in_blanks(text)) {
    return;
  }
  wording_ = text;
  after_blanks_ = 0;
  blanks_.clear();
  counts_ = {};
  for (Cursor cursor{wording_}; read_field(cursor);) {
  }
}

bool LogFields::fill_in_blanks(std::string_view text) {
  Cursor cursor{text};
  for (const Blank& blank : blanks_) {
    if (!cursor.take_exactly({wording_.data() + blank.start, blank.length})) {
      return false;
    }
    const auto number = blank.hex ? cursor.digits<16>() : cursor.digits<10>();
    if (!number) {
      return false;
    }
    values_[blank.value] = *number;
  }
  return cursor.rest() == std::string_view{wording_}.substr(after_blanks_);
}

bool LogFields::read_field(Cursor& cursor) {
  cursor.take_while([](char letter) { return letter == ',' || is_blank(letter) || letter == '(' || letter == ')'; });
  const std::string_view word = cursor.take_while([](char letter) { return is_word_letter(letter); });
  const auto key = static_cast<std::size_t>(std::ranges::find(keys, word) - keys.begin());
  if ((!cursor.take('=') && !cursor.take(':')) || counts_[key] != 0) {
    return false;
  }
  const std::uint8_t count = static_cast<LogKey>(key) == LogKey::condition ? read_comparison(cursor, key * longest_list)
                                                                           : read_values(cursor, key * longest_list);
  counts_[key] = key < keys.size() ? count : 0;
  return count != 0;
}

std::uint8_t LogFields::read_values(Cursor& cursor, std::size_t first) {
  const bool list = cursor.take('[');
  for (std::uint8_t count = 0; count < longest_list; cursor.take(',')) {
    cursor.skip_blanks();
    const std::string_view start = cursor.rest();
    const auto number = cursor.number();
    if (!number) {
      break;
    }
    History& history = histories_[first + count];
    history = history == History::unseen          ? History::steady
              : values_[first + count] != *number ? History::varied
                                                  : history;
    // A negative number is rare enough to stay part of the wording.
    if (history == History::varied && !start.starts_with('-')) {
      const std::size_t prefix = start.substr(0, start.size() - cursor.rest().size()).rfind('x') + 1;
      const std::size_t digits = wording_.size() - start.size() + prefix;
      blanks_.push_back({after_blanks_, digits - after_blanks_, first + count, prefix != 0});
      after_blanks_ = wording_.size() - cursor.rest().size();
    }
    values_[first + count++] = *number;
    if (!list || cursor.take(']')) {
      return count;
    }
  }
  return 0;
}

std::uint8_t LogFields::read_comparison(Cursor& cursor, std::size_t first) {
  values_[first] = 0;
  for (const std::string_view word : {"EQ", "NE", "LT", "GTE"}) {
    if (cursor.take(word)) {
      return 1;
    }
    ++values_[first];
  }
  return 0;
}

} // namespace aqlsim::trace

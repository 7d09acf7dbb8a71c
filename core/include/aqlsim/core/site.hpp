#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <string_view>

namespace aqlsim {

/// Where an event comes from. It does not own its text: that is a literal, or lives in a TextPool.
struct Site {
  const char* file = "";
  /// For machine code, "in put (from queue.cpp:88 in submit)", which a site's text then shows.
  const char* function = "";
  std::uint32_t line = 0;

  /// The caller's place. The builtins work on compilers whose std::source_location does not.
  static constexpr Site here(const char* file = __builtin_FILE(), const char* function = __builtin_FUNCTION(),
                             std::uint32_t line = __builtin_LINE()) {
    return {file, function, line};
  }
  friend constexpr bool operator==(const Site& left, const Site& right) {
    return left.line == right.line && (left.file == right.file || std::string_view{left.file} == right.file) &&
           (left.function == right.function || std::string_view{left.function} == right.function);
  }
};

/// "file:line", or the function where there is no debug information.
std::string to_string(const Site& site);

/// Owns text that Sites and Events point to. Copies share it.
class TextPool {
public:
  const char* keep(std::string_view text) { return texts_->emplace(text).first->c_str(); }
  Site keep(const Site& site) { return {keep(site.file), keep(site.function), site.line}; }

private:
  std::shared_ptr<std::set<std::string>> texts_ = std::make_shared<std::set<std::string>>();
};

} // namespace aqlsim

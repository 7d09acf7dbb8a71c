#include "json/json_text.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace aqlsim {

void append_json_string(std::string& json, std::string_view text) {
  // Nearly all text is plain, and the library's call costs several allocations.
  if (std::ranges::all_of(
          text, [](char letter) { return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\'; })) {
    json.append(1, '"').append(text).append(1, '"');
    return;
  }
  json += nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

} // namespace aqlsim

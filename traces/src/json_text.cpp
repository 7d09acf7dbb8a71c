#include "json_text.hpp"

#include <nlohmann/json.hpp>

namespace aqlsim {

void append_json_string(std::string& json, std::string_view text) {
  json += nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

} // namespace aqlsim

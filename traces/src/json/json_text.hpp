#pragma once

#include <string>
#include <string_view>

namespace aqlsim {

/// Appends `text` as a JSON string, with its quotes. Bytes that are not UTF-8 become U+FFFD.
void append_json_string(std::string& json, std::string_view text);

} // namespace aqlsim

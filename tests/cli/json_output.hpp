#pragma once

#include <nlohmann/json.hpp>
#include <scratch.hpp>

namespace aqlsim::test {

/// Throws unless every line of standard output is JSON.
inline std::vector<nlohmann::json> json_lines(const Ran& ran) {
  std::vector<nlohmann::json> lines;
  for (const std::string& line : split(ran.out)) {
    lines.push_back(nlohmann::json::parse(line));
  }
  return lines;
}

/// Throws unless standard output is one JSON value.
inline nlohmann::json json_output(const Ran& ran) { return nlohmann::json::parse(ran.out); }

/// "hsa=clean amd-split=torn-packet".
inline std::string findings_in(const nlohmann::json& result) {
  std::string text;
  for (const auto& row : result.at("results")) {
    const auto& what = row.at("finding").is_null() ? row.at("verdict") : row.at("finding").at("kind");
    text += (text.empty() ? "" : " ") + row.at("processor").get<std::string>() + "=" + what.get<std::string>();
  }
  return text;
}

} // namespace aqlsim::test

#include "json.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace aqlsim::cli {

using nlohmann::ordered_json;

Json::Json() : value_(std::make_unique<ordered_json>()) {}
Json::Json(bool value) : Json() { *value_ = value; }
Json::Json(std::int64_t value) : Json() { *value_ = value; }
Json::Json(std::uint64_t value) : Json() { *value_ = value; }
Json::Json(double value) : Json() { *value_ = value; }
Json::Json(std::string_view text) : Json() { *value_ = text; }
Json::Json(const Json& other) : Json() { *value_ = *other.value_; }
Json::~Json() = default;

Json::Json(const Finding& finding) : Json(object({{"kind", finding.kind}, {"summary", finding.summary}})) {
  if (const auto& packet = finding.packet) {
    Json words = array();
    for (const std::uint64_t word : packet->words) {
      words.push(fmt::format("{:#018x}", word));
    }
    Json stale = array();
    for (unsigned byte = 0; byte < packet_size.value; ++byte) {
      if ((packet->stale >> byte & 1U) != 0) {
        stale.push(byte);
      }
    }
    set("packet", object({{"queue", packet->queue}, {"id", packet->id}, {"words", words}, {"stale_bytes", stale}}));
  }
  Json causes = array();
  for (const Cause& cause : finding.causes) {
    causes.push(object({{"actor", cause.actor}, {"action", cause.action}, {"where", cause.where}}));
  }
  set("causes", causes);
  set("rule", finding.rule ? Json(text_of(*finding.rule).name) : Json());
}

Json& Json::operator=(const Json& other) {
  if (this != &other) {
    *value_ = *other.value_;
  }
  return *this;
}

Json Json::object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  Json made;
  *made.value_ = ordered_json::object();
  for (const auto& [key, value] : members) {
    made.set(key, value);
  }
  return made;
}

Json Json::array() {
  Json made;
  *made.value_ = ordered_json::array();
  return made;
}

Json& Json::set(std::string_view key, const Json& value) {
  (*value_)[std::string{key}] = *value.value_;
  return *this;
}

Json& Json::push(const Json& value) {
  value_->push_back(*value.value_);
  return *this;
}

// Escaping everything outside ASCII keeps control characters away from a terminal.
std::string Json::text() const { return value_->dump(-1, ' ', true, ordered_json::error_handler_t::replace); }

} // namespace aqlsim::cli

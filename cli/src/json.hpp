// JSON to print. The library behind it is slow to compile, so only json.cpp sees it.
#pragma once

#include <aqlsim/core/finding.hpp>

#include <nlohmann/json_fwd.hpp>

#include <concepts>
#include <memory>
#include <utility>

namespace aqlsim::cli {

/// Json::object({{"verdict", verdict}, {"runs", runs}}).set("reason", reason). Keys keep their order.
class Json {
public:
  /// Null.
  Json();
  Json(bool value);
  Json(std::int64_t value);
  Json(std::uint64_t value);
  Json(double value);
  /// Bytes that are not UTF-8 become U+FFFD.
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view{text}) {}
  Json(const char* text) : Json(std::string_view{text}) {}
  Json(const Finding& finding);
  template <std::integral T>
  Json(T value) : Json(static_cast<std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>>(value)) {}
  template <class Tag, class Rep> Json(Strong<Tag, Rep> number) : Json(number.value) {}
  template <NamedEnum Enum> Json(Enum value) : Json(name(value)) {}
  template <class T> Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  template <class T> Json(const std::vector<T>& items) : Json(array()) {
    for (const T& item : items) {
      push(item);
    }
  }

  Json(const Json& other);
  Json& operator=(const Json& other);
  ~Json();

  static Json object(std::initializer_list<std::pair<std::string_view, Json>> members = {});
  static Json array();

  Json& set(std::string_view key, const Json& value);
  Json& push(const Json& value);

  /// On one line, without the line's end.
  [[nodiscard]] std::string text() const;

private:
  std::unique_ptr<nlohmann::ordered_json> value_;
};

} // namespace aqlsim::cli

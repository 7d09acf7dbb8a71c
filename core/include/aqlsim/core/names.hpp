// The spelling of enumerators on the command line, in reports and in files.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

namespace aqlsim {

/// An enum gets its names from an overload of `names_of`, in the order of its enumerators.
template <class Enum>
concept NamedEnum = requires(Enum value) { names_of(value); };

template <class... Text> constexpr auto name_list(Text... names) {
  return std::array<std::string_view, sizeof...(Text)>{names...};
}

template <NamedEnum Enum> constexpr std::string_view name(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

template <NamedEnum Enum> constexpr std::optional<Enum> from_name(std::string_view text) {
  const auto names = names_of(Enum{});
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (names.at(index) == text) {
      return static_cast<Enum>(index);
    }
  }
  return std::nullopt;
}

} // namespace aqlsim

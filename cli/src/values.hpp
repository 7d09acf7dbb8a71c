// The types that an option can have. Each `parse_value` throws InputError; add an overload beside a new type.
#pragma once

#include <aqlsim/core/error.hpp>
#include <aqlsim/core/names.hpp>
#include <aqlsim/core/types.hpp>

#include <chrono>
#include <concepts>
#include <filesystem>
#include <limits>
#include <span>
#include <string>
#include <vector>

namespace aqlsim::cli {

/// Decimal, or hexadecimal after 0x.
std::uint64_t parse_count(std::string_view text, std::uint64_t most);
/// The position of `text` among `names`.
std::size_t parse_choice(std::string_view text, std::span<const std::string_view> names);
/// "a|b|c".
std::string alternatives(std::span<const std::string_view> names);

inline void parse_value(const std::string& text, std::string& target) { target = text; }
void parse_value(const std::string& text, std::filesystem::path& target);
/// Finite and not negative.
void parse_value(const std::string& text, double& target);
/// Seconds, or a number followed by ms, s, m or h.
void parse_value(const std::string& text, std::chrono::milliseconds& target);
/// A number followed by K, M or G, in powers of 1024, or by nothing for bytes.
void parse_value(const std::string& text, Bytes& target);

template <std::unsigned_integral T> void parse_value(const std::string& text, T& target) {
  target = static_cast<T>(parse_count(text, std::numeric_limits<T>::max()));
}
template <class Tag, class Rep> void parse_value(const std::string& text, Strong<Tag, Rep>& target) {
  parse_value(text, target.value);
}
template <NamedEnum Enum> void parse_value(const std::string& text, Enum& target) {
  target = static_cast<Enum>(parse_choice(text, names_of(target)));
}
template <class T> void parse_value(const std::string& text, std::optional<T>& target) {
  parse_value(text, target.emplace());
}
template <class T> void parse_value(const std::string& text, std::vector<T>& target) {
  parse_value(text, target.emplace_back());
}

template <class T> inline constexpr bool repeats = false;
template <class T> inline constexpr bool repeats<std::vector<T>> = true;

/// What the help shows for a value of this type.
template <class T> std::string placeholder_of(const T& value) {
  if constexpr (NamedEnum<T>) {
    return alternatives(names_of(value));
  } else if constexpr (std::same_as<T, std::string>) {
    return "NAME";
  } else if constexpr (std::same_as<T, std::filesystem::path>) {
    return "FILE";
  } else if constexpr (std::same_as<T, std::chrono::milliseconds>) {
    return "SECONDS";
  } else if constexpr (std::same_as<T, Bytes>) {
    return "SIZE";
  } else if constexpr (requires { typename T::value_type; }) {
    return placeholder_of(typename T::value_type{});
  } else {
    return "N";
  }
}

} // namespace aqlsim::cli

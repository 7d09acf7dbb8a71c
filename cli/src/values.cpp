#include "values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace aqlsim::cli {
namespace {

struct Unit {
  std::string_view suffix;
  double factor;
};

double parse_quantity(std::string_view text, std::initializer_list<Unit> units, std::string_view expected) {
  // Small enough for any unit to leave it within the nanoseconds that a clock counts.
  constexpr double most = 4e12;
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  const auto* unit = std::ranges::find(units, std::string_view{rest, text.end()}, &Unit::suffix);
  if (error != std::errc{} || unit == units.end() || !(number >= 0)) {
    throw InputError(fmt::format("expected {}, not '{}'", expected, text));
  }
  if (number * unit->factor > most) {
    throw InputError(fmt::format("{} is too large", text));
  }
  return number * unit->factor;
}

} // namespace

std::uint64_t parse_count(std::string_view text, std::uint64_t most) {
  const bool hexadecimal = text.starts_with("0x");
  std::uint64_t number = 0;
  const auto [rest, error] =
      std::from_chars(text.begin() + (hexadecimal ? 2 : 0), text.end(), number, hexadecimal ? 16 : 10);
  if (error == std::errc::invalid_argument || rest != text.end()) {
    throw InputError(fmt::format("expected a whole number without a sign, not '{}'", text));
  }
  if (error != std::errc{} || number > most) {
    throw InputError(fmt::format("{} is too large", text));
  }
  return number;
}

std::size_t parse_choice(std::string_view text, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, text);
  if (found == names.end()) {
    throw InputError(fmt::format("expected one of {}, not '{}'", fmt::join(names, ", "), text));
  }
  return static_cast<std::size_t>(found - names.begin());
}

std::string alternatives(std::span<const std::string_view> names) { return fmt::format("{}", fmt::join(names, "|")); }

void parse_value(const std::string& text, std::filesystem::path& target) {
  if (text.empty()) {
    throw InputError("the file name is empty");
  }
  target = text;
}

void parse_value(const std::string& text, double& target) {
  target = parse_quantity(text, {{"", 1}}, "a number that is not negative");
}

void parse_value(const std::string& text, std::chrono::milliseconds& target) {
  const double count = parse_quantity(text, {{"", 1e3}, {"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}},
                                      "a time such as 30, 500ms, 10m or 2h");
  target = std::chrono::milliseconds{std::llround(std::ceil(count))};
}

void parse_value(const std::string& text, Bytes& target) {
  const double count = parse_quantity(text,
                                      {{"", 1},
                                       {"K", 0x1p10},
                                       {"KB", 0x1p10},
                                       {"KiB", 0x1p10},
                                       {"M", 0x1p20},
                                       {"MB", 0x1p20},
                                       {"MiB", 0x1p20},
                                       {"G", 0x1p30},
                                       {"GB", 0x1p30},
                                       {"GiB", 0x1p30}},
                                      "a size such as 512M or 4G");
  target = Bytes{static_cast<std::uint64_t>(count)};
}

} // namespace aqlsim::cli

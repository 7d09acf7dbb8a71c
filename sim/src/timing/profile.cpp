// Profiles as files: `key = value  # source`, one on each line.
#include "default_profile.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/core/files.hpp>
#include <aqlsim/core/finding.hpp>
#include <aqlsim/sim/profile.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>

namespace aqlsim {
namespace {

constexpr std::string_view profile_extension = ".profile";

std::string_view without_margins(std::string_view text) {
  constexpr std::string_view blank = " \t\r";
  text.remove_prefix(std::min(text.find_first_not_of(blank), text.size()));
  return text.substr(0, text.find_last_not_of(blank) + 1);
}

/// What comes before and after the first `separator`.
std::pair<std::string_view, std::string_view> cut_at(char separator, std::string_view text) {
  const std::size_t at = std::min(text.find(separator), text.size());
  return {without_margins(text.substr(0, at)), without_margins(text.substr(std::min(at + 1, text.size())))};
}

std::string as_profile_word(std::string_view text) {
  std::string word{text};
  std::ranges::transform(word, word.begin(),
                         [](unsigned char letter) { return letter == '_' ? '-' : std::tolower(letter); });
  return word;
}

Nanoseconds parse_cost(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const std::string unit = as_profile_word(without_margins({end, text.end()}));
  const double scale = unit == "ns" ? 1 : unit == "us" || unit == "µs" ? 1e3 : unit == "ms" ? 1e6 : 0;
  if (error != std::errc{} || scale == 0) {
    throw InputError(fmt::format("'{}' is not a time, such as 12.5 ns, 4 us or 1 ms", printable(text)));
  }
  // Written so that it refuses a NaN too.
  if (number >= 0 && number * scale <= limits::cost.count()) {
    return Nanoseconds{number * scale};
  }
  throw InputError(fmt::format("a cost must be from 0 to 1 s, not {}", printable(text)));
}

std::optional<Profile> named_profile(const std::string& name) {
  if (name == sim::default_profile_name) {
    return default_profile();
  }
  if (name.find_first_of("/.") != std::string::npos || std::ranges::count(profile_names(), name) == 0) {
    return std::nullopt;
  }
  return parse_profile(
      read_file(installed_data("profiles") / (name + std::string{profile_extension}), limits::profile_file), name);
}

class ProfileReader {
public:
  void read(std::string_view line, std::size_t number) {
    const auto [setting, source] = cut_at('#', line);
    if (setting.empty()) {
      return;
    }
    const auto [written_key, value] = cut_at('=', setting);
    const std::string key = as_profile_word(written_key);
    if (value.empty()) {
      throw InputError("expected 'name = value', such as 'fetch = 550 ns  # its source'");
    }
    if (const auto [first, added] = lines_.try_emplace(key, number); !added) {
      throw InputError(fmt::format("{} was already given on line {}", key, first->second));
    }
    if (key == "description") {
      own_.description = cut_at('=', line).second;
    } else if (key == "base") {
      read_base(as_profile_word(value));
    } else if (const std::optional<Cost> cost = from_name<Cost>(key)) {
      own_.set(*cost, parse_cost(value), source.empty() ? "assumed" : std::string{source});
    } else {
      throw InputError(fmt::format("there is no cost '{}'; there are: {}", printable(written_key),
                                   fmt::join(names_of(Cost{}), ", ")));
    }
  }

  Profile finish(const std::string& origin) {
    std::vector<std::string_view> missing;
    for (const Cost cost : Costs::keys()) {
      if (own_.sources[cost].empty() && base_) {
        own_.set(cost, base_->costs[cost], base_->sources[cost]);
      } else if (own_.sources[cost].empty()) {
        missing.push_back(name(cost));
      }
    }
    if (!missing.empty()) {
      throw InputError(fmt::format("{}: it lacks {}; give each, or add 'base = {}' to take them from there", origin,
                                   fmt::join(missing, ", "), sim::default_profile_name));
    }
    own_.name = origin;
    return own_;
  }

private:
  void read_base(const std::string& name) {
    base_ = named_profile(name);
    if (!base_) {
      throw InputError(
          fmt::format("the base must be one of {}, not '{}'", fmt::join(profile_names(), ", "), printable(name)));
    }
  }

  Profile own_;
  std::optional<Profile> base_;
  std::map<std::string, std::size_t> lines_;
};

} // namespace

void Profile::set(Cost cost, Nanoseconds time, std::string source) {
  costs[cost] = time;
  sources[cost] = std::move(source);
}

std::string Profile::text() const {
  std::string lines = description.empty() ? "" : fmt::format("description = {}\n\n", printable(description));
  for (const Cost cost : Costs::keys()) {
    lines +=
        fmt::format("{:<21} = {:>6} ns  # {}\n", aqlsim::name(cost), costs[cost].count(), printable(sources[cost]));
  }
  return lines;
}

const Profile& default_profile() {
  static const Profile built_in = parse_profile(sim::default_profile_text, std::string{sim::default_profile_name});
  return built_in;
}

std::vector<std::string> profile_names() { return {sim::shipped_profiles.begin(), sim::shipped_profiles.end()}; }

Profile load_profile(const std::string& name_or_file) {
  if (std::optional<Profile> named = named_profile(name_or_file)) {
    return *std::move(named);
  }
  if (std::error_code unreadable; !std::filesystem::exists(name_or_file, unreadable) && !unreadable) {
    throw InputError(fmt::format("'{}' is neither a file nor one of the profiles {}", name_or_file,
                                 fmt::join(profile_names(), ", ")));
  }
  return parse_profile(read_file(name_or_file, limits::profile_file), name_or_file);
}

Profile parse_profile(std::string_view text, const std::string& origin) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.find('\0') != std::string_view::npos) {
    throw InputError(fmt::format("{}: a profile is UTF-8 text, and this is binary or UTF-16", origin));
  }
  text.remove_prefix(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
  ProfileReader reader;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const auto [line, rest] = cut_at('\n', text);
    try {
      reader.read(line, number);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}:{}: {}", origin, number, error.what()));
    }
    text = rest;
  }
  return reader.finish(origin);
}

} // namespace aqlsim

// What `time`, `replay --time` and `calibrate` share.
#pragma once

#include "command.hpp"

#include <aqlsim/sim/timed_replay.hpp>

namespace aqlsim::cli {

class ProfileOption {
public:
  Option declare(const Command& command);
  /// Throws InputError.
  [[nodiscard]] Profile load() const { return name_ ? load_profile(*name_) : default_profile(); }

private:
  std::optional<std::string> name_;
};

/// `replay --time` and what goes with it.
class TraceTimingFlags {
public:
  void declare(const Command& command);
  [[nodiscard]] bool given() const;
  /// The fields that these flags decide. Throws InputError.
  [[nodiscard]] TimedReplayOptions options() const { return {.profile = profile_.load(), .pace = pace_}; }

private:
  bool wanted_ = false;
  ProfileOption profile_;
  Pace pace_ = Pace::recorded;
  std::vector<Option> flags_;
};

/// Names the profile, and says how far to trust it.
std::string heading_of(const Profile& profile);
Json json_of(const Profile& profile);
Json json_of(std::span<const Timing> timings);

} // namespace aqlsim::cli

// What `time`, `replay --time` and `calibrate` share.
#pragma once

#include "command.hpp"

#include <aqlsim/sim/timing.hpp>

namespace aqlsim::cli {

class ProfileOption {
public:
  Option declare(const Command& command);
  /// Throws InputError.
  [[nodiscard]] Profile load() const { return name_ ? load_profile(*name_) : default_profile(); }

private:
  std::optional<std::string> name_;
};

/// Names the profile, and says how far to trust it.
std::string heading_of(const Profile& profile);
Json json_of(const Profile& profile);
Json json_of(std::span<const Timing> timings);

} // namespace aqlsim::cli

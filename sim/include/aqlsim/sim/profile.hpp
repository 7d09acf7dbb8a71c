// What each step of a submission costs on some machine. docs/timing.md says where each number enters.
#pragma once

#include <aqlsim/core/event.hpp>
#include <aqlsim/core/packet.hpp>

#include <chrono>
#include <string>

namespace aqlsim {

using Nanoseconds = std::chrono::duration<double, std::nano>;

enum class Cost : std::uint8_t {
  // A host thread's instructions, when they wait for nothing.
  load,
  store,
  locked,
  sfence,
  mfence,
  lfence,
  // What they may wait for.
  line_transfer,
  next_line,
  memory_fetch,
  non_temporal_drain,
  direct_drain,
  write_combining_drain,
  device_read,
  // A packet processor.
  doorbell_transit,
  fetch,
  local_fetch,
  prefetch,
  wake_up,
  decode,
  launch,
  kernel,
  signal_read,
  completion,
  read_index_write_back,
  // Cache actions, of packets and of wavefronts.
  workgroup_fence,
  agent_acquire,
  agent_release,
  system_acquire,
  system_release,
  // A wavefront's accesses.
  global_access,
  agent_access,
  system_access,
  flat_extra,
};
constexpr auto names_of(Cost) {
  return name_list("load", "store", "locked", "sfence", "mfence", "lfence", "line-transfer", "next-line",
                   "memory-fetch", "non-temporal-drain", "direct-drain", "write-combining-drain", "device-read",
                   "doorbell-transit", "fetch", "local-fetch", "prefetch", "wake-up", "decode", "launch", "kernel",
                   "signal-read", "completion", "read-index-write-back", "workgroup-fence", "agent-acquire",
                   "agent-release", "system-acquire", "system-release", "global-access", "agent-access",
                   "system-access", "flat-extra");
}

/// A value for each enumerator.
template <NamedEnum Enum, class T> struct EnumMap {
  std::array<T, names_of(Enum{}).size()> values{};

  constexpr T& operator[](Enum key) { return values[static_cast<std::size_t>(key)]; }
  constexpr const T& operator[](Enum key) const { return values[static_cast<std::size_t>(key)]; }

  constexpr void add(const EnumMap& other) {
    for (const Enum key : keys()) {
      (*this)[key] += other[key];
    }
  }

  static constexpr auto keys() {
    std::array<Enum, names_of(Enum{}).size()> all{};
    for (std::size_t index = 0; index < all.size(); ++index) {
      all[index] = static_cast<Enum>(index);
    }
    return all;
  }
};

using Costs = EnumMap<Cost, Nanoseconds>;

struct Profile {
  std::string name;
  std::string description;
  Costs costs;
  /// Where each number comes from. One that comes from nowhere starts with "assumed".
  EnumMap<Cost, std::string> sources;

  void set(Cost cost, Nanoseconds time, std::string source);
  [[nodiscard]] bool is_assumed(Cost cost) const { return sources[cost].starts_with("assumed"); }
  /// As a file that parse_profile reads.
  [[nodiscard]] std::string text() const;
};

namespace limits {
inline constexpr Bytes profile_file{std::uint64_t{64} << 10U};
inline constexpr Nanoseconds cost{std::chrono::seconds{1}};
} // namespace limits

/// "mi300x". It is built in, so it needs no installed file.
const Profile& default_profile();
/// Those that come with aqlsim.
std::vector<std::string> profile_names();
/// One of those, or else a file. Throws InputError, with the file and line.
Profile load_profile(const std::string& name_or_file);
/// `origin` becomes the profile's name, and starts each error.
Profile parse_profile(std::string_view text, const std::string& origin);

enum class Issuer : std::uint8_t { host_thread, wavefront };

/// What the event takes when it waits for nothing; a timed run adds the waiting, such as for a fence's stores to
/// drain. Only for an access does the issuer matter.
Nanoseconds cost_of(const Event& event, const Profile& profile, Issuer issuer = Issuer::host_thread);

/// Of a packet's own fences.
constexpr Nanoseconds acquire_cost(FenceScope scope, const Costs& costs) {
  return scope == FenceScope::none ? Nanoseconds{}
                                   : costs[scope == FenceScope::agent ? Cost::agent_acquire : Cost::system_acquire];
}
constexpr Nanoseconds release_cost(FenceScope scope, const Costs& costs) {
  return scope == FenceScope::none ? Nanoseconds{}
                                   : costs[scope == FenceScope::agent ? Cost::agent_release : Cost::system_release];
}

} // namespace aqlsim

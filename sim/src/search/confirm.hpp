// A fault counts only once the code itself has shown it again, in single steps and with no reduction.
#pragma once

#include "search/depth_first.hpp"

namespace aqlsim::sim {

/// A fault that a search has met, and how.
struct Sighting {
  Path path;
  /// If empty, any fault will do, and a shorter way to another is preferred.
  std::optional<FaultIdentity> identity;
  /// The path goes on past other faults.
  bool follows_another = false;
};

struct Confirmed {
  Finding finding;
  Witness witness;
  PacketCount packets;
  FaultIdentity identity;
};

/// `passes` says which faults are none in this search.
std::optional<Confirmed> confirm(const ThreadBodies& bodies, SearchOptions options, const Sighting& sighting,
                                 const std::function<bool(const Fault&)>& passes);

inline bool can_go_past(const Fault& fault) { return fault.kind->sequel <= FaultKind::Sequel::goes_on_racing; }

} // namespace aqlsim::sim

#pragma once

#include <aqlsim/core/writers.hpp>

namespace aqlsim {

/// Equal producers that submit probe dispatches to one queue with one of the three writers.
struct Workload {
  Writer writer;
  ThreadCount producers{1};
  /// Per producer.
  PacketCount packets{1};
  SlotCount slots{4};
  MemoryType ring = MemoryType::write_back;
  bool kernargs = false;
  PacketCount batch{1};

  friend constexpr bool operator==(const Workload&, const Workload&) = default;
};

namespace limits {
inline constexpr PacketCount packets_per_producer{4096};
inline constexpr PacketCount batch{64};
} // namespace limits

class Scenario;

/// Throws InputError if the workload is malformed or past a limit.
Scenario make_scenario(const Workload& workload);

} // namespace aqlsim

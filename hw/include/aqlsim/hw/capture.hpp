// Captures the instructions with which unmodified machine code submits packets, as scenarios.
#pragma once

#include <aqlsim/core/scenario.hpp>

#include <functional>
#include <optional>

/// `hsa_queue_t`.
struct hsa_queue_s;

namespace aqlsim {

using SubmissionCount = Strong<struct SubmissionCountTag, std::uint64_t>;

namespace limits {
inline constexpr std::size_t paths = 1024;
/// Of one path, after packets that were written like an earlier one have been left out.
inline constexpr std::size_t path_packets = 16;
inline constexpr std::size_t path_events = 1024;
/// Programs and libraries that hold captured instructions, counted in each process.
inline constexpr std::size_t modules = 4096;
} // namespace limits

/// One line of a path's listing.
struct CapturedInstruction {
  /// "store-nt slot 0 +16, 16 bytes".
  std::string action;
  /// "writer.cpp:42, submit in libwriter.so", or how it is known if the instruction itself was not seen.
  std::string where;
  /// The shorter form that the scenario's findings have.
  std::string site;
};

/// One way in which the code submits: from the kernargs or the reservation to the doorbell.
struct CapturedPath {
  /// One thread that does what was captured. Where something ran unseen, it assumes the worst.
  Scenario scenario;
  /// Set if something ran unseen: the same, assuming the best.
  std::optional<Scenario> best_case;
  std::vector<CapturedInstruction> listing;
  SubmissionCount submissions;
  /// What the scenario leaves out, and a clean verdict therefore takes for granted.
  std::vector<std::string> assumptions;

  /// The scenario in which a violation counts, and so the one to ask for advice.
  [[nodiscard]] const Scenario& certain() const { return best_case ? *best_case : scenario; }
};

struct Capture {
  std::vector<CapturedPath> paths;
  SubmissionCount submissions;
  /// Of the others, only the ring stores, the known fences and the doorbell were seen.
  SubmissionCount stepped;
  /// Why the capture may be incomplete. With any of these, no verdict is clean.
  std::vector<std::string> problems;
};

/// Memory to assume in place of what the call really writes to.
struct CallOptions {
  /// If empty, write-combining when the runtime has put the ring in device memory, and otherwise write-back.
  std::optional<MemoryType> ring;
  bool kernargs_in_device_memory = false;
};

/// Steps through `submit`, on this thread, and captures what it does to `queue`. What it throws is thrown here.
Capture capture_call(const hsa_queue_s* queue, const std::function<void()>& submit, const CallOptions& options = {});

} // namespace aqlsim

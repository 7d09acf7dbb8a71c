#pragma once

#include <aqlsim/core/packet_rules.hpp>
#include <aqlsim/core/rule.hpp>
#include <aqlsim/core/site.hpp>

#include <optional>
#include <string>
#include <vector>

namespace aqlsim {

/// Ordered from best to worst, so the worst of several is their maximum.
enum class Verdict : std::uint8_t { clean, inconclusive, violation };
constexpr auto names_of(Verdict) { return name_list("clean", "inconclusive", "violation"); }

enum class Processor : std::uint8_t { hsa, amd, amd_split };
constexpr auto names_of(Processor) { return name_list("hsa", "amd", "amd-split"); }
inline constexpr std::array all_processors{Processor::hsa, Processor::amd, Processor::amd_split};

enum class FindingKind : std::uint8_t {
  torn_packet,
  premature_publish,
  stale_kernarg,
  lost_wakeup,
  slot_overwritten,
  slot_used_after_publish,
  doorbell_past_write_index,
  invalid_packet,
  deadlock,
  assertion_failed,
  bad_address,
  /// A load may miss a store on its way from or to a GPU.
  stale_read,
  signal_overwritten,
  signal_underflow,
  unpublished_id,
  /// On hardware only: the runtime reported an error, or the run died.
  queue_error,
  crash,
};
constexpr auto names_of(FindingKind) {
  return name_list("torn-packet", "premature-publish", "stale-kernarg", "lost-wakeup", "slot-overwritten",
                   "slot-used-after-publish", "doorbell-past-write-index", "invalid-packet", "deadlock",
                   "assertion-failed", "bad-address", "stale-read", "signal-overwritten", "signal-underflow",
                   "unpublished-id", "queue-error", "crash");
}

/// One of the few events that led to a finding.
struct Cause {
  std::string actor;
  std::string action;
  /// "file:line", or empty for what the hardware did.
  std::string where;
};

/// A packet as the processor took it.
struct PacketPicture {
  QueueId queue;
  PacketId id;
  std::array<std::uint64_t, 8> words{};
  ByteMask stale = 0;
};

struct Finding {
  FindingKind kind{};
  std::string summary;
  std::optional<PacketPicture> packet;
  std::vector<Cause> causes;
  /// What allowed it.
  std::optional<Rule> rule;
};

/// The finding on one screen: what went wrong, the 64 bytes, the causes and the rule.
std::string report(const Finding& finding);

/// Users' text with control characters escaped, so that a terminal shows it rather than obeys it.
std::string printable(std::string_view text);

} // namespace aqlsim

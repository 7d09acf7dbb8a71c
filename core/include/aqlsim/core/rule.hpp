// The ordering rules, each with a name and a source. Findings cite them; the simulator applies them.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace aqlsim {

enum class Rule : std::uint8_t {
  // The host.
  store_buffering,
  store_forwarding,
  store_order,
  same_address,
  weak_stores,
  wide_store_pieces,
  direct_store_atomic,
  uncached_drains,
  sfence_orders,
  mfence_drains,
  locked_drains,
  early_wc_load,
  // The packet processor.
  early_fetch,
  bounded_fetch,
  prefetch,
  split_fetch,
  progress_to_doorbell,
  sleep_on_invalid,
  barrier_bit,
  barrier_blocks,
  early_slot_release,
  slot_ownership,
  valid_packet,
  doorbell_protocol,
  locked_doorbell,
  kernarg_ownership,
  signal_ownership,
  ids_in_order,
  // The device.
  host_data_path,
  hdp_flush,
  read_back,
  stale_cache,
  unordered_wave_stores,
  accesses_in_flight,
  dirty_l2,
  no_l2_bypass,
  acquire_invalidates,
  release_writes_back,
  scoped_access,
  packet_acquire,
  packet_release,
  /// Plain interleaving of threads.
  interleaving,
};

struct RuleText {
  std::string_view name;
  std::string_view statement;
  std::string_view source;
};

const RuleText& text_of(Rule rule);

/// In the order of the enumerators.
std::span<const RuleText> all_rules();

} // namespace aqlsim

// The entries of ROCr's function tables that the recorder replaces.
#pragma once

#include <aqlsim/core/packet.hpp>

#include <hsa/hsa_api_trace.h>

#include <optional>
#include <utility>

namespace aqlsim::recorder {

/// The core table as it was before any entry was replaced. Its layout is the same from ROCm 5.0 to 6.3.
inline CoreApiTable runtime;

/// AMD's extension table, whose entries moved in ROCm 5.6, so no header's AmdExtTable fits every runtime.
class ExtensionTable {
public:
  /// Positions before the move.
  enum class Entry : std::uint8_t {
    signal_async_handler = 7,
    signal_wait_any = 9,
    async_copy = 15,
    pointer_info = 26,
    signal_create = 31,
    register_system_event_handler = 34,
    async_copy_rect = 38,
    signal_value_pointer = 43,
    svm_prefetch_async = 46,
  };

  /// Empty if the layout is not a known one.
  static std::optional<ExtensionTable> of(const HsaApiTable& tables);

  template <class Function> Function*& at(Entry entry) const {
    const auto position = static_cast<std::size_t>(entry);
    return reinterpret_cast<Function**>(entries_)[position + (moved_ && entry > Entry::async_copy ? 2 : 0)];
  }
  /// The entry whose arrival moved the others; null before it.
  template <class Function> [[nodiscard]] Function** async_copy_on_engine() const {
    return moved_ ? &at<Function>(Entry::async_copy) + 1 : nullptr;
  }

private:
  ExtensionTable(void* entries, bool moved) : entries_(entries), moved_(moved) {}

  void* entries_;
  bool moved_;
};

inline Signal signal_of(hsa_signal_t signal) { return Signal{Address{signal.handle}}; }

void hook_queues(CoreApiTable& core, const ExtensionTable& extensions);
void hook_signals(CoreApiTable& core, const ExtensionTable& extensions);

/// Records and submits the packets that doorbells have covered. False if the signal is no recorded queue's doorbell.
bool ring_recorded_queue(hsa_signal_t doorbell, hsa_signal_value_t value);
/// Sends each queue's indices, and notes those that were written to behind the recorder's back.
void check_queues();
/// For when the runtime shuts down.
void forget_queues();

} // namespace aqlsim::recorder

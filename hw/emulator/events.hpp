// KFD's events, on which the runtime's threads sleep until the GPU interrupts.
#pragma once

#include <aqlsim/core/types.hpp>

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

namespace aqlsim::emulator {

/// Also the event's slot in the runtime's event page.
using EventId = Strong<struct EventIdTag, std::uint32_t>;

enum class WaitResult : std::uint8_t { complete, timed_out, no_such_event };

class Events {
public:
  /// Empty once the event page is full.
  std::optional<EventId> create(bool auto_reset);
  void destroy(EventId id);
  void set(EventId id);
  void reset(EventId id);
  WaitResult wait(std::span<const EventId> ids, bool for_all, std::chrono::milliseconds timeout);

private:
  struct Waiter {
    std::size_t missing = 0;
    std::condition_variable woken;
  };
  struct Event {
    bool auto_reset = false;
    bool signalled = false;
    std::vector<Waiter*> waiters;
  };

  static void wake_waiters(Event& event);

  std::mutex mutex_;
  std::map<EventId, Event> events_;
};

} // namespace aqlsim::emulator

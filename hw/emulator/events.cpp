#include "events.hpp"

#include <linux/kfd_ioctl.h>

#include <algorithm>

namespace aqlsim::emulator {

std::optional<EventId> Events::create(bool auto_reset) {
  const std::lock_guard lock{mutex_};
  EventId unused{1};
  for (auto taken = events_.begin(); taken != events_.end() && taken->first == unused; ++taken) {
    ++unused.value;
  }
  if (unused.value >= KFD_SIGNAL_EVENT_LIMIT) {
    return std::nullopt;
  }
  events_[unused].auto_reset = auto_reset;
  return unused;
}

void Events::destroy(EventId id) {
  const std::lock_guard lock{mutex_};
  if (auto event = events_.extract(id)) {
    wake_waiters(event.mapped());
  }
}

void Events::set(EventId id) {
  const std::lock_guard lock{mutex_};
  if (const auto found = events_.find(id); found != events_.end()) {
    Event& event = found->second;
    event.signalled = !event.auto_reset || event.waiters.empty();
    wake_waiters(event);
  }
}

void Events::reset(EventId id) {
  const std::lock_guard lock{mutex_};
  if (const auto found = events_.find(id); found != events_.end()) {
    found->second.signalled = false;
  }
}

WaitResult Events::wait(std::span<const EventId> ids, bool for_all, std::chrono::milliseconds timeout) {
  std::unique_lock lock{mutex_};
  if (!std::ranges::all_of(ids, [this](EventId id) { return events_.contains(id); })) {
    return WaitResult::no_such_event;
  }
  Waiter waiter{.missing = for_all ? ids.size() : 1};
  for (const EventId id : ids) {
    Event& event = events_[id];
    if (event.signalled) {
      event.signalled = !event.auto_reset;
      waiter.missing -= waiter.missing > 0 ? 1 : 0;
    } else {
      event.waiters.push_back(&waiter);
    }
  }
  const bool complete = waiter.woken.wait_for(lock, timeout, [&waiter] { return waiter.missing == 0; });
  for (const EventId id : ids) {
    if (const auto found = events_.find(id); found != events_.end()) {
      std::erase(found->second.waiters, &waiter);
    }
  }
  return complete ? WaitResult::complete : WaitResult::timed_out;
}

void Events::wake_waiters(Event& event) {
  for (Waiter* waiter : event.waiters) {
    if (waiter->missing > 0 && --waiter->missing == 0) {
      waiter->woken.notify_one();
    }
  }
  event.waiters.clear();
}

} // namespace aqlsim::emulator

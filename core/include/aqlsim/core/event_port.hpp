// The port as events. It has the operations of NativePort, with the same meaning.
#pragma once

#include <aqlsim/core/bindings.hpp>
#include <aqlsim/core/event.hpp>
#include <aqlsim/core/native_port.hpp>

#include <cstddef>
#include <span>

namespace aqlsim {

/// Whatever gives events their meaning: the simulator, or a backend of the user's.
class EventSink {
public:
  virtual ~EventSink() = default;
  /// Returns the value read, if the event yields one.
  virtual std::uint64_t perform(const Event& event) = 0;
};

/// What the ports of host threads and of wavefronts share.
class EventSource : public BoundPort {
public:
  EventSource(const Bindings& bindings, EventSink& sink) : BoundPort(bindings), sink_(&sink) {}

  /// An assertion that gives a finding instead of ending the process. `what` must outlive the check.
  void require(bool holds, const char* what, Site site = Site::here()) {
    if (!holds) {
      perform({.kind = EventKind::fail, .text = what, .site = site});
    }
  }
  /// Adds a value to the outcome of the run.
  void observe(std::uint64_t value, Site site = Site::here()) {
    perform({.kind = EventKind::observe, .value = value, .site = site});
  }
  /// Dispatches that point at `kernargs` read `size` bytes, until it is called for that address again.
  void size_kernargs(Address kernargs, Bytes size, Site site = Site::here()) {
    perform({.kind = EventKind::size_kernargs, .address = kernargs, .value = size.value, .site = site});
  }
  static void pause(Site = {}) { NativePort::pause(); }

  std::uint64_t perform(const Event& event) { return sink_->perform(event); }

protected:
  template <Word T> static constexpr std::uint64_t bits(T value) { return static_cast<std::make_unsigned_t<T>>(value); }

  template <Word T> static constexpr Event access(EventKind kind, Address at, T value, Site site) {
    return {.kind = kind, .width = sizeof(T), .address = at, .value = bits(value), .site = site};
  }
  template <Word T> static constexpr Event comparing_exchange(Address at, T expected, T desired, Site site) {
    Event event = access(EventKind::compare_exchange, at, desired, site);
    event.condition = equal_to(static_cast<std::int64_t>(bits(expected)));
    return event;
  }

private:
  EventSink* sink_;
};

/// The port that a scenario's host threads get in the simulator.
class EventPort : public EventSource {
public:
  using EventSource::EventSource;

  template <Word T = std::uint64_t> T load(Address from, Site site = Site::here()) {
    return static_cast<T>(perform(access(EventKind::load, from, T{}, site)));
  }

  template <Word T = std::uint64_t> void wait(Address on, Condition until, Site site = Site::here()) {
    perform({.kind = EventKind::wait, .width = sizeof(T), .address = on, .condition = until, .site = site});
  }

  template <Word T> void store(Address to, T value, Site site = Site::here()) {
    store_word(EventKind::store, to, value, site);
  }
  template <Word T> void store_release(Address to, T value, Site site = Site::here()) { store(to, value, site); }

  template <Word T>
    requires(sizeof(T) >= 4)
  void store_nt(Address to, T value, Site site = Site::here()) {
    store_word(EventKind::store_nt, to, value, site);
  }
  void store_nt(Address to, WordPair value, Site site = Site::here()) {
    require(to.value % sizeof value == 0, "a 16-byte non-temporal store needs a 16-byte aligned address", site);
    store_bytes(EventKind::store_nt, to, std::as_bytes(std::span{&value, 1}), site);
  }
  void store_direct(Address to, const Packet& packet, Site site = Site::here()) {
    require(to.value % sizeof packet == 0, "MOVDIR64B needs a 64-byte aligned address", site);
    store_bytes(EventKind::store_direct, to, std::as_bytes(std::span{packet.words}), site);
  }

  void copy(Address to, std::span<const std::byte> bytes, Site site = Site::here()) {
    store_bytes(EventKind::store, to, bytes, site);
  }

  /// One store instruction of any size and alignment. Unless it is direct, its pieces land in any order.
  void store_bytes(EventKind kind, Address to, std::span<const std::byte> bytes, Site site = Site::here());

  template <Word T> T fetch_add(Address at, T amount, Site site = Site::here()) {
    return static_cast<T>(perform(access(EventKind::fetch_add, at, amount, site)));
  }
  template <Word T> T exchange(Address at, T value, Site site = Site::here()) {
    return static_cast<T>(perform(access(EventKind::exchange, at, value, site)));
  }
  template <Word T> T compare_exchange(Address at, T expected, T desired, Site site = Site::here()) {
    return static_cast<T>(perform(comparing_exchange(at, expected, desired, site)));
  }

  void sfence(Site site = Site::here()) { perform({.kind = EventKind::sfence, .site = site}); }
  void mfence(Site site = Site::here()) { perform({.kind = EventKind::mfence, .site = site}); }
  void lfence(Site site = Site::here()) { perform({.kind = EventKind::lfence, .site = site}); }

  void ring(const Queue& queue, PacketId last, Site site = Site::here()) {
    sfence(site);
    store(queue.doorbell, last.value, site);
  }

private:
  template <Word T> void store_word(EventKind kind, Address to, T value, Site site) {
    if (to.value % sizeof value == 0) {
      perform(access(kind, to, value, site));
    } else {
      store_bytes(kind, to, std::as_bytes(std::span{&value, 1}), site);
    }
  }
};

} // namespace aqlsim

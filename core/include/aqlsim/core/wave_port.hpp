// The port of a kernel's wavefronts. A wavefront is modelled as one thread.
#pragma once

#include <aqlsim/core/event_port.hpp>

namespace aqlsim {

/// How a wavefront's load or store is issued.
struct Access {
  /// Above single-thread, a relaxed atomic of that scope.
  Scope scope = Scope::single_thread;
  /// A hint about reuse, `glc slc` on gfx90a. It orders nothing and bypasses nothing, so it is not even an event's
  /// field.
  bool non_temporal = false;
  bool flat = false;
};

/// Passes as many caches as an access can: all with `sc0 sc1` on gfx942 and gfx950, and only the L1 on gfx90a.
inline constexpr Access bypass_caches{.scope = Scope::system};

/// Which wavefront of which dispatch this is.
struct WaveIdentity {
  std::uint32_t workgroup = 0;
  std::uint32_t wavefront = 0;
  Address kernargs;

  friend constexpr auto operator<=>(const WaveIdentity&, const WaveIdentity&) = default;
};

inline constexpr std::uint16_t wavefront_size = 64;

/// A one-dimensional dispatch of `workgroups` workgroups with `wavefronts` wavefronts each.
constexpr KernelDispatch kernel_dispatch(Address kernel, std::uint32_t workgroups = 1, std::uint16_t wavefronts = 1) {
  const auto items = static_cast<std::uint16_t>(wavefronts * wavefront_size);
  return {.workgroup_size = {items, 1, 1}, .grid_size = {workgroups * items, 1, 1}, .kernel_object = kernel};
}

class WavePort : public EventSource {
public:
  WavePort(const Bindings& bindings, EventSink& sink, WaveIdentity identity)
      : EventSource(bindings, sink), identity_(identity) {}

  [[nodiscard]] std::uint32_t workgroup() const { return identity_.workgroup; }
  /// Within the workgroup.
  [[nodiscard]] std::uint32_t wavefront() const { return identity_.wavefront; }
  [[nodiscard]] Address kernargs() const { return identity_.kernargs; }

  template <Word T = std::uint64_t> T load(Address from, Access how = {}, Site site = Site::here()) {
    return static_cast<T>(issue(access(EventKind::load, from, T{}, site), how));
  }
  template <Word T = std::uint64_t> void wait(Address on, Condition until, Access how, Site site = Site::here()) {
    issue({.kind = EventKind::wait, .width = sizeof(T), .address = on, .condition = until, .site = site}, how);
  }
  template <Word T> void store(Address to, T value, Access how = {}, Site site = Site::here()) {
    issue(access(EventKind::store, to, value, site), how);
  }
  /// The atomics are relaxed: they order no other access. Each returns the old value.
  template <Word T> T fetch_add(Address at, T amount, Scope scope, Site site = Site::here()) {
    return static_cast<T>(issue(access(EventKind::fetch_add, at, amount, site), {.scope = scope}));
  }
  template <Word T> T exchange(Address at, T value, Scope scope, Site site = Site::here()) {
    return static_cast<T>(issue(access(EventKind::exchange, at, value, site), {.scope = scope}));
  }
  template <Word T> T compare_exchange(Address at, T expected, T desired, Scope scope, Site site = Site::here()) {
    return static_cast<T>(issue(comparing_exchange(at, expected, desired, site), {.scope = scope}));
  }

  void acquire(Scope scope, Site site = Site::here()) {
    perform({.kind = EventKind::acquire, .scope = scope, .site = site});
  }
  void release(Scope scope, Site site = Site::here()) {
    perform({.kind = EventKind::release, .scope = scope, .site = site});
  }
  /// `s_waitcnt vmcnt(0)`: earlier loads, stores and atomics are done, and no cache is touched.
  void wait_for_memory(Site site = Site::here()) { perform({.kind = EventKind::wait_for_memory, .site = site}); }
  /// `__syncthreads()`: a workgroup release, a rendezvous and a workgroup acquire.
  void workgroup_barrier(Site site = Site::here()) { perform({.kind = EventKind::workgroup_barrier, .site = site}); }

private:
  std::uint64_t issue(Event event, Access how) {
    event.scope = how.scope;
    event.flat = how.flat;
    return perform(event);
  }

  WaveIdentity identity_;
};

} // namespace aqlsim

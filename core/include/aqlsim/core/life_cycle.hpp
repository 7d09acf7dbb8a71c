// The life cycle of a queue's packets, for every packet processor but the simulator's, which tries all orders of the
// same steps:
//
//   fetch      in ring order
//   launch     in ring order; with the barrier bit, only once every earlier packet has completed
//   satisfy    each dependency is seen to be met at a moment of its own, and stays met
//   run        kernels may overlap
//   complete   in ring order
//
// A slot is released, also in ring order, at its packet's launch or just before its completion.
#pragma once

#include <aqlsim/core/packet_rules.hpp>

#include <algorithm>
#include <list>

namespace aqlsim {

/// Whether `test(Signal)` holds for every signal that the packet waits for or completes.
template <class Test> bool all_signals_of(const Packet& packet, Test test) {
  const Dependencies dependencies = dependencies_of(packet);
  return (packet.completion_signal().null() || test(packet.completion_signal())) &&
         std::ranges::all_of(dependencies.list(), test, &Dependency::signal);
}

/// The last step that a packet has taken.
enum class PacketPhase : std::uint8_t { fetched, launched, satisfied, ran, completed };

/// The phase that a packet must reach before the next one of its queue may launch.
inline PacketPhase holds_queue_until(const Packet& packet) {
  const PacketKind kind = kind_of(packet);
  if (is_barrier(kind)) {
    return PacketPhase::completed;
  }
  return kind == PacketKind::extended_dispatch && dependencies_of(packet).count != 0 ? PacketPhase::satisfied
                                                                                     : PacketPhase::launched;
}

/// Which of a packet's dependencies have been seen to be met. They need never be met at the same time.
class DependencyLatch {
public:
  [[nodiscard]] constexpr bool is_met(DependencyIndex index) const { return (met_ >> index.value & 1U) != 0; }
  constexpr void set(DependencyIndex index) { met_ |= static_cast<std::uint8_t>(1U << index.value); }
  /// Lets the packet pass whatever it waits for, even if it is a barrier-OR with no signal.
  constexpr void waive() { met_ = UINT8_MAX; }

  [[nodiscard]] constexpr bool satisfies(const Dependencies& dependencies) const {
    const unsigned all = (1U << dependencies.count) - 1;
    return dependencies.any ? met_ != 0 : (met_ & all) == all;
  }

  /// Asks `is_met_now(DependencyIndex)` about each one that is still unmet. Returns whether the packet may pass.
  template <class Test> bool update(const Dependencies& dependencies, Test is_met_now) {
    for (DependencyIndex index; index.value < dependencies.count; ++index.value) {
      if (!is_met(index) && is_met_now(index)) {
        set(index);
      }
    }
    return satisfies(dependencies);
  }

private:
  std::uint8_t met_ = 0;
};

struct PacketProgress {
  PacketPhase phase = PacketPhase::fetched;
  DependencyLatch latch;
};

enum class SlotRelease : std::uint8_t { at_launch, at_completion };

/// What a processor keeps about a packet from its fetch to its completion.
template <class Entry>
concept PacketInFlight = requires(Entry& entry) {
  { entry.packet() } -> std::same_as<const Packet&>;
  { entry.progress } -> std::same_as<PacketProgress&>;
};

/// What each step does. The life cycle says when. `launch` and `run` return false to be asked again later.
template <class Steps, class Entry>
concept PacketSteps = requires(Steps& steps, Entry& entry, DependencyIndex index, const Dependency& dependency) {
  { steps.launch(entry) } -> std::same_as<bool>;
  { steps.is_met(entry, index, dependency) } -> std::same_as<bool>;
  { steps.run(entry) } -> std::same_as<bool>;
  steps.release_slot(entry);
  steps.complete(entry);
};

template <PacketInFlight Entry, SlotRelease Release = SlotRelease::at_completion> class QueueLifeCycle {
public:
  /// Oldest first. A list, because a trace may have 65,536 queues and an empty list takes no memory.
  [[nodiscard]] const std::list<Entry>& in_flight() const { return in_flight_; }
  [[nodiscard]] auto begin() { return in_flight_.begin(); }
  [[nodiscard]] auto end() { return in_flight_.end(); }

  /// Takes the ring's next packet. The caller has dealt with any defect_of it.
  void fetch(Entry&& entry) { in_flight_.push_back(std::move(entry)); }

  /// Takes packets as far as they can go, but stops after a completion. Returns whether any packet changed its phase.
  template <PacketSteps<Entry> Steps> bool step(Steps& steps) {
    bool moved = false;
    for (Entry& entry : in_flight_) {
      const bool oldest = &entry == &in_flight_.front();
      const PacketPhase before = entry.progress.phase;
      if (!oldest && entry.packet().header().barrier()) {
        break;
      }
      const PacketPhase reached = entry.progress.phase = advance(entry, steps);
      if (oldest && reached == PacketPhase::ran) {
        complete_oldest(steps);
        return true;
      }
      moved = moved || reached != before;
      if (reached < holds_queue_until(entry.packet())) {
        break;
      }
    }
    return moved;
  }

  /// Steps until nothing moves. Returns whether anything did.
  template <PacketSteps<Entry> Steps> bool drain(Steps& steps) {
    bool moved = false;
    while (step(steps)) {
      moved = true;
    }
    return moved;
  }

private:
  template <class Steps> static PacketPhase advance(Entry& entry, Steps& steps) {
    using enum PacketPhase;
    const PacketPhase phase = entry.progress.phase;
    if (phase < launched) {
      if (!steps.launch(entry)) {
        return fetched;
      }
      if constexpr (Release == SlotRelease::at_launch) {
        steps.release_slot(entry);
      }
    }
    if (phase < satisfied) {
      const Dependencies dependencies = dependencies_of(entry.packet());
      const auto is_met = [&](DependencyIndex index) { return steps.is_met(entry, index, dependencies[index]); };
      if (!entry.progress.latch.update(dependencies, is_met)) {
        return launched;
      }
    }
    return phase == ran || steps.run(entry) ? ran : satisfied;
  }

  // The packet leaves first, so that whatever its completion wakes finds it gone.
  template <class Steps> void complete_oldest(Steps& steps) {
    std::list<Entry> leaving;
    leaving.splice(leaving.begin(), in_flight_, in_flight_.begin());
    Entry& entry = leaving.front();
    if constexpr (Release == SlotRelease::at_completion) {
      steps.release_slot(entry);
    }
    entry.progress.phase = PacketPhase::completed;
    steps.complete(entry);
  }

  std::list<Entry> in_flight_;
};

} // namespace aqlsim

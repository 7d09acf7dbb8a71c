// The cost rules, stated once. The timed run of a scenario and the timed replay of a trace both drive these clocks.
#pragma once

#include "timing/fifo.hpp"
#include "timing/tally.hpp"

#include <aqlsim/core/life_cycle.hpp>

namespace aqlsim::sim {

/// From the start of the run.
using Instant = Nanoseconds;

/// Who has a copy of a line of write-back memory.
struct CacheLine {
  static constexpr std::uint64_t device = std::uint64_t{1} << 63U;

  /// A bit for each thread, and `device`. None after a store that bypassed the caches.
  std::uint64_t holders = device;
  /// When its last writer has it, and so can pass it on.
  Instant settled{};
};

/// A host thread. Its stores land in the background; only a locked operation, an mfence or an uncached load waits
/// for them, so that is where an sfence's real price shows.
class ThreadClock {
public:
  ThreadClock(const Costs& costs, ThreadId thread) : costs_(&costs), bit_(std::uint64_t{1} << thread.value % 63) {}

  [[nodiscard]] Instant now() const { return now_; }
  [[nodiscard]] Instant all_landed() const { return all_landed_; }
  [[nodiscard]] const EnumMap<ThreadTime, Nanoseconds>& spent() const { return spent_; }

  /// Time that the thread spends on things of its own.
  void skip_to(Instant then) { now_ = later(now_, then); }
  void wait_until(Instant then, ThreadTime reason) {
    then = later(then, now_);
    spent_[reason] += then - now_;
    now_ = then;
  }
  void drain() { wait_until(all_landed_, ThreadTime::store_drain); }

  void load(CacheLine& line) {
    if ((line.holders & bit_) == 0) {
      wait_until(arrival_of(line), ThreadTime::cache_miss);
      line.holders |= bit_;
    }
    issue(EventKind::load);
  }
  void uncached_load(bool from_device) {
    wait_until(now_ + cost(from_device ? Cost::device_read : Cost::memory_fetch),
               from_device ? ThreadTime::device_read : ThreadTime::cache_miss);
    issue(EventKind::load);
  }

  void locked(CacheLine& line) {
    drain();
    own(line);
    wait_until(line.settled, ThreadTime::cache_miss);
    issue(EventKind::fetch_add);
    line.settled = now_;
  }

  /// Returns when it lands.
  Instant store(EventKind kind, MemoryType type, CacheLine& line) {
    issue(kind);
    Instant lands;
    if (kind == EventKind::store && type == MemoryType::write_back) {
      // The line is asked for at once, so the misses of successive stores overlap.
      own(line);
      lands = ordered_until_ = later(later(now_, line.settled), ordered_until_);
    } else if (kind != EventKind::store_direct && type == MemoryType::uncached) {
      lands = ordered_until_ = later(now_, all_landed_) + cost(Cost::write_combining_drain);
    } else {
      const Cost drain = type != MemoryType::write_back ? Cost::write_combining_drain
                         : kind == EventKind::store_nt  ? Cost::non_temporal_drain
                                                        : Cost::direct_drain;
      lands = later(now_, fenced_until_) + cost(drain);
      line = {0, lands};
    }
    all_landed_ = later(all_landed_, lands);
    return lands;
  }

  void fence(EventKind kind) {
    if (kind == EventKind::mfence) {
      drain();
    } else if (kind == EventKind::sfence) {
      ordered_until_ = fenced_until_ = all_landed_;
    }
    issue(kind);
  }

  static constexpr Cost cost_of_instruction(EventKind kind) {
    switch (kind) {
    case EventKind::sfence: return Cost::sfence;
    case EventKind::mfence: return Cost::mfence;
    case EventKind::lfence: return Cost::lfence;
    default: return is_store(kind) ? Cost::store : is_locked(kind) ? Cost::locked : Cost::load;
    }
  }

private:
  [[nodiscard]] Nanoseconds cost(Cost of) const { return (*costs_)[of]; }

  void issue(EventKind kind) {
    const Nanoseconds time = cost(cost_of_instruction(kind));
    spent_[ThreadTime::instructions] += time;
    now_ += time;
  }
  [[nodiscard]] Instant arrival_of(const CacheLine& line) const {
    return later(now_, line.settled) + cost(line.holders == 0 ? Cost::memory_fetch : Cost::line_transfer);
  }
  void own(CacheLine& line) {
    if (line.holders == 0) {
      line = {bit_, arrival_of(line)};
    } else if (line.holders != bit_) {
      line = {bit_, later(arrival_of(line), next_line_)};
      next_line_ = line.settled + cost(Cost::next_line);
    }
  }

  const Costs* costs_;
  std::uint64_t bit_;
  EnumMap<ThreadTime, Nanoseconds> spent_;
  Instant now_{};
  /// No later ordinary store lands before the first, and no store at all before the second.
  Instant ordered_until_{};
  Instant fenced_until_{};
  Instant all_landed_{};
  /// The soonest that it can take another line from someone else.
  Instant next_line_{};
};

/// A packet on its way to its launch.
struct Passage {
  /// Its first store was issued.
  Instant begun{};
  /// Its header landed.
  Instant published{};
  /// The first doorbell that covers it left the CPU.
  Instant rung{};
  Instant fetched{};
};

/// All that a packet's cost depends on.
struct PacketTraits {
  explicit PacketTraits(const Packet& packet)
      : header(packet.header()), kind(kind_of(packet)), holds_until(holds_queue_until(packet)),
        signals(!packet.completion_signal().null()) {}

  Header header;
  PacketKind kind;
  PacketPhase holds_until;
  bool signals;
};

/// Gives a time to each step of core's life cycle. Whoever walks the queue calls `fetch` and `launch` in ring order.
class QueueClock {
public:
  QueueClock(const Costs& costs, Tally& tally, Processor processor, bool ring_in_device_memory)
      : costs_(&costs), tally_(&tally), fetch_(costs[ring_in_device_memory ? Cost::local_fetch : Cost::fetch]),
        reads_(processor == Processor::amd_split ? 2 : 1) {}

  /// Reads run ahead of launches, and overlap.
  void fetch(Passage& packet) {
    const Instant seen = later(packet.rung + cost(Cost::doorbell_transit), packet.published);
    last_fetched_ = later(seen + fetch_, last_fetched_ + cost(Cost::prefetch)) + (reads_ - 1) * cost(Cost::prefetch);
    packet.fetched = last_fetched_;
  }

  /// The packets that it must wait for have been through `complete`. Returns when it starts to run.
  Instant launch(const Passage& passage, PacketTraits packet) {
    const Header header = packet.header;
    const bool was_idle = running_ == 0 && later(now_, all_complete_).count() <= passage.rung.count();
    if (held_for_ != PacketPhase::launched) {
      spend(held_until_, QueueTime::barrier_packet);
    }
    if (header.barrier()) {
      spend(all_complete_, QueueTime::barrier_bit);
    }
    spend(passage.rung, QueueTime::idle);
    spend(passage.fetched, QueueTime::doorbell_and_fetch);
    spend(now_ + cost(Cost::decode), QueueTime::decode);
    held_for_ = packet.holds_until;
    if (!is_barrier(packet.kind)) {
      spend(now_ + acquire_cost(header.acquire(), *costs_), QueueTime::acquire);
      spend(now_ + cost(Cost::launch) + (was_idle ? cost(Cost::wake_up) : Nanoseconds{}), QueueTime::launch);
    }
    ++running_;
    read_index_at(passage.rung);
    releases_.push(now_ + cost(Cost::read_index_write_back));
    tally_->add_launch(now_ - passage.begun, SlotCount{static_cast<std::uint32_t>(releases_.size())});
    tally_->reach(releases_.back());
    return now_;
  }

  /// A dependency of the last packet launched was met.
  void satisfy(Instant when) {
    if (held_for_ == PacketPhase::satisfied) {
      held_until_ = when;
    }
  }

  /// `done` is when its kernel ended or its dependencies were met. Returns when its completion shows.
  Instant complete(Instant begun, Instant done, PacketTraits packet) {
    const Header header = packet.header;
    // A barrier packet does both its fences once its condition is met.
    if (is_barrier(packet.kind)) {
      done += cost(Cost::signal_read) + acquire_cost(header.acquire(), *costs_);
    }
    done += release_cost(header.release(), *costs_);
    done += packet.signals ? cost(Cost::completion) : Nanoseconds{};
    --running_;
    if (packet.holds_until == PacketPhase::completed) {
      held_until_ = done;
    }
    all_complete_ = later(all_complete_, done);
    tally_->add_completion(done - begun);
    tally_->reach(done);
    return done;
  }

  /// How many slots have been given back by then. It cannot look back to before an earlier question or doorbell.
  PacketCount read_index_at(Instant then) {
    for (; !releases_.empty() && releases_.front().count() <= then.count(); releases_.pop()) {
      ++released_.value;
    }
    return released_;
  }
  /// When that many have been given back, or else all that have been launched.
  [[nodiscard]] Instant when_released(PacketCount count) const {
    return count <= released_ || releases_.empty()
               ? Instant{}
               : releases_[std::min<std::size_t>(count.value - released_.value, releases_.size()) - 1];
  }
  /// When the slot of the last packet launched is given back.
  [[nodiscard]] Instant last_release() const { return releases_.back(); }

private:
  [[nodiscard]] Nanoseconds cost(Cost of) const { return (*costs_)[of]; }

  void spend(Instant until, QueueTime on) {
    until = later(until, now_);
    tally_->queues[on] += until - now_;
    now_ = until;
  }

  const Costs* costs_;
  Tally* tally_;
  Nanoseconds fetch_;
  double reads_;
  Instant now_{};
  Instant last_fetched_{};
  Instant all_complete_{};
  std::uint32_t running_ = 0;
  /// The phase that the last packet launched must reach before the next may launch, and when it did.
  PacketPhase held_for_ = PacketPhase::launched;
  Instant held_until_{};
  PacketCount released_;
  Fifo<Instant> releases_;
};

} // namespace aqlsim::sim

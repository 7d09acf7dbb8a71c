// The consumer of an AQL ring. It keeps no copy of a slot: from the fetch to the reset of the header, any store to
// the slot is a fault.
#pragma once

#include "agents/wavefronts.hpp"
#include "memory/aql_format.hpp"
#include "memory/cell_notes.hpp"

namespace aqlsim::sim {

/// How far the processor has read a slot. It owns a fetched one until it resets the header.
enum class SlotPhase : std::uint8_t { unread, tail_read, fetched };

class PacketProcessor {
public:
  /// A `satisfy` step's index is the running packet's position times this, plus the dependency's.
  static constexpr std::uint32_t dependency_stride = 8;

  PacketProcessor(Surroundings& around, Wavefronts& waves, QueueId of, Processor behaviour);

  [[nodiscard]] bool can(Step step);
  void apply(Step step);
  void hear_doorbell(PacketId last);

  // The steps that a search takes at once, or several at a time.
  [[nodiscard]] bool may_read(PacketId id) const;
  [[nodiscard]] bool can_fetch(PacketId id);
  void fetch(PacketId id);
  [[nodiscard]] bool can_fetch_tail(PacketId id);
  void fetch_tail(PacketId id);
  [[nodiscard]] bool can_sleep();
  void sleep();
  [[nodiscard]] bool can_launch();
  void launch();
  /// The two steps, for a packet that has no kernel body, dependency or completion signal.
  void launch_and_complete();
  [[nodiscard]] bool can_satisfy(std::size_t dependency) const;
  [[nodiscard]] bool can_complete(std::size_t position) const;
  [[nodiscard]] bool can_reset_header() const;
  /// Resets the header first, if that is still to do.
  void advance_read_index();

  [[nodiscard]] Ring& ring() const { return *ring_; }
  [[nodiscard]] SlotPhase phase(WordId slot) const { return static_cast<SlotPhase>(phases_[slot]); }
  /// The next packet to launch.
  [[nodiscard]] PacketId next() const { return PacketId{word(next_)}; }
  /// One past the highest doorbell value.
  [[nodiscard]] PacketId rung_until() const { return PacketId{word(rung_until_)}; }
  /// One past what the write index or a doorbell has covered.
  [[nodiscard]] PacketId covered_until() const { return std::max(ring_->write_index(), rung_until()); }
  [[nodiscard]] bool owes_progress() const;
  [[nodiscard]] bool next_is_fetched() const;
  [[nodiscard]] Packet next_packet() const { return ring_->packet_in(ring_->slot(next())); }
  /// The oldest slot's header is reset, and the read index has not passed it yet.
  [[nodiscard]] bool has_reset_header() const { return word(has_reset_header_) != 0; }
  [[nodiscard]] bool oldest_is_running() const;

  [[nodiscard]] bool is_idle() const { return word(running_) == 0; }
  [[nodiscard]] std::size_t running_count() const { return running().size(); }
  [[nodiscard]] LaunchId running_id(std::size_t position) const { return running()[position].launch; }
  [[nodiscard]] const Launch& running_packet(std::size_t position) const {
    return around_->launches[running_id(position)];
  }
  [[nodiscard]] bool has_seen(std::size_t position, std::size_t dependency) const {
    return (running()[position].satisfied >> dependency & 1U) != 0;
  }

  /// Calls `visit(TakenPacket)` for each packet that has been fetched and has not completed.
  template <class Visit> void for_each_in_flight(Visit visit) const {
    for (const Running& entry : running()) {
      visit(around_->launches[entry.launch].taken());
    }
    for (PacketId id = next(); id.value < word(fetched_until_); ++id.value) {
      if (const WordId slot = ring_->slot(id); phase(slot) == SlotPhase::fetched) {
        visit(TakenPacket{queue, id, ring_->packet_in(slot)});
      }
    }
  }

  [[nodiscard]] Bytes footprint() const { return lists_.footprint(); }

  const QueueId queue;
  const Processor model;

private:
  struct Running {
    LaunchId launch;
    /// A bit for each dependency. Each is seen at a moment of its own, and stays satisfied.
    std::uint32_t satisfied = 0;

    friend bool operator==(Running, Running) = default;
  };

  [[nodiscard]] std::uint64_t word(WordId id) const { return around_->memory.words[id]; }
  void set(WordId id, std::uint64_t value) { around_->memory.words.set(id, value); }
  void note(Action action, std::uint64_t index = 0) const { around_->observers.step(action, queue.value, index); }
  [[nodiscard]] const std::vector<Running>& running() const { return lists_[word(running_)]; }
  [[nodiscard]] bool is_published(WordId slot) const { return aql_format::is_published(word(slot)); }
  [[nodiscard]] bool dependencies_met(std::size_t position) const;
  void satisfy(std::size_t dependency);
  void complete(std::size_t position);
  void reset_header();

  Surroundings* around_;
  Wavefronts* waves_;
  Ring* ring_;
  CellNotes phases_;
  WordId next_;
  WordId fetched_until_;
  WordId rung_until_;
  WordId awake_;
  WordId has_reset_header_;
  WordId running_;
  Interner<std::vector<Running>> lists_;
  std::vector<Running> edited_;
};

} // namespace aqlsim::sim

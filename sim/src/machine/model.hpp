// A layout's memory as state words, and events resolved against it.
#pragma once

#include "machine/words.hpp"

#include <aqlsim/core/event.hpp>
#include <aqlsim/core/packet_rules.hpp>
#include <aqlsim/core/place.hpp>
#include <aqlsim/core/rule.hpp>

#include <unordered_map>

namespace aqlsim::sim {

/// The rules in force. Tests take one away to show that some verdict depends on it.
struct Rules {
  std::optional<Rule> mutated;

  [[nodiscard]] bool operator()(Rule rule) const { return mutated != rule; }
};

/// A slot's state words: its 64 bytes, then these.
namespace slot_word {
/// The bytes stored since the header was reset.
inline constexpr std::size_t written = 8;
/// The bytes stored after the first part of a split fetch had read them.
inline constexpr std::size_t spoiled = 9;
inline constexpr std::size_t phase = 10;
} // namespace slot_word

/// How far the processor has read a slot. It owns a fetched one until it resets the header.
enum class SlotPhase : std::uint8_t { unread, tail_read, fetched };
inline constexpr ByteMask tail_bytes = ~ByteMask{0} << 32U;

/// Half-open, in model addresses.
struct Range {
  Address begin;
  Address end;

  [[nodiscard]] bool overlaps(Range other) const { return begin < other.end && other.begin < end; }
};

enum class StoreOrder : std::uint8_t { ordinary, weak, uncached };

enum class Trouble : std::uint8_t { none, bad_address, unmodelled };

/// An event with all that the machine needs to know about its address. Equal events share one Op.
struct Op {
  EventKind kind{};
  Trouble trouble = Trouble::none;
  Space space{};
  StoreOrder order = StoreOrder::ordinary;
  MemoryType type = MemoryType::write_back;
  /// The queue, buffer, signal or GPU.
  std::uint32_t object = 0;
  /// The aligned 8 bytes that it touches; `mask` and `bits` are in place within them.
  WordId cell;
  std::uint64_t mask = 0;
  std::uint64_t bits = 0;
  /// For a ring: the slot's first word, and the bytes touched in the slot.
  WordId slot;
  ByteMask slot_bytes = 0;
  /// The GPU whose host data path the CPU's access goes through.
  std::optional<GpuId> data_path;
  /// What is unmodelled.
  const char* why = "";
  Event event;

  [[nodiscard]] unsigned shift() const { return 8U * static_cast<unsigned>(event.address.value % 8); }
  [[nodiscard]] std::uint64_t value_in(std::uint64_t word) const { return (word & mask) >> shift(); }
  [[nodiscard]] std::uint64_t over(std::uint64_t word) const { return (word & ~mask) | bits; }
  [[nodiscard]] Range range() const { return {event.address, event.address + Bytes{event.width}}; }
  [[nodiscard]] Address cell_address() const { return Address{event.address.value & ~std::uint64_t{7}}; }
  /// One bit that stands for the cell, for quick tests of overlap.
  [[nodiscard]] std::uint64_t cell_bit() const { return std::uint64_t{1} << cell.value % 64; }
  [[nodiscard]] bool reads() const { return yields_value(kind) || kind == EventKind::wait; }
  /// The packet's type is in the slot's first byte.
  [[nodiscard]] bool sets_type() const { return (slot_bytes & 1U) != 0; }
};

/// Memory becomes state words when it is first touched, so a large ring or buffer costs only what is used.
class Model {
public:
  Model(const Layout& of, Rules in_force) : layout(of), rules(in_force), slots_(of.queues.size()) {}

  const Op* resolve(const Event& event);
  WordId cell_at(Address aligned);

  WordId slot(QueueId queue, PacketId id) {
    const std::vector<WordId>& slots = slots_[queue.value];
    const std::uint64_t index = id.value & (layout.queues[queue.value].slots.value - 1);
    return index < slots.size() && slots[index].value != 0 ? slots[index] : add_slot(queue, index);
  }
  /// In ring order; WordId{0} where a slot is untouched.
  [[nodiscard]] const std::vector<WordId>& touched_slots(QueueId queue) const { return slots_[queue.value]; }

  /// What the word holds now, touched or not.
  [[nodiscard]] std::uint64_t peek(Address aligned) const;
  [[nodiscard]] Bytes footprint() const;

  const Layout& layout;
  const Rules rules;
  Words words;

private:
  struct HashEvent {
    std::size_t operator()(const Event& event) const;
  };

  WordId add_slot(QueueId queue, std::uint64_t index);
  [[nodiscard]] std::uint64_t initial_word(Place place) const;
  void resolve_access(Op& op);
  void resolve_memory_type(Op& op) const;

  /// Takes id 0, which then means "none".
  WordId no_word_ = words.add_unweighed();
  std::vector<std::vector<WordId>> slots_;
  std::unordered_map<std::uint64_t, WordId> cells_;
  std::unordered_map<Event, Op, HashEvent> ops_;
};

} // namespace aqlsim::sim

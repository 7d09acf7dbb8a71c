// An event, resolved against the region map.
#pragma once

#include "memory/words.hpp"

#include <aqlsim/core/event.hpp>
#include <aqlsim/core/packet_rules.hpp>
#include <aqlsim/core/region_map.hpp>

#include <algorithm>

namespace aqlsim::sim {

/// Half-open.
struct Range {
  Address begin;
  Address end;

  [[nodiscard]] bool empty() const { return begin >= end; }
  [[nodiscard]] bool overlaps(Range other) const { return begin < other.end && other.begin < end; }
};

/// A set of kinds of region.
class RegionKinds {
public:
  constexpr RegionKinds() = default;
  constexpr RegionKinds(std::initializer_list<RegionKind> kinds) {
    for (const RegionKind kind : kinds) {
      bits_ |= 1U << static_cast<unsigned>(kind);
    }
  }

  [[nodiscard]] constexpr bool meets(RegionKinds other) const { return (bits_ & other.bits_) != 0; }
  constexpr void add(RegionKinds other) { bits_ |= other.bits_; }

private:
  std::uint32_t bits_ = 0;
};

/// Equal sites have equal ids.
using SiteId = Strong<struct SiteIdTag, std::uint32_t>;
/// Names a run of ops that need no value. Zero means none.
using OpIndex = Strong<struct OpIndexTag, std::uint32_t>;

enum class StoreOrder : std::uint8_t { ordinary, weak, uncached };

enum class Trouble : std::uint8_t { none, bad_address, unmodelled };

/// Equal events share one Op.
struct Op {
  EventKind kind{};
  Trouble trouble = Trouble::none;
  StoreOrder order = StoreOrder::ordinary;
  MemoryType type = MemoryType::write_back;
  /// The kind of `region`, for quick tests.
  RegionKinds lies_in;
  /// The queue, buffer, signal or GPU.
  std::uint32_t object = 0;
  /// The aligned 8 bytes that it touches; `mask` and `bits` are in place within them.
  WordId cell;
  std::uint64_t mask = 0;
  std::uint64_t bits = 0;
  /// For a ring: the slot's first cell, and the bytes touched in the slot.
  WordId slot;
  SiteId site;
  ByteMask slot_bytes = 0;
  /// The GPU whose host data path the CPU's access goes through.
  std::optional<GpuId> data_path;
  /// Null unless it is an access to the scenario's memory.
  const Region* region = nullptr;
  /// What is unmodelled.
  const char* why = "";
  Event event;

  [[nodiscard]] bool in(RegionKind region_kind) const { return lies_in.meets({region_kind}); }
  [[nodiscard]] QueueId queue() const { return QueueId{object}; }
  [[nodiscard]] unsigned shift() const { return 8U * static_cast<unsigned>(event.address.value % 8); }
  [[nodiscard]] std::uint64_t value_in(std::uint64_t word) const { return (word & mask) >> shift(); }
  [[nodiscard]] std::uint64_t over(std::uint64_t word) const { return (word & ~mask) | bits; }
  /// What a locked operation that read `value` writes, in place.
  [[nodiscard]] std::uint64_t bits_after(std::uint64_t value) const {
    return locked_result(event, value) << shift() & mask;
  }
  /// The word as a store or a locked operation leaves it.
  [[nodiscard]] std::uint64_t applied_to(std::uint64_t word) const {
    return is_locked(kind) ? (word & ~mask) | bits_after(value_in(word)) : is_store(kind) ? over(word) : word;
  }
  [[nodiscard]] Range range() const { return {event.address, event.address + Bytes{event.width}}; }
  [[nodiscard]] bool overlaps(const Op& other) const { return cell == other.cell && (mask & other.mask) != 0; }
  [[nodiscard]] Address cell_address() const { return Address{event.address.value & ~std::uint64_t{7}}; }
  /// One bit that stands for the cell, for quick tests of overlap.
  [[nodiscard]] std::uint64_t cell_bit() const { return std::uint64_t{1} << cell.value % 64; }
  [[nodiscard]] bool reads() const { return is_access(kind) && !is_store(kind); }
  [[nodiscard]] bool reads_clock() const { return kind == EventKind::clock; }
  [[nodiscard]] bool writes() const { return is_store(kind) || is_locked(kind); }
  /// The packet's type is in the slot's first byte.
  [[nodiscard]] bool sets_type() const { return (slot_bytes & 1U) != 0; }
};

/// Whether a load or locked operation that yields `value` leaves memory as it is.
inline bool only_reads(const Op& op, std::uint64_t value) {
  return !is_locked(op.kind) || locked_result(op.event, value) == value;
}

/// Whether it stores, be it the same value.
inline bool stores_after(const Op& op, std::uint64_t value) {
  return is_locked(op.kind) &&
         (op.kind != EventKind::compare_exchange || value == static_cast<std::uint64_t>(op.event.condition.operand));
}

inline bool has_effect(const Op& op) {
  return is_store(op.kind) || op.kind == EventKind::observe || op.kind == EventKind::workgroup_barrier;
}

/// Writes that one thread issues together, in program order.
struct Writes {
  struct ToSlot {
    WordId slot;
    ByteMask bytes;
    const Op* first;
  };

  std::vector<const Op*> ops;
  RegionKinds lie_in;
  std::vector<ToSlot> slots;

  void add(const Op& op) {
    ops.push_back(&op);
    lie_in.add(op.lies_in);
    if (op.in(RegionKind::ring)) {
      if (slots.empty() || slots.back().slot != op.slot) {
        slots.push_back({op.slot, 0, &op});
      }
      slots.back().bytes |= op.slot_bytes;
    }
  }
  /// From the first, to the last piece of the instruction that `op`, an element of `ops`, starts.
  [[nodiscard]] std::span<const Op* const> through(const Op* const& op) const {
    return {ops.data(), std::find_if(&op + 1, ops.data() + ops.size(),
                                     [](const Op* next) { return !next->event.same_instruction; })};
  }
  /// Keeps the storage.
  const Writes& only(const Op& op) {
    ops.clear();
    slots.clear();
    lie_in = {};
    add(op);
    return *this;
  }
};

} // namespace aqlsim::sim

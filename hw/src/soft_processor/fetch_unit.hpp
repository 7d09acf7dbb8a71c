// The part of a packet processor that races with producers: it watches a slot, fetches the packet and reads its
// kernargs. It is written once, for a CPU thread and for GPU kernels, over a Bus:
//
//   load(address)                 one word, from memory, ahead of every later load
//   load_words<N>(address, words) 4 or 8 words, from memory, in any order
//   store(address, word), store_release(address, word), clock()
#pragma once

#include <aqlsim/core/packet_rules.hpp>

#ifndef AQLSIM_BUS_CODE
#define AQLSIM_BUS_CODE
#endif

namespace aqlsim {

/// What the unit has learnt from the doorbell. Everything that crosses the bus is made of whole words.
struct DoorbellState {
  std::uint64_t last_seen;
  /// The first packet that no ring has covered.
  PacketId covered_end;
  std::uint64_t asleep;

  /// A doorbell may be written 32 bits at a time.
  static constexpr PacketId end_of_ring(std::uint64_t value, PacketId near) {
    return PacketId{near.value + static_cast<std::uint64_t>(static_cast<std::int32_t>(value - near.value)) + 1};
  }
};

struct FetchOrder {
  PacketId id;
  Address slot;
  Address write_index;
  /// Null to poll the ring.
  Address doorbell;
  /// Whether polling keeps below the write index.
  std::uint64_t bounded;
  /// Cycles between the halves of a split fetch; zero for a whole one.
  std::uint64_t gap;
  /// Kernargs are read if they start in this range.
  Address memory;
  Bytes memory_size;
  Bytes kernarg_size;
  DoorbellState bell;
};

inline constexpr Bytes most_fetched_kernargs{4096};

/// One for each queue, in memory that both sides can reach.
struct Mailbox {
  static constexpr std::uint64_t leave = ~std::uint64_t{0};

  /// Twice the order's serial number, plus one to ask for a last try; or `leave`.
  alignas(128) std::uint64_t command;
  alignas(64) FetchOrder order;

  /// Serial numbers.
  alignas(128) std::uint64_t accepted;
  std::uint64_t answered;
  std::uint64_t taken;
  DoorbellState bell;
  /// Set if a ring came ahead of the write index.
  std::uint64_t overran;
  alignas(64) std::uint64_t packet[8];
  std::uint64_t kernargs[most_fetched_kernargs.value / 8];
};

template <class Bus> class FetchUnit {
public:
  AQLSIM_BUS_CODE explicit FetchUnit(Address mailbox) : mailbox_(mailbox) {}

  /// Tries once to carry out the order. Returns false when told to leave.
  AQLSIM_BUS_CODE bool step() {
    const std::uint64_t command = Bus::load(field(offsetof(Mailbox, command)));
    if (command == Mailbox::leave) {
      return false;
    }
    if (command / 2 != serial_) {
      accept(command / 2);
    }
    if (busy_) {
      const bool taken = may_fetch() && fetch();
      if (taken || command % 2 != 0) {
        answer(taken);
      }
    }
    return true;
  }

private:
  [[nodiscard]] AQLSIM_BUS_CODE Address field(std::size_t offset) const { return mailbox_ + Bytes{offset}; }

  AQLSIM_BUS_CODE void accept(std::uint64_t serial) {
    std::uint64_t words[12];
    Bus::template load_words<8>(field(offsetof(Mailbox, order)), words);
    Bus::template load_words<4>(field(offsetof(Mailbox, order) + 64), words + 8);
    static_assert(sizeof words == sizeof order_);
    __builtin_memcpy(static_cast<void*>(&order_), words, sizeof order_);
    serial_ = serial;
    busy_ = true;
    Bus::store(field(offsetof(Mailbox, accepted)), serial);
  }

  AQLSIM_BUS_CODE bool may_fetch() {
    if (order_.doorbell.value == 0) {
      return order_.bounded == 0 || Bus::load(order_.write_index) > order_.id.value;
    }
    DoorbellState& bell = order_.bell;
    if (const std::uint64_t value = Bus::load(order_.doorbell); value != bell.last_seen) {
      const PacketId end = DoorbellState::end_of_ring(value, order_.id);
      bell.last_seen = value;
      bell.covered_end.value = end.value > bell.covered_end.value ? end.value : bell.covered_end.value;
      bell.asleep = 0;
      rung_ = true;
    }
    return bell.asleep == 0 && order_.id.value < bell.covered_end.value;
  }

  // No instruction is promised to read 64 bytes at once. Reading the body after the header sees nothing older than
  // such a read would, so it can miss a tear but never make one.
  AQLSIM_BUS_CODE bool fetch() {
    std::uint64_t words[8];
    if (order_.gap != 0) {
      Bus::template load_words<4>(order_.slot + Bytes{32}, words + 4);
      for (const std::uint64_t start = Bus::clock(); Bus::clock() - start < order_.gap;) {
      }
    }
    const std::uint64_t first = Bus::load(order_.slot);
    const Header header{static_cast<std::uint16_t>(first)};
    if (!header.published()) {
      order_.bell.asleep = 1;
      return false;
    }
    if (order_.gap != 0) {
      Bus::template load_words<4>(order_.slot, words);
    } else {
      Bus::template load_words<8>(order_.slot, words);
    }
    words[0] = first;
    if (runs_kernel(kind_of_first_dword(static_cast<std::uint32_t>(first)))) {
      read_kernargs(Address{words[kernarg_word]});
    }
    put(offsetof(Mailbox, packet), words);
    return true;
  }

  AQLSIM_BUS_CODE void read_kernargs(Address from) {
    if (from.value - order_.memory.value >= order_.memory_size.value || from.value % kernarg_alignment.value != 0) {
      return;
    }
    for (std::uint64_t offset = 0; offset < order_.kernarg_size.value; offset += 64) {
      std::uint64_t words[8];
      Bus::template load_words<8>(from + Bytes{offset}, words);
      put(offsetof(Mailbox, kernargs) + offset, words);
    }
  }

  AQLSIM_BUS_CODE void answer(bool taken) {
    const DoorbellState& bell = order_.bell;
    // Only now, so that the look does not delay the fetch. The write index can only have grown since.
    const bool overran = rung_ && Bus::load(order_.write_index) < bell.covered_end.value;
    const std::uint64_t words[]{taken ? 1U : 0U, bell.last_seen, bell.covered_end.value, bell.asleep,
                                overran ? 1U : 0U};
    put(offsetof(Mailbox, taken), words);
    Bus::store_release(field(offsetof(Mailbox, answered)), serial_);
    busy_ = false;
    rung_ = false;
  }

  template <std::size_t Count> AQLSIM_BUS_CODE void put(std::size_t offset, const std::uint64_t (&words)[Count]) {
    for (std::size_t word = 0; word < Count; ++word) {
      Bus::store(field(offset + 8 * word), words[word]);
    }
  }

  Address mailbox_;
  FetchOrder order_{};
  std::uint64_t serial_ = 0;
  bool busy_ = false;
  bool rung_ = false;
};

} // namespace aqlsim

// A ring as a place: its slots and its two indices. It knows neither who writes it nor who consumes it, and is told
// what its slots hold at first.
#pragma once

#include "memory/words.hpp"

#include <aqlsim/core/queue.hpp>

#include <algorithm>
#include <functional>

namespace aqlsim::sim {

class Ring {
public:
  /// What the slot of this id holds before anything is written to it.
  using Contents = std::function<Packet(PacketId)>;

  Ring(Words& words, const Queue& at, PacketId first_id, Contents contents)
      : place(at), write_index_cell(words.add(first_id.value)), read_index_cell(words.add(first_id.value)),
        words_(&words), first_id_(first_id), contents_(std::move(contents)) {}

  [[nodiscard]] PacketId first_id() const { return first_id_; }
  [[nodiscard]] PacketId write_index() const { return PacketId{(*words_)[write_index_cell]}; }
  [[nodiscard]] PacketId read_index() const { return PacketId{(*words_)[read_index_cell]}; }
  /// Whether the id's slot has been given back from the lap before.
  [[nodiscard]] bool has_slot_for(PacketId id) const { return id.value - read_index().value < place.slots.value; }
  /// The id that the slot at this address has, from the read index on.
  [[nodiscard]] PacketId id_at(Address address) const { return id_from(read_index(), index_at(address)); }

  /// The first cell of the id's slot. A slot becomes state when it is first touched, so a large ring costs only what
  /// is used.
  WordId slot(PacketId id) { return slot_with_index(id.value & (place.slots.value - 1)); }
  WordId slot_at(Address address) { return slot_with_index(index_at(address)); }
  [[nodiscard]] bool is_touched(PacketId id) const {
    const std::uint64_t index = id.value & (place.slots.value - 1);
    return index < slots_.size() && slots_[index].value != 0;
  }
  /// Calls `visit(id, slot)`, in no particular order.
  template <class Visit> void for_each_touched(Visit visit) const {
    for (std::uint64_t index = 0; index < slots_.size(); ++index) {
      if (slots_[index].value != 0) {
        visit(id_from(read_index(), index), slots_[index]);
      }
    }
  }

  [[nodiscard]] Packet packet_in(WordId slot) const {
    Packet packet;
    std::copy_n(words_->from(slot), packet.words.size(), packet.words.begin());
    return packet;
  }

  const Queue place;
  const WordId write_index_cell;
  const WordId read_index_cell;

private:
  [[nodiscard]] std::uint64_t index_at(Address address) const {
    return (address - place.ring).value / packet_size.value;
  }
  [[nodiscard]] PacketId id_from(PacketId first, std::uint64_t index) const {
    return first + PacketCount{(index - first.value) & (place.slots.value - 1)};
  }
  WordId slot_with_index(std::uint64_t index) {
    return index < slots_.size() && slots_[index].value != 0 ? slots_[index] : add_slot(index);
  }
  [[gnu::noinline]] WordId add_slot(std::uint64_t index) {
    const Packet old = contents_(id_from(first_id_, index));
    slots_.resize(std::max<std::size_t>(slots_.size(), index + 1));
    slots_[index] = words_->add(old.words[0]);
    for (std::size_t word = 1; word < old.words.size(); ++word) {
      words_->add(old.words[word]);
    }
    return slots_[index];
  }

  Words* words_;
  PacketId first_id_;
  Contents contents_;
  std::vector<WordId> slots_;
};

} // namespace aqlsim::sim

// Memory itself, behind every buffer and cache: the scenario's regions as cells of state.
#pragma once

#include "memory/hook.hpp"
#include "memory/op.hpp"
#include "memory/ring.hpp"
#include "memory/rules.hpp"

#include <array>
#include <map>
#include <unordered_map>

namespace aqlsim::sim {

inline bool is_signal(const RegionMap& regions, Signal signal) {
  const Region* region = regions.find(signal.handle, RegionKind::signal);
  return region != nullptr && region->base == signal.handle;
}

/// A cell becomes state when it is first touched, so a large buffer costs only what is used.
class AddressSpace {
public:
  AddressSpace(const Layout& of, const Bindings& at, Rules in_force);
  AddressSpace(const AddressSpace&) = delete;
  AddressSpace& operator=(const AddressSpace&) = delete;
  ~AddressSpace() = default;

  const Op* resolve(const Event& event);
  /// These two take an aligned address outside the rings.
  WordId cell_at(Address address);
  [[nodiscard]] std::uint64_t peek(Address address) const;

  Ring& ring(QueueId queue) { return rings_[queue.value]; }
  [[nodiscard]] const Ring& ring(QueueId queue) const { return rings_[queue.value]; }

  /// A thread's or a wavefront's write arrives.
  void write(const Op& op, std::uint64_t bits) {
    const std::uint64_t word = (words[op.cell] & ~op.mask) | bits;
    on_write_[static_cast<std::size_t>(op.region->kind)](op, word);
    if (op.sets_type()) {
      on_header_write(op);
    }
    // A register acts on a write, and does not keep it.
    if (!op.lies_in.meets({RegionKind::doorbell, RegionKind::hdp_flush})) {
      set(op.cell, word);
    }
  }
  /// Any change of a cell, a consumer's included.
  void set(WordId cell, std::uint64_t word) {
    on_change(cell, word);
    words.set(cell, word);
  }
  Hook<const Op&, std::uint64_t>& on_write_to(RegionKind kind) { return on_write_.at(static_cast<std::size_t>(kind)); }

  [[nodiscard]] Bytes footprint() const;

  const Layout& layout;
  const Bindings& bindings;
  const RegionMap regions;
  const Rules rules;
  Words words;
  /// With the new word, while the cell still holds the old one.
  Hook<WordId, std::uint64_t> on_change;
  /// A write to the byte of a slot that says whose it is.
  Hook<const Op&> on_header_write;

private:
  struct HashEvent {
    std::size_t operator()(const Event& event) const;
  };

  [[nodiscard]] std::uint64_t initial_word(Address address) const;
  void resolve_access(Op& op);
  void resolve_ordering(Op& op) const;

  /// The same, for each kind of region.
  std::array<Hook<const Op&, std::uint64_t>, static_cast<std::size_t>(RegionKind::probe_kernel) + 1> on_write_;
  /// Takes id 0, which then means "none".
  WordId no_word_ = words.add_unweighed();
  std::vector<Ring> rings_;
  std::unordered_map<std::uint64_t, WordId> cells_;
  std::unordered_map<Event, Op, HashEvent> ops_;
  std::map<std::tuple<std::uint32_t, std::string_view, std::string_view>, SiteId> sites_;
};

} // namespace aqlsim::sim

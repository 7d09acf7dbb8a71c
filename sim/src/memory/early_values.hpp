// A write-combining load may be performed before earlier loads, even ahead of a branch. So it may return any value
// that its thread could have read since the last load fence. These are those values.
#pragma once

#include "memory/address_space.hpp"
#include "memory/interner.hpp"
#include "memory/thread_words.hpp"

#include <set>

namespace aqlsim::sim {

/// The aligned addresses that a write-combining load reads behind another load.
using EarlyCells = std::set<Address>;

class EarlyValues {
public:
  /// Keeping old values for every cell would multiply the states, so only those of `kept` are.
  EarlyValues(AddressSpace& memory, ThreadWords& threads, const EarlyCells& kept);

  [[nodiscard]] bool keeps_any() const { return !kept_.empty(); }
  [[nodiscard]] bool keeps(WordId cell) const { return kept_.contains(cell); }

  /// The values of the load's bytes, each once, from `current` back.
  [[nodiscard]] std::vector<std::uint64_t> values(ThreadId thread, const Op& load, std::uint64_t current) const;

  /// The thread no longer reads this word from the cell.
  void add(ThreadId thread, WordId cell, std::uint64_t word);
  /// Later loads of the same bytes stay behind these two.
  void note_load(ThreadId thread, const Op& load, std::uint64_t value, std::uint64_t current_word);
  void note_store(ThreadId thread, const Op& store);
  void forget(ThreadId thread) { threads_->set(thread, ThreadField::early_values, 0); }

  [[nodiscard]] Bytes footprint() const { return lists_.footprint(); }

private:
  struct Old {
    std::uint64_t cell;
    std::uint64_t word;

    friend bool operator==(const Old&, const Old&) = default;
  };
  /// By cell, then oldest first.
  using List = std::vector<Old>;

  [[nodiscard]] const List& list(ThreadId thread) const {
    return lists_[threads_->get(thread, ThreadField::early_values)];
  }
  void keep(ThreadId thread, List changed);

  ThreadWords* threads_;
  std::set<WordId> kept_;
  Interner<List> lists_;
};

} // namespace aqlsim::sim

// No store says which dispatch it is for. But a value that no dispatch ever got, beside a dispatch that got nothing of
// its own, shows that the value was meant for that dispatch or for the one before it.
#pragma once

#include "monitors/kernarg_extents.hpp"

namespace aqlsim::sim {

class KernargProvenance {
public:
  explicit KernargProvenance(Machine& machine);

  /// What a dispatch finds at its launch.
  struct Taking {
    /// Bytes that were written for it or, if it has none of those, for anyone.
    Bytes written;
    /// It has the same arguments as an earlier dispatch.
    bool shares = false;
    /// If they were meant for two: a word that shows it, and where the other dispatch's start.
    std::optional<std::pair<Address, Address>> clash;
  };
  /// `overlaps_another` says that another dispatch in flight has some of the same bytes.
  Taking take(const KernargExtent& extent, Address kernel, bool overlaps_another);

  /// Whether a store to any of the access's bytes has landed, or a kernel has issued one.
  [[nodiscard]] bool was_written(const Op& op) const;
  [[nodiscard]] bool is_initialised(const Region& buffer, Address address) const;

  /// At the end of a run: a word that no dispatch took, and the start of one that found nothing new in its buffer.
  [[nodiscard]] std::optional<std::pair<Address, Address>> leftover() const;

private:
  /// The masks have a bit for each byte.
  struct Word {
    std::uint64_t written : 8;
    /// Written, and since then no dispatch that covers it has been launched.
    std::uint64_t untaken : 8;
    /// Written over untaken bytes, whose value no dispatch ever got.
    std::uint64_t replaced : 8;
    /// The same, by the same line of code.
    std::uint64_t repeated : 8;
    /// The value that was lost was neither a fill pattern nor the one that replaced it.
    std::uint64_t lost_a_value : 1;
    /// At some time, a dispatch took it after a whole set of arguments had been lost there.
    std::uint64_t lost_a_set : 1;
    /// A dispatch found nothing of its own here.
    std::uint64_t starved : 1;
    std::uint64_t site : 29;
  };
  struct Found;

  [[nodiscard]] Word word_at(WordId cell) const { return std::bit_cast<Word>(words_[cell]); }
  void keep(Address address, WordId cell, Word word);
  [[nodiscard]] bool holds_filler(WordId cell) const;
  template <class Visit> void for_each_word(Range range, Visit visit) const;
  void note_write(const Op& op, std::uint64_t next);
  void note_issue(ThreadId thread, const Writes& writes);
  [[nodiscard]] Found look(const KernargExtent& extent, std::uint32_t taker) const;

  Machine* machine_;
  CellNotes words_;
  /// The dispatch that last took the word, as a number for its start, its end and its kernel.
  CellNotes takers_;
  Interner<std::vector<Address>> dispatches_;
  /// Those that any run has written.
  std::map<Address, WordId> cells_;
  std::set<const Op*> kernel_stores_;
  bool has_starved_ = false;
};

} // namespace aqlsim::sim

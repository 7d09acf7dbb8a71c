#pragma once

#include "memory/words.hpp"

namespace aqlsim::sim {

/// A word of state beside any cell of memory, for an agent or a monitor to keep what it knows about that cell or
/// about the slot that starts there. It is zero until it is set.
class CellNotes {
public:
  explicit CellNotes(Words& words) : words_(&words) {}

  [[nodiscard]] bool has(WordId cell) const { return cell.value < notes_.size() && notes_[cell.value].value != 0; }
  std::uint64_t operator[](WordId cell) const { return has(cell) ? (*words_)[notes_[cell.value]] : 0; }

  void set(WordId cell, std::uint64_t value) {
    if (!has(cell)) [[unlikely]] {
      notes_.resize(std::max<std::size_t>(notes_.size(), cell.value + 1));
      notes_[cell.value] = words_->add(0);
    }
    words_->set(notes_[cell.value], value);
  }

private:
  Words* words_;
  std::vector<WordId> notes_;
};

} // namespace aqlsim::sim

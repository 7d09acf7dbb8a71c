// Which bytes of a thread's state can make a difference to what it does.
#pragma once

#include <aqlsim/exec/x86/memory.hpp>

#include <span>
#include <utility>

namespace aqlsim::x86 {

class CellSet {
public:
  using Entry = std::pair<LineId, LineMask>;

  CellSet() = default;
  /// In any order, but each line once.
  explicit CellSet(std::vector<Entry> entries);

  /// In order of line, with no empty mask.
  [[nodiscard]] std::span<const Entry> entries() const { return entries_; }
  [[nodiscard]] bool empty() const { return entries_.empty(); }
  [[nodiscard]] LineMask in(LineId line) const;
  [[nodiscard]] bool contains(Cell cell) const { return (in(line_of(cell))&mask_of(cell, 1)) != 0; }
  /// Returns whether the set grew.
  bool add(const CellSet& other);
  [[nodiscard]] CellSet common(const CellSet& other) const;
  [[nodiscard]] CellSet without(const CellSet& other) const;

private:
  std::vector<Entry> entries_;
};

CellSet differences(const Memory& memory, const Snapshot& left, const Snapshot& right);

/// Follows a trace backwards. A cell is live if its value reaches a decision, or a cell that is live at the end. So a
/// counter that only counts is not.
class Slicer {
public:
  struct Slice {
    CellSet live_before;
    /// The memory whose value was live when it was read, even if the trace itself had written it.
    CellSet read;
  };

  Slice slice(std::span<const Flow> flows, const CellSet& live_after, const Memory& memory);
  CellSet written(std::span<const Flow> flows, const Memory& memory);
  /// A short trace with the same effect, in which all that the long one computes counts as live.
  std::vector<Flow> summary(std::span<const Flow> flows, const Memory& memory);

private:
  /// A CellSet that is quick to change.
  class Marks {
  public:
    void reserve(std::size_t lines) { masks_.resize(lines); }
    void set(LineId line, LineMask mask) {
      if (mask != 0 && !std::exchange(masks_[line.value].listed, true)) {
        lines_.push_back(line);
      }
      masks_[line.value].mask |= mask;
    }
    LineMask& operator[](LineId line) { return masks_[line.value].mask; }
    CellSet take();

  private:
    struct Mark {
      LineMask mask = 0;
      bool listed = false;
    };
    std::vector<Mark> masks_;
    std::vector<LineId> lines_;
  };

  Marks live_;
  Marks accessed_;
};

} // namespace aqlsim::x86

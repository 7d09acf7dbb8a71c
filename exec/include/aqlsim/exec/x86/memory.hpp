// One thread's registers and its private view of the process's memory. The process itself is only ever read.
#pragma once

#include <aqlsim/exec/x86/mappings.hpp>
#include <aqlsim/exec/x86/registers.hpp>

#include <cstddef>
#include <cstring>
#include <functional>
#include <unordered_map>
#include <unordered_set>

namespace aqlsim::x86 {

struct alignas(line_size) Content {
  std::array<std::byte, line_size> bytes{};

  friend bool operator==(const Content& left, const Content& right) {
    return std::memcmp(&left, &right, line_size) == 0;
  }
};

/// The lines in which a thread differs from the process, in order. Equal contents have one address, so two snapshots of
/// one Memory are equal exactly if the states are.
using Snapshot = std::vector<std::pair<LineId, const Content*>>;

/// The bytes of the line at an address whose accesses are events.
using Watch = std::function<LineMask(Address)>;

class Memory {
public:
  struct Line {
    Address address;
    LineMask watched = 0;
    bool readable = true;
    bool writable = true;
    bool in_thread_area = false;
    /// By this thread, and by any so far.
    bool written = false;
    bool ever_written = false;
    /// The process's bytes, as they were when the line was first used.
    const Content* original = nullptr;
    /// Null while the line has writes that no snapshot holds.
    const Content* saved = nullptr;
  };

  Memory();

  /// Takes effect for the lines that are in use already, too.
  void set_watch(Watch watch);

  Cell locate(Address address) {
    const std::uint64_t number = address.value / line_size;
    Recent& recent = recent_[number % recent_.size()];
    if (recent.number != number) {
      recent = {number, find_line(Address{number * line_size})};
    }
    return first_cell(recent.line) + static_cast<std::uint32_t>(address.value % line_size);
  }
  [[nodiscard]] const Line& line(LineId id) const { return lines_[id.value]; }
  [[nodiscard]] std::size_t line_count() const { return lines_.size(); }

  /// Valid until the next `locate`. Call `note_write` after changing memory through it.
  std::byte* at(Cell cell) { return reinterpret_cast<std::byte*>(current_.data()) + cell.value; }
  template <class T = std::uint64_t> T get(Cell cell) {
    T value;
    std::memcpy(&value, at(cell), sizeof value);
    return value;
  }
  template <class T> void set(Cell cell, T value) { std::memcpy(at(cell), &value, sizeof value); }

  void note_write(Cell first) {
    if (lines_[line_of(first).value].saved != nullptr) {
      note_first_write(first);
    }
  }
  /// Changes what every thread sees there, unless it has written to that line.
  void write_for_all(Cell first, const std::byte* bytes, std::uint32_t size);

  Snapshot save();
  void restore(const Snapshot& snapshot);
  [[nodiscard]] const Content& content(const Snapshot& snapshot, LineId line) const;

  Mappings& mappings() { return mappings_; }
  [[nodiscard]] Bytes footprint() const;

private:
  struct Recent {
    std::uint64_t number = ~std::uint64_t{0};
    LineId line;
  };
  struct HashContent {
    std::size_t operator()(const Content& content) const;
  };

  LineId find_line(Address address);
  void note_first_write(Cell first);
  const Content* intern(const Content& content) { return &*contents_.insert(content).first; }

  Mappings mappings_;
  Watch watch_;
  std::vector<Content> current_;
  std::vector<Line> lines_;
  /// The lines of memory whose `written` is set.
  std::vector<LineId> written_;
  std::unordered_map<std::uint64_t, LineId> ids_;
  std::array<Recent, 512> recent_;
  std::unordered_set<Content, HashContent> contents_;
  const Content* zeros_;
};

} // namespace aqlsim::x86

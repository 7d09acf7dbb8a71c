// No store says which dispatch it is for. But values that no dispatch ever got, beside values that two got, show that
// one of the two was meant to get something else.
#pragma once

#include "memory/op.hpp"

namespace aqlsim::sim {

/// A bit for each byte of the aligned word that lies in the range.
inline std::uint8_t bytes_of_word(Address word, Range range) {
  const std::uint64_t first = std::max(range.begin, word).value - word.value;
  const std::uint64_t end = std::min<std::uint64_t>(range.end.value - word.value, 8);
  return static_cast<std::uint8_t>((1U << end) - (1U << first));
}

/// Where a word of a buffer came from. The masks have a bit for each byte.
struct Provenance {
  std::uint64_t written : 8;
  /// Written, and since then no dispatch that covers it has been fetched.
  std::uint64_t untaken : 8;
  /// Written over untaken bytes, whose value no dispatch ever got.
  std::uint64_t replaced : 8;
  /// The same, by the same line of code.
  std::uint64_t repeated : 8;
  /// The value that was lost was neither zero nor the one that replaced it.
  std::uint64_t lost_a_value : 1;
  /// All that was new to the dispatch which took it had been replaced.
  std::uint64_t replaced_whole : 1;
  /// That dispatch pointed at this word.
  std::uint64_t is_start : 1;
  /// Two dispatches got the same value from it.
  std::uint64_t was_shared : 1;
  std::uint64_t site : 28;

  /// The write turns the word `old` into `next`.
  void note_write(const Op& op, std::uint64_t old, std::uint64_t next) {
    const std::uint8_t bytes = bytes_of_word(op.cell_address(), op.range());
    const auto lost = static_cast<std::uint8_t>(is_store(op.kind) ? untaken & bytes : 0);
    if (lost != bytes) {
      lost_a_value = replaced_whole = is_start = 0;
    }
    if (lost != 0 && op.value_in(old) != 0 && old != next) {
      lost_a_value = 1;
    }
    const auto kept = static_cast<std::uint8_t>(~bytes | lost);
    replaced = static_cast<std::uint8_t>((replaced & kept) | lost);
    repeated = static_cast<std::uint8_t>((repeated & kept) | (site == op.site.value ? lost : 0U));
    written = static_cast<std::uint8_t>(written | bytes);
    untaken = static_cast<std::uint8_t>(untaken | bytes);
    site = op.site.value & 0xFFFFFFFU;
  }
};

/// What a dispatch finds in its kernargs.
struct KernargContents {
  bool has_untaken = false;
  bool all_untaken_replaced = true;
  bool all_written_replaced = true;
  bool lost_a_value = false;
  // Of bytes that another dispatch has taken before.
  bool shared = false;
  bool shared_replaced = false;
  bool shared_repeated = false;
  bool shared_whole = false;
  bool same_start = false;

  void add(Provenance word, std::uint8_t bytes, bool is_first) {
    const std::uint64_t taken = word.written & ~word.untaken & bytes;
    has_untaken = has_untaken || (word.untaken & bytes) != 0;
    all_untaken_replaced = all_untaken_replaced && (word.untaken & bytes & ~word.replaced) == 0;
    all_written_replaced = all_written_replaced && (word.written & bytes & ~word.replaced) == 0;
    lost_a_value = lost_a_value || word.lost_a_value != 0;
    shared = shared || taken != 0;
    shared_replaced = shared_replaced || (taken & word.replaced) != 0;
    shared_repeated = shared_repeated || (taken & word.repeated) != 0;
    shared_whole = shared_whole || (taken != 0 && word.replaced_whole != 0);
    same_start = same_start || (is_first && word.is_start != 0);
  }

  /// Kernargs may be zeroed and then filled, or filled and then patched, and still serve many launches. Anything more
  /// is two dispatches' arguments in one place.
  [[nodiscard]] bool were_meant_for_two() const {
    return shared_repeated ||
           (shared_replaced && lost_a_value && (shared_whole || all_written_replaced || !same_start));
  }
};

} // namespace aqlsim::sim

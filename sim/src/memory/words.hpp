// The machine's whole state as an array of words, with undo and a fingerprint that follows every change.
#pragma once

#include <aqlsim/core/types.hpp>

#include <vector>

namespace aqlsim::sim {

using WordId = Strong<struct WordIdTag, std::uint32_t>;
constexpr WordId operator+(WordId base, std::size_t offset) {
  return WordId{base.value + static_cast<std::uint32_t>(offset)};
}

/// SplitMix64.
class Random {
public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30U) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27U) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31U;
  }
  std::size_t below(std::size_t bound) { return (next() >> 32U) * bound >> 32U; }

private:
  std::uint64_t state_;
};

/// A sum, modulo 2^128, of each 32-bit half word times a random key. Two different states differ somewhere by less
/// than 2^32, so they collide with probability at most 2^-97, whatever the states are.
using Fingerprint = __uint128_t;
inline constexpr double pair_collision_chance = 0x1p-97;

struct WordKey {
  Fingerprint low = 0;
  Fingerprint high = 0;

  static WordKey draw(Random& random) {
    const auto wide = [&random] {
      const Fingerprint upper = random.next();
      return upper << 64U | random.next();
    };
    return {wide(), wide()};
  }
  [[nodiscard]] Fingerprint weigh(std::uint64_t word) const { return low * (word & UINT32_MAX) + high * (word >> 32U); }
};

class Words {
public:
  struct Mark {
    std::size_t changes = 0;
    Fingerprint fingerprint = 0;
  };

  /// A word counts by its distance from `initial`, so adding one leaves the fingerprints of earlier states valid.
  WordId add(std::uint64_t initial) { return append(initial, new_key()); }
  /// A word that its owner weighs itself.
  WordId add_unweighed() { return append(0, {}); }
  WordKey new_key() { return WordKey::draw(random_); }

  std::uint64_t operator[](WordId id) const { return values_[id.value]; }
  [[nodiscard]] const std::uint64_t* from(WordId id) const { return &values_[id.value]; }

  [[gnu::always_inline]] void set(WordId id, std::uint64_t value) {
    if (tracking_ && values_[id.value] != value) {
      note_change(id, value);
    }
    values_[id.value] = value;
  }

  [[gnu::always_inline]] void set_unweighed(WordId id, std::uint64_t value) {
    if (tracking_ && values_[id.value] != value) {
      trail_.push_back({id, values_[id.value]});
    }
    values_[id.value] = value;
  }

  /// Turns on `undo` and the fingerprint, which a run that never goes back does not need.
  void track() { tracking_ = true; }
  [[nodiscard]] Mark mark() const { return {trail_.size(), fingerprint_}; }
  void undo(const Mark& mark) {
    for (; trail_.size() > mark.changes; trail_.pop_back()) {
      values_[trail_.back().id.value] = trail_.back().old;
    }
    fingerprint_ = mark.fingerprint;
  }
  void reset() {
    values_ = initial_;
    trail_.clear();
    fingerprint_ = 0;
  }

  [[nodiscard]] Fingerprint fingerprint() const { return fingerprint_; }
  [[nodiscard]] Bytes footprint() const {
    return Bytes{values_.capacity() * (16 + sizeof(WordKey)) + trail_.capacity() * sizeof(Change)};
  }

private:
  struct Change {
    WordId id;
    std::uint64_t old;
  };

  void note_change(WordId id, std::uint64_t value) {
    trail_.push_back({id, values_[id.value]});
    fingerprint_ += keys_[id.value].weigh(value) - keys_[id.value].weigh(values_[id.value]);
  }

  WordId append(std::uint64_t initial, WordKey key) {
    values_.push_back(initial);
    initial_.push_back(initial);
    keys_.push_back(key);
    return WordId{static_cast<std::uint32_t>(values_.size() - 1)};
  }

  std::vector<std::uint64_t> values_;
  std::vector<std::uint64_t> initial_;
  std::vector<WordKey> keys_;
  std::vector<Change> trail_;
  Fingerprint fingerprint_ = 0;
  Random random_{0};
  bool tracking_ = false;
};

} // namespace aqlsim::sim

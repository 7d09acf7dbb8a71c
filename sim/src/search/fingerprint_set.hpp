#pragma once

#include "memory/words.hpp"

#include <utility>

namespace aqlsim::sim {

/// Open addressing. Fingerprints are uniform already, so they index the table as they are.
class FingerprintSet {
public:
  /// Whether it is new.
  bool insert(Fingerprint fingerprint) {
    if (fingerprint == 0) {
      return !std::exchange(has_zero_, true);
    }
    Fingerprint& cell = find(fingerprint);
    if (cell != 0) {
      return false;
    }
    cell = fingerprint;
    if (++size_ > table_.size() / 4 * 3) {
      for (const Fingerprint old : std::exchange(table_, std::vector<Fingerprint>(2 * table_.size()))) {
        find(old) = old;
      }
    }
    return true;
  }

  /// With the next growth, once that is near.
  [[nodiscard]] Bytes footprint() const {
    return Bytes{table_.size() * sizeof(Fingerprint) * (size_ > table_.size() / 16 * 11 ? 3 : 1)};
  }

private:
  Fingerprint& find(Fingerprint fingerprint) {
    const std::size_t mask = table_.size() - 1;
    std::size_t index = static_cast<std::size_t>(fingerprint >> 80U) & mask;
    while (table_[index] != 0 && table_[index] != fingerprint) {
      index = (index + 1) & mask;
    }
    return table_[index];
  }

  std::vector<Fingerprint> table_ = std::vector<Fingerprint>(256);
  std::size_t size_ = 0;
  bool has_zero_ = false;
};

} // namespace aqlsim::sim

#pragma once

#include <aqlsim/core/types.hpp>

#include <sys/mman.h>

#include <cstdlib>

namespace aqlsim::stepper {

inline constexpr Bytes page_size{4096};

/// Zeroed pages of our own.
class Pages {
public:
  Pages(Bytes size, int protection) : start_(map(size, protection)), size_(size) {}
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() { munmap(pointer_to<void>(start_), size_.value); }

  [[nodiscard]] Address start() const { return start_; }
  [[nodiscard]] bool contains(Address address) const { return address - start_ < size_; }
  void protect(int protection) const { mprotect(pointer_to<void>(start_), size_.value, protection); }

  /// Nothing can be thrown through the program's frames, so running out of memory ends the process.
  static Address map(Bytes size, int protection) {
    void* mapped = mmap(nullptr, size.value, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapped == MAP_FAILED) {
      std::abort();
    }
    return address_of(mapped);
  }

private:
  Address start_;
  Bytes size_;
};

/// Whether two ranges share a byte.
constexpr bool overlap(Address left, Bytes left_size, Address right, Bytes right_size) {
  return left < right + right_size && right < left + left_size;
}

} // namespace aqlsim::stepper

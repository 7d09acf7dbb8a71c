#pragma once

#include <cstddef>
#include <vector>

namespace aqlsim::sim {

/// Unlike a std::deque it takes no memory until it is used, and a trace may have 65,536 queues.
template <class T> class Fifo {
public:
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] std::size_t size() const { return size_; }
  const T& operator[](std::size_t index) const { return items_[(first_ + index) & mask_]; }
  [[nodiscard]] const T& front() const { return items_[first_]; }
  [[nodiscard]] const T& back() const { return (*this)[size_ - 1]; }

  void push(const T& item) {
    if (size_ == items_.size()) [[unlikely]] {
      grow();
    }
    items_[(first_ + size_++) & mask_] = item;
  }
  void pop() {
    first_ = (first_ + 1) & mask_;
    --size_;
  }

private:
  [[gnu::noinline]] void grow() {
    std::vector<T> larger(size_ == 0 ? 1 : 2 * size_);
    for (std::size_t index = 0; index < size_; ++index) {
      larger[index] = (*this)[index];
    }
    items_.swap(larger);
    first_ = 0;
    mask_ = items_.size() - 1;
  }

  std::vector<T> items_;
  std::size_t first_ = 0;
  std::size_t size_ = 0;
  std::size_t mask_ = 0;
};

} // namespace aqlsim::sim

#pragma once

#include "memory/words.hpp"

namespace aqlsim::sim {

enum class ThreadField : std::uint8_t {
  position,
  /// Each of these is a 32-bit number.
  store_buffer,
  observations,
  early_values,
  unfenced_loads,
};

/// All the state that belongs to a host thread. Nothing else in the state names a thread, so a search can treat
/// equal threads as interchangeable. It therefore adds these words to the fingerprint itself.
class ThreadWords {
public:
  static constexpr std::size_t fields = 5;

  ThreadWords(Words& words, ThreadCount threads) : words_(&words), threads_(threads), first_(words.add_unweighed()) {
    for (std::size_t word = 1; word < fields * threads.value; ++word) {
      words.add_unweighed();
    }
  }

  [[nodiscard]] ThreadCount count() const { return threads_; }
  [[nodiscard]] std::uint64_t get(ThreadId thread, ThreadField field) const { return (*words_)[id(thread, field)]; }
  void set(ThreadId thread, ThreadField field, std::uint64_t value) { words_->set_unweighed(id(thread, field), value); }

private:
  [[nodiscard]] WordId id(ThreadId thread, ThreadField field) const {
    return first_ + (fields * thread.value + static_cast<std::size_t>(field));
  }

  Words* words_;
  ThreadCount threads_;
  WordId first_;
};

} // namespace aqlsim::sim

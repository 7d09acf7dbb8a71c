#pragma once

#include "harness/spin.hpp"
#include "soft_processor/fetch_unit.hpp"

#include <aqlsim/core/native_port.hpp>

namespace aqlsim {

/// A FetchUnit's bus on x86, where loads from write-back memory stay in order by themselves.
struct CpuBus {
  static std::uint64_t load(Address from) { return NativePort::load(from); }
  template <std::size_t Count> static void load_words(Address from, std::uint64_t* words) {
    for (std::size_t word = 0; word < Count; ++word) {
      words[word] = load(from + Bytes{8 * word});
    }
  }
  static void store(Address to, std::uint64_t word) { NativePort::store(to, word); }
  static void store_release(Address to, std::uint64_t word) { NativePort::store_release(to, word); }
  static std::uint64_t clock() { return cycles_now().value; }
};

} // namespace aqlsim

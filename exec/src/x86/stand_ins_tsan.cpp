// What code that was compiled for ThreadSanitizer calls. A simulated thread is unknown to the sanitizer, so accesses
// go unreported and each atomic is the instruction that it stands for. This file itself is never instrumented.
#include "x86/stand_ins.hpp"

namespace aqlsim::x86 {
namespace {

void ignore() {}

void fence(int order) {
  if (order == __ATOMIC_SEQ_CST) {
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
  }
}

template <class T> struct Atomics {
  static T load(T* at) { return __atomic_load_n(at, __ATOMIC_ACQUIRE); }
  static void store(T* at, T value, int order) {
    order == __ATOMIC_SEQ_CST ? __atomic_store_n(at, value, __ATOMIC_SEQ_CST)
                              : __atomic_store_n(at, value, __ATOMIC_RELEASE);
  }
  static T exchange(T* at, T value) { return __atomic_exchange_n(at, value, __ATOMIC_SEQ_CST); }
  static T fetch_add(T* at, T value) { return __atomic_fetch_add(at, value, __ATOMIC_SEQ_CST); }
  static T fetch_sub(T* at, T value) { return __atomic_fetch_sub(at, value, __ATOMIC_SEQ_CST); }
  static T fetch_and(T* at, T value) { return __atomic_fetch_and(at, value, __ATOMIC_SEQ_CST); }
  static T fetch_or(T* at, T value) { return __atomic_fetch_or(at, value, __ATOMIC_SEQ_CST); }
  static T fetch_xor(T* at, T value) { return __atomic_fetch_xor(at, value, __ATOMIC_SEQ_CST); }
  static int compare_exchange(T* at, T* expected, T value) {
    return __atomic_compare_exchange_n(at, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST) ? 1 : 0;
  }
  static T compare_exchange_value(T* at, T expected, T value) {
    compare_exchange(at, &expected, value);
    return expected;
  }

  static void add_to(std::vector<StandIn>& all) {
    const std::string prefix = "__tsan_atomic" + std::to_string(8 * sizeof(T)) + "_";
    all.insert(all.end(), {{prefix + "load", load},
                           {prefix + "store", store},
                           {prefix + "exchange", exchange},
                           {prefix + "fetch_add", fetch_add},
                           {prefix + "fetch_sub", fetch_sub},
                           {prefix + "fetch_and", fetch_and},
                           {prefix + "fetch_or", fetch_or},
                           {prefix + "fetch_xor", fetch_xor},
                           {prefix + "compare_exchange_strong", compare_exchange},
                           {prefix + "compare_exchange_weak", compare_exchange},
                           {prefix + "compare_exchange_val", compare_exchange_value}});
    for (const char* access : {"read", "write", "unaligned_read", "unaligned_write"}) {
      all.emplace_back(std::string{"__tsan_"} + access + std::to_string(sizeof(T)), ignore);
    }
  }
};

} // namespace

std::vector<StandIn> thread_sanitizer_stand_ins() {
  std::vector<StandIn> all{{"__tsan_atomic_thread_fence", fence}};
  Atomics<std::uint8_t>::add_to(all);
  Atomics<std::uint16_t>::add_to(all);
  Atomics<std::uint32_t>::add_to(all);
  Atomics<std::uint64_t>::add_to(all);
  for (const char* name : {"read16", "write16", "unaligned_read16", "unaligned_write16", "read_range", "write_range",
                           "func_entry", "func_exit", "vptr_read", "vptr_update", "atomic_signal_fence"}) {
    all.emplace_back(std::string{"__tsan_"} + name, ignore);
  }
  return all;
}

} // namespace aqlsim::x86

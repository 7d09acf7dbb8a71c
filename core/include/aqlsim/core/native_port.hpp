// The port as bare x86-64 instructions. Accesses are volatile, so the compiler keeps their order and width.
#pragma once

#include <aqlsim/core/condition.hpp>
#include <aqlsim/core/queue.hpp>
#include <aqlsim/core/site.hpp>

#include <concepts>
#include <cstddef>
#include <emmintrin.h>
#include <span>

namespace aqlsim {

template <class T>
concept Word = std::integral<T> && sizeof(T) <= 8 && !std::same_as<T, bool>;

/// The operand of a 16-byte store, which must be 16-byte aligned.
struct WordPair {
  std::uint64_t low;
  std::uint64_t high;
};

class NativePort {
public:
  template <Word T = std::uint64_t> [[gnu::always_inline]] static T load(Address from, Site = {}) {
    return __atomic_load_n(pointer_to<volatile T>(from), __ATOMIC_ACQUIRE);
  }

  template <Word T = std::uint64_t> [[gnu::always_inline]] static void wait(Address on, Condition until, Site = {}) {
    while (!until.holds(static_cast<std::make_unsigned_t<T>>(load<T>(on)))) {
      pause();
    }
  }

  template <Word T> [[gnu::always_inline]] static void store(Address to, T value, Site = {}) {
    __atomic_store_n(pointer_to<volatile T>(to), value, __ATOMIC_RELAXED);
  }

  /// The same MOV as `store`, but the compiler may not move ordinary C++ stores past it.
  template <Word T> [[gnu::always_inline]] static void store_release(Address to, T value, Site = {}) {
    __atomic_store_n(pointer_to<volatile T>(to), value, __ATOMIC_RELEASE);
  }

  template <Word T>
    requires(sizeof(T) >= 4)
  [[gnu::always_inline]] static void store_nt(Address to, T value, Site = {}) {
    asm volatile("movnti %1, %0" : "=m"(*pointer_to<volatile T>(to)) : "r"(value));
  }

  [[gnu::always_inline]] static void store_nt(Address to, WordPair value, Site = {}) {
    const __m128i vector = _mm_set_epi64x(static_cast<long long>(value.high), static_cast<long long>(value.low));
    asm volatile("movntdq %1, %0" : "=m"(*pointer_to<volatile __m128i>(to)) : "x"(vector));
  }

  /// MOVDIR64B. The caller must know that the CPU has it: see writer_choice.hpp.
  [[gnu::always_inline]] static void store_direct(Address to, const Packet& packet, Site = {}) {
    asm volatile("movdir64b %1, %0" : : "r"(to.value), "m"(packet) : "memory");
  }

  /// A memcpy, which promises no order among its bytes.
  [[gnu::always_inline]] static void copy(Address to, std::span<const std::byte> bytes, Site = {}) {
    asm volatile("" ::: "memory");
    __builtin_memcpy(pointer_to<void>(to), bytes.data(), bytes.size());
    asm volatile("" ::: "memory");
  }

  template <Word T> [[gnu::always_inline]] static T fetch_add(Address at, T amount, Site = {}) {
    return __atomic_fetch_add(pointer_to<volatile T>(at), amount, __ATOMIC_SEQ_CST);
  }

  template <Word T> [[gnu::always_inline]] static T exchange(Address at, T value, Site = {}) {
    return __atomic_exchange_n(pointer_to<volatile T>(at), value, __ATOMIC_SEQ_CST);
  }

  /// Returns what memory held; the store happened if that is `expected`.
  template <Word T> [[gnu::always_inline]] static T compare_exchange(Address at, T expected, T desired, Site = {}) {
    __atomic_compare_exchange_n(pointer_to<volatile T>(at), &expected, desired, false, __ATOMIC_SEQ_CST,
                                __ATOMIC_SEQ_CST);
    return expected;
  }

  [[gnu::always_inline]] static void sfence(Site = {}) { asm volatile("sfence" ::: "memory"); }
  [[gnu::always_inline]] static void mfence(Site = {}) { asm volatile("mfence" ::: "memory"); }
  [[gnu::always_inline]] static void lfence(Site = {}) { asm volatile("lfence" ::: "memory"); }
  [[gnu::always_inline]] static void pause() { _mm_pause(); }

  /// An sfence, then the doorbell store: through the runtime, if the queue is a runtime's.
  [[gnu::always_inline]] static void ring(const Queue& queue, PacketId last, Site = {}) {
    if (queue.runtime_doorbell.ring != nullptr) {
      queue.runtime_doorbell.ring(queue.runtime_doorbell.signal, last);
      return;
    }
    sfence();
    store(queue.doorbell, last.value);
  }
};

} // namespace aqlsim

// A FetchUnit's bus on a GPU. Loads pass every cache, and use global addresses, which unlike flat ones do not also
// wait for the local data share. This is all that differs between HIP and CUDA.
#pragma once

#include <aqlsim/core/types.hpp>

#include <cstddef>

#define AQLSIM_BUS_CODE __attribute__((device))

#if defined(__gfx90a__)
#define AQLSIM_UNCACHED "glc slc"
#elif defined(__gfx942__)
#define AQLSIM_UNCACHED "sc0 sc1"
#elif !defined(__NVCC__)
#error "the fetch kernel does not know how this GPU architecture bypasses its caches"
#endif

namespace aqlsim {

#ifdef __NVCC__

struct GpuBus {
  AQLSIM_BUS_CODE static unsigned workgroup() { return blockIdx.x; }
  AQLSIM_BUS_CODE static std::uint64_t clock() { return static_cast<std::uint64_t>(clock64()); }

  AQLSIM_BUS_CODE static std::uint64_t load(Address from) {
    std::uint64_t word;
    asm volatile("ld.acquire.sys.global.u64 %0, [%1];" : "=l"(word) : "l"(from.value) : "memory");
    return word;
  }
  template <std::size_t Count> AQLSIM_BUS_CODE static void load_words(Address from, std::uint64_t* words) {
#pragma unroll
    for (std::size_t word = 0; word < Count; word += 2) {
      asm volatile("ld.relaxed.sys.global.v2.u64 {%0, %1}, [%2];"
                   : "=l"(words[word]), "=l"(words[word + 1])
                   : "l"(from.value + 8 * word)
                   : "memory");
    }
  }
  AQLSIM_BUS_CODE static void store(Address to, std::uint64_t word) {
    asm volatile("st.relaxed.sys.global.u64 [%0], %1;" : : "l"(to.value), "l"(word) : "memory");
  }
  AQLSIM_BUS_CODE static void store_release(Address to, std::uint64_t word) {
    asm volatile("st.release.sys.global.u64 [%0], %1;" : : "l"(to.value), "l"(word) : "memory");
  }
};

#else

struct GpuBus {
  using GlobalWord = __attribute__((address_space(1))) std::uint64_t;
  using TwoWords = __attribute__((ext_vector_type(2))) std::uint64_t;

  AQLSIM_BUS_CODE static unsigned workgroup() { return __builtin_amdgcn_workgroup_id_x(); }
  AQLSIM_BUS_CODE static std::uint64_t clock() { return __builtin_readcyclecounter(); }

  // The compiler does not count loads in assembly, so each statement waits for its own.
  AQLSIM_BUS_CODE static std::uint64_t load(Address from) {
    std::uint64_t word;
    asm volatile("global_load_dwordx2 %0, %1, off " AQLSIM_UNCACHED "\n s_waitcnt vmcnt(0)"
                 : "=&v"(word)
                 : "v"(from.value)
                 : "memory");
    return word;
  }
  template <std::size_t Count> AQLSIM_BUS_CODE static void load_words(Address from, std::uint64_t* words) {
#pragma unroll
    for (std::size_t word = 0; word < Count; word += 4) {
      TwoWords low;
      TwoWords high;
      asm volatile("global_load_dwordx4 %0, %2, off " AQLSIM_UNCACHED "\n"
                   "global_load_dwordx4 %1, %2, off offset:16 " AQLSIM_UNCACHED "\n s_waitcnt vmcnt(0)"
                   : "=&v"(low), "=&v"(high)
                   : "v"(from.value + 8 * word)
                   : "memory");
      words[word] = low.x;
      words[word + 1] = low.y;
      words[word + 2] = high.x;
      words[word + 3] = high.y;
    }
  }
  // An atomic that names no scope has system scope.
  AQLSIM_BUS_CODE static void store(Address to, std::uint64_t word) {
    __atomic_store_n(reinterpret_cast<GlobalWord*>(to.value), word, __ATOMIC_RELAXED);
  }
  AQLSIM_BUS_CODE static void store_release(Address to, std::uint64_t word) {
    __atomic_store_n(reinterpret_cast<GlobalWord*>(to.value), word, __ATOMIC_RELEASE);
  }
};

#endif

} // namespace aqlsim

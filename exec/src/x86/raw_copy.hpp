#pragma once

#include <aqlsim/core/types.hpp>

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#endif

#include <cstddef>

namespace aqlsim::x86 {

/// Reads the process's memory where no checker of memory sees it, since a line holds more than the program's objects.
inline void raw_copy(void* to, Address from, std::size_t size) {
  auto copy = [=]() mutable { asm volatile("rep movsb" : "+D"(to), "+S"(from.value), "+c"(size) : : "memory"); };
#ifdef VALGRIND_MAKE_MEM_DEFINED
  VALGRIND_DISABLE_ERROR_REPORTING;
  copy();
  VALGRIND_ENABLE_ERROR_REPORTING;
  VALGRIND_MAKE_MEM_DEFINED(to, size);
#else
  copy();
#endif
}

} // namespace aqlsim::x86

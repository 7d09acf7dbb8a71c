#pragma once

#include <dlfcn.h>

namespace aqlsim {

/// For a preloaded library: the function that its own of the same name stands in front of.
template <class Function> Function* next_definition(const char* symbol) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, symbol));
}

} // namespace aqlsim

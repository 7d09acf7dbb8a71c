#pragma once

#include <string>

namespace aqlsim {

/// A library that stays loaded for the life of the process, as GPU runtimes expect.
class SharedLibrary {
public:
  /// Throws Unavailable, with the loader's message, if it cannot be loaded.
  explicit SharedLibrary(const std::string& file);

  /// Throws Unavailable if the library has no such function.
  template <class Function> [[nodiscard]] Function* function(const char* symbol) const {
    return reinterpret_cast<Function*>(required_symbol(symbol));
  }

  /// With links resolved, so that it ends in the full version.
  [[nodiscard]] std::string path() const;

  /// From now on every other loaded library calls this one's functions where it has them, as if it had been preloaded.
  void interpose() const;

private:
  [[nodiscard]] void* required_symbol(const char* symbol) const;

  void* handle_;
};

} // namespace aqlsim

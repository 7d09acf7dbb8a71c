#pragma once

#include "process/shared_library.hpp"

#include <aqlsim/core/types.hpp>

#include <functional>

namespace aqlsim {

/// The newest that is installed. Throws Unavailable if none is.
SharedLibrary load_hip_library();

/// The first GPU of HIP's or of CUDA's driver, whose calls differ in little but their names, with the fetch kernel
/// loaded. Nothing is ever freed, so use it in a child process. Every failure is Unavailable.
class GpuRuntime {
public:
  /// `before_first_call` runs once the library is loaded.
  static GpuRuntime hip(const std::function<void()>& before_first_call = {});
  static GpuRuntime cuda();

  [[nodiscard]] std::string gpu_name() const;
  /// Zeroed, page-aligned host memory, which the GPU reads at the same address without caching it.
  [[nodiscard]] Address pinned_memory(Bytes size) const;
  void launch_fetch_kernel(Address mailboxes, std::size_t count) const;
  void wait_for_kernel() const;

private:
  struct Names;

  GpuRuntime(const Names& names, SharedLibrary library) : names_(&names), library_(library) {}

  template <class... Arguments> int attempt(const char* function, Arguments... arguments) const {
    return library_.function<int(Arguments...)>(function)(arguments...);
  }
  template <class... Arguments> void call(const char* function, Arguments... arguments) const;
  void start() const;
  void load_kernel(std::string_view extension);

  const Names* names_;
  SharedLibrary library_;
  void* kernel_ = nullptr;
};

} // namespace aqlsim

#pragma once

#include <aqlsim/core/backend.hpp>

#include <memory>

namespace aqlsim {

enum class BackendKind : std::uint8_t { host, hip, rocr };
constexpr auto names_of(BackendKind) { return name_list("host", "hip", "rocr"); }

struct BackendOptions {
  /// The real runtime on the emulated driver, in place of a GPU.
  bool emulate = false;
};

/// Throws Unavailable if its runtime or device is absent, and InputError if the options do not apply to it.
std::unique_ptr<Backend> make_backend(BackendKind kind, const BackendOptions& options = {});

} // namespace aqlsim

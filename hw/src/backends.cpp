#include <aqlsim/core/error.hpp>
#include <aqlsim/hw/backends.hpp>
#include <aqlsim/hw/hip_backend.hpp>
#include <aqlsim/hw/host_backend.hpp>
#include <aqlsim/hw/rocr.hpp>

namespace aqlsim {

std::unique_ptr<Backend> make_backend(BackendKind kind, const BackendOptions& options) {
  switch (kind) {
  case BackendKind::hip: return std::make_unique<HipBackend>(options.emulate);
  case BackendKind::rocr:
    return make_rocr_backend({.emulator = options.emulate ? std::optional{EmulatorOptions{}} : std::nullopt});
  case BackendKind::host: break;
  }
  if (options.emulate) {
    throw InputError("the host backend uses no GPU, so there is nothing to emulate; choose hip or rocr");
  }
  return std::make_unique<HostBackend>();
}

} // namespace aqlsim

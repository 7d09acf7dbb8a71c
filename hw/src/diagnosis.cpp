#include "harness/cores.hpp"
#include "hip/gpu_runtime.hpp"
#include "process/inquiry.hpp"
#include "rocr/runtime.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/hw/backends.hpp>
#include <aqlsim/hw/diagnosis.hpp>

namespace aqlsim {
namespace {

Availability availability_of(std::string what, const std::function<std::string()>& detail) {
  try {
    return {what, true, detail()};
  } catch (const Unavailable& why) {
    return {std::move(what), false, why.what()};
  }
}

Availability runtime_availability(const char* runtime, SharedLibrary (*load)()) {
  return availability_of(runtime, [=] { return inquire(runtime, [load] { return load().path(); }); });
}

Availability backend_availability(BackendKind kind, bool emulate) {
  return availability_of(std::string{name(kind)} + (emulate ? " --emulate" : ""), [=] {
    const std::unique_ptr<Backend> backend = make_backend(kind, {.emulate = emulate});
    if (const auto refusal = backend->refusal(make_scenario({}), {})) {
      throw Unavailable(*refusal);
    }
    return backend->hardware();
  });
}

std::vector<RocrGpu> gpus_if_any() {
  try {
    return query_rocr().gpus;
  } catch (const Unavailable&) {
    return {}; // the rocr backend says why
  }
}

} // namespace

Diagnosis diagnose() {
  using enum BackendKind;
  return {.cpu = cpu_description(),
          .usable_cpus = usable_cores().size(),
          .has_movdir64b = cpu_has_movdir64b(),
          .writer = automatic_writer(),
          .runtimes = {runtime_availability("ROCr", aqlsim::rocr::load_rocr),
                       runtime_availability("HIP", load_hip_library)},
          .gpus = gpus_if_any(),
          .backends = {backend_availability(host, false), backend_availability(hip, false),
                       backend_availability(rocr, false), backend_availability(hip, true),
                       backend_availability(rocr, true)}};
}

} // namespace aqlsim

// The capture of one call.
#include "runtime.hpp"
#include "signals.hpp"
#include "tracer.hpp"

#include <hsa/hsa.h>

namespace aqlsim::stepper {

extern "C" [[gnu::visibility("default")]] void aqlsim_stepper_capture(const capture::CallRequest& request) {
  find_runtime(nullptr);
  const bool on_device = placement_of(request.queue->base_address).on_device;
  std::optional<Process> process;
  std::optional<Tracer> tracer;
  {
    const Exclusive exclusive;
    take_signals();
    process.emplace(*request.log).call = request.options;
    process->add_queue(*request.queue,
                       request.options.ring.value_or(on_device ? MemoryType::write_combining : MemoryType::write_back));
    tracer.emplace(*process);
  }
  const bool works = stepping_works();
  if (works) {
    tracer->follow(request.call, request.context);
  } else {
    request.call(request.context);
  }
  const Exclusive exclusive;
  if (!works) {
    process->journal.note(capture::Problem::unreliable_stepping);
  }
  tracer.reset();
  process->remove_queue(*request.queue);
  process.reset();
  give_signals_back();
}

} // namespace aqlsim::stepper

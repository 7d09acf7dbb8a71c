#include "driver.hpp"

#include "aql_engine.hpp"
#include "copy_engine.hpp"
#include "topology.hpp"

#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <utility>

namespace aqlsim::emulator {
namespace {

void describe_apertures(kfd_ioctl_get_process_apertures_new_args& request) {
  constexpr std::uint64_t lds = std::uint64_t{1} << 48U;
  constexpr std::uint64_t scratch = std::uint64_t{2} << 48U;
  if (request.num_of_nodes > 0) {
    *pointer_to<kfd_process_device_apertures>(Address{request.kfd_process_device_apertures_ptr}) = {
        .lds_base = lds,
        .lds_limit = lds + UINT32_MAX,
        .scratch_base = scratch,
        .scratch_limit = scratch + UINT32_MAX,
        .gpuvm_base = 0x10000,
        .gpuvm_limit = (std::uint64_t{1} << 47U) - 1,
        .gpu_id = emulated_gpu.value};
  }
  request.num_of_nodes = 1;
}

void read_clocks(kfd_ioctl_get_clock_counters_args& request) {
  request.gpu_clock_counter = request.cpu_clock_counter = request.system_clock_counter = clock_ticks();
  request.system_clock_freq = 1'000'000'000;
}

template <class Request> Request& as(void* argument) { return *static_cast<Request*>(argument); }

template <class Request> EventId event_in(void* argument) { return EventId{as<Request>(argument).event_id}; }

/// All memory is mapped everywhere from the start.
template <class Request> void accept_mapping(void* argument) {
  as<Request>(argument).n_success = as<Request>(argument).n_devices;
}

} // namespace

Driver& Driver::of_this_process() {
  static Driver* driver = [] {
    pthread_atfork(nullptr, nullptr, [] { driver = new Driver; });
    return new Driver;
  }();
  return *driver;
}

int Driver::ioctl(unsigned long request, void* argument) {
  // By number alone: the size that a request encodes grows between versions.
  switch (_IOC_NR(request)) {
  case _IOC_NR(AMDKFD_IOC_GET_VERSION): as<kfd_ioctl_get_version_args>(argument) = {1, 11}; break;
  case _IOC_NR(AMDKFD_IOC_GET_PROCESS_APERTURES_NEW):
    describe_apertures(as<kfd_ioctl_get_process_apertures_new_args>(argument));
    break;
  case _IOC_NR(AMDKFD_IOC_GET_CLOCK_COUNTERS): read_clocks(as<kfd_ioctl_get_clock_counters_args>(argument)); break;
  case _IOC_NR(AMDKFD_IOC_GET_TILE_CONFIG): as<kfd_ioctl_get_tile_config_args>(argument) = {}; break;
  case _IOC_NR(AMDKFD_IOC_SET_XNACK_MODE):
    return std::exchange(as<kfd_ioctl_set_xnack_mode_args>(argument).xnack_enabled, 0) > 0 ? EPERM : 0;

  case _IOC_NR(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU):
    return memory.allocate(as<kfd_ioctl_alloc_memory_of_gpu_args>(argument));
  case _IOC_NR(AMDKFD_IOC_FREE_MEMORY_OF_GPU):
    memory.free(as<kfd_ioctl_free_memory_of_gpu_args>(argument).handle);
    break;
  case _IOC_NR(AMDKFD_IOC_MAP_MEMORY_TO_GPU): accept_mapping<kfd_ioctl_map_memory_to_gpu_args>(argument); break;
  case _IOC_NR(AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU): accept_mapping<kfd_ioctl_unmap_memory_from_gpu_args>(argument); break;
  case _IOC_NR(AMDKFD_IOC_AVAILABLE_MEMORY):
    as<kfd_ioctl_get_available_memory_args>(argument).available = memory.device_memory_left().value;
    break;

  case _IOC_NR(AMDKFD_IOC_CREATE_QUEUE): return create_queue(as<kfd_ioctl_create_queue_args>(argument));
  case _IOC_NR(AMDKFD_IOC_DESTROY_QUEUE):
    gpu_.remove_queue(QueueId{as<kfd_ioctl_destroy_queue_args>(argument).queue_id});
    break;

  case _IOC_NR(AMDKFD_IOC_CREATE_EVENT): return create_event(as<kfd_ioctl_create_event_args>(argument));
  case _IOC_NR(AMDKFD_IOC_DESTROY_EVENT): events_.destroy(event_in<kfd_ioctl_destroy_event_args>(argument)); break;
  case _IOC_NR(AMDKFD_IOC_SET_EVENT): events_.set(event_in<kfd_ioctl_set_event_args>(argument)); break;
  case _IOC_NR(AMDKFD_IOC_RESET_EVENT): events_.reset(event_in<kfd_ioctl_reset_event_args>(argument)); break;
  case _IOC_NR(AMDKFD_IOC_WAIT_EVENTS): return wait_for_events(as<kfd_ioctl_wait_events_args>(argument));

  // These concern only how kernels are run.
  case _IOC_NR(AMDKFD_IOC_ACQUIRE_VM):
  case _IOC_NR(AMDKFD_IOC_SET_MEMORY_POLICY):
  case _IOC_NR(AMDKFD_IOC_SET_SCRATCH_BACKING_VA):
  case _IOC_NR(AMDKFD_IOC_SET_TRAP_HANDLER):
  case _IOC_NR(AMDKFD_IOC_SET_CU_MASK):
  case _IOC_NR(AMDKFD_IOC_UPDATE_QUEUE): break;
  default: return EINVAL;
  }
  return 0;
}

int Driver::create_queue(kfd_ioctl_create_queue_args& request) {
  if (request.queue_type == KFD_IOC_QUEUE_TYPE_COMPUTE) {
    return EINVAL; // its ring would hold PM4 commands
  }
  const auto doorbell_of = [](QueueId id) { return Bytes{id.value * sizeof(std::uint64_t)}; };
  const auto added = gpu_.add_queue([&](QueueId id) -> std::unique_ptr<Engine> {
    const Ring ring{Address{request.ring_base_address}, Bytes{request.ring_size},
                    Address{request.write_pointer_address}, Address{request.read_pointer_address},
                    doorbells_ + doorbell_of(id)};
    if (request.queue_type == KFD_IOC_QUEUE_TYPE_COMPUTE_AQL) {
      return std::make_unique<AqlEngine>(ring, events_);
    }
    return std::make_unique<CopyEngine>(ring, events_, memory);
  });
  if (!added) {
    return ENOMEM;
  }
  request.queue_id = added->value;
  request.doorbell_offset = doorbell_page.value + doorbell_of(*added).value;
  return 0;
}

int Driver::create_event(kfd_ioctl_create_event_args& request) {
  const auto id = events_.create(request.auto_reset != 0);
  if (!id) {
    return ENOSPC;
  }
  request.event_id = request.event_slot_index = request.event_trigger_data = id->value;
  request.event_page_offset = request.event_type == KFD_IOC_EVENT_SIGNAL ? event_page.value : 0;
  return 0;
}

int Driver::wait_for_events(kfd_ioctl_wait_events_args& request) {
  std::vector<EventId> ids;
  for (const auto& event : std::span{pointer_to<kfd_event_data>(Address{request.events_ptr}), request.num_events}) {
    ids.emplace_back(event.event_id);
  }
  gpu_.hurry();
  // Of two threads about to wait for one auto-reset event, one can miss it. ROCr then looks at its signal again after
  // any wait, timed out or not, so a short wait turns that hang into a delay.
  const std::chrono::milliseconds timeout{std::min(request.timeout, 100U)};
  const WaitResult result = events_.wait(ids, request.wait_for_all != 0, timeout);
  request.wait_result = result == WaitResult::complete ? KFD_IOC_WAIT_RESULT_COMPLETE : KFD_IOC_WAIT_RESULT_TIMEOUT;
  return result == WaitResult::no_such_event ? EINVAL : 0;
}

} // namespace aqlsim::emulator

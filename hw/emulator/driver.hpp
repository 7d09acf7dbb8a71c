// KFD's ioctl interface.
#pragma once

#include "events.hpp"
#include "gpu.hpp"
#include "memory.hpp"

namespace aqlsim::emulator {

class Driver {
public:
  /// Made on first use and never destroyed, since the runtime calls it during exit. A forked child gets its own.
  static Driver& of_this_process();

  /// Returns zero or an errno value.
  int ioctl(unsigned long request, void* argument);

  Memory memory;

private:
  Driver() = default;

  int create_queue(kfd_ioctl_create_queue_args& request);
  int create_event(kfd_ioctl_create_event_args& request);
  int wait_for_events(kfd_ioctl_wait_events_args& request);

  Address doorbells_ = memory.kfd.map(doorbell_page, Bytes{Gpu::most_queues * sizeof(std::uint64_t)});
  Events events_;
  Gpu gpu_;
};

} // namespace aqlsim::emulator

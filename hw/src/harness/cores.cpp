#include "harness/cores.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>

namespace aqlsim {
namespace {

bool is_first_of_its_core(Core core) {
  unsigned first = core.value;
  std::ifstream{fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", core.value)} >> first;
  return first == core.value;
}

cpu_set_t allowed_cpus() {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  sched_getaffinity(0, sizeof allowed, &allowed);
  return allowed;
}

} // namespace

std::vector<Core> usable_cores() {
  const cpu_set_t allowed = allowed_cpus();
  std::vector<Core> cores;
  for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) {
      cores.emplace_back(cpu);
    }
  }
  // Starting from the CPU that the kernel chose for us keeps concurrent runs off each other's cores.
  std::ranges::rotate(cores, std::ranges::find(cores, Core{static_cast<unsigned>(sched_getcpu())}));
  std::ranges::stable_partition(cores, is_first_of_its_core);
  return cores;
}

Pinned::Pinned(Core core) : before_(allowed_cpus()) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(core.value, &only);
  // A failure leaves the thread free to move, which costs speed and nothing else.
  sched_setaffinity(0, sizeof only, &only);
}

Pinned::~Pinned() { sched_setaffinity(0, sizeof before_, &before_); }

} // namespace aqlsim

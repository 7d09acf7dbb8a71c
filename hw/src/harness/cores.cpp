#include "harness/cores.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cpuid.h>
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

std::string cpu_description() {
  constexpr unsigned brand_leaf = 0x80000002;
  std::array<std::array<unsigned, 4>, 4> words{};
  for (unsigned part = 0; part < 3; ++part) {
    __get_cpuid(brand_leaf + part, words[part].data(), &words[part][1], &words[part][2], &words[part][3]);
  }
  std::string brand = reinterpret_cast<const char*>(words.data());
  brand.erase(brand.find_last_not_of(' ') + 1).erase(0, brand.find_first_not_of(' '));
  auto& [signature, ebx, ecx, edx] = words[0];
  __get_cpuid(1, &signature, &ebx, &ecx, &edx);
  return fmt::format("{} (family {}, model {})", brand, (signature >> 8U & 0xFU) + (signature >> 20U & 0xFFU),
                     (signature >> 4U & 0xFU) | (signature >> 12U & 0xF0U));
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

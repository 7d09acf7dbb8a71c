#include <aqlsim/core/error.hpp>
#include <aqlsim/core/writer_choice.hpp>

#include <cpuid.h>
#include <cstdlib>

namespace aqlsim {

bool cpu_has_movdir64b() {
  static const bool present = [] {
    unsigned eax = 0;
    unsigned ebx = 0;
    unsigned ecx = 0;
    unsigned edx = 0;
    return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 && (ecx >> 28U & 1U) != 0;
  }();
  return present;
}

WriterChoice choose_writer(bool has_movdir64b, const char* setting) {
  if (!has_movdir64b) {
    return {WriterKind::nt, "this CPU has no MOVDIR64B"};
  }
  if (setting != nullptr && (setting == std::string_view{"0"} || setting == std::string_view{"false"})) {
    return {WriterKind::nt, "DEBUG_CLR_USE_MOVDIR64B turns MOVDIR64B off"};
  }
  return {WriterKind::movdir64b, "CPUID reports MOVDIR64B"};
}

WriterChoice automatic_writer() {
  static const WriterChoice choice = choose_writer(cpu_has_movdir64b(), std::getenv("DEBUG_CLR_USE_MOVDIR64B"));
  return choice;
}

void require_runnable(WriterKind kind) {
  if (kind == WriterKind::movdir64b && !cpu_has_movdir64b()) {
    throw Unavailable("this CPU has no MOVDIR64B");
  }
}

} // namespace aqlsim

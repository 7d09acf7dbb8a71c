// Which writer to use on this CPU.
#pragma once

#include <aqlsim/core/writers.hpp>

#include <string_view>

namespace aqlsim {

struct WriterChoice {
  WriterKind kind;
  std::string_view reason;
};

/// CPUID leaf 7, sub-leaf 0, ECX bit 28; read once.
bool cpu_has_movdir64b();

/// `setting` is the value of DEBUG_CLR_USE_MOVDIR64B, or null if that is not set.
WriterChoice choose_writer(bool has_movdir64b, const char* setting);

/// The choice for this CPU and environment; made once.
WriterChoice automatic_writer();

/// Throws Unavailable if this CPU cannot run the writer.
void require_runnable(WriterKind kind);

} // namespace aqlsim

// A new thread's control block and thread-local variables, as glibc would make them.
#pragma once

#include <aqlsim/exec/x86/executor.hpp>

namespace aqlsim::x86 {

void set_up_thread_storage(Executor& executor, ThreadArea area);

/// Stands in for __tls_get_addr, which would consult a table that the loader keeps for real threads.
void* thread_local_address(const std::array<std::uint64_t, 2>* module_and_offset);

std::optional<Address> thread_id_field(ThreadArea area);

/// What gettid gives a simulated thread.
constexpr std::uint32_t thread_id_in(ThreadArea area) { return (1U << 22U) + area.number; }

} // namespace aqlsim::x86

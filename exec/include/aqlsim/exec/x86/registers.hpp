// Where the registers lie among a thread's cells.
#pragma once

#include <aqlsim/exec/x86/flow.hpp>

namespace aqlsim::x86 {

/// Numbered as instructions encode them.
enum class Register : std::uint8_t { rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15 };

/// The auxiliary carry is not kept: no 64-bit instruction tests it.
enum class Flag : std::uint8_t { carry, zero, sign, overflow, parity, direction };

namespace cells {
// The first two lines hold nothing from one instruction to the next.
/// Stands in for an instruction's memory operand.
inline constexpr Cell operand{0};
inline constexpr Cell packed_flags{64};
inline constexpr Cell resulting_mxcsr{72};
inline constexpr Cell host_mxcsr{76};
inline constexpr Cell host_x87_control{80};
inline constexpr LineId first_lasting_line{2};

constexpr Cell of(Register name) { return Cell{128U + 8U * static_cast<std::uint32_t>(name)}; }
/// A byte for each flag.
constexpr Cell of(Flag flag) { return Cell{256U + static_cast<std::uint32_t>(flag)}; }
inline constexpr Cell answer_count{262};
/// MXCSR's sticky exception flags are kept apart from its settings, on which results depend.
inline constexpr Cell mxcsr_status{263};
inline constexpr Cell mxcsr_control{264};
/// The CallId of the innermost call. No trace shows it.
inline constexpr Cell current_call{268};
inline constexpr Cell instruction_pointer{272};
inline constexpr Cell thread_pointer{280};
/// If not zero, events go to `Executor::diverted`.
inline constexpr Cell event_sink{288};
constexpr Cell mask_register(std::uint32_t number) { return Cell{320 + 8 * number}; }
/// What the current instruction's loads of watched memory have yielded so far.
constexpr Cell answer(std::uint32_t number) { return Cell{384 + 8 * number}; }
/// As FNSAVE lays it out, in two lines.
inline constexpr Cell x87{512};
constexpr Cell vector_register(std::uint32_t number) { return Cell{640 + line_size * number}; }
inline constexpr LineId first_memory_line = line_of(vector_register(32));
} // namespace cells

} // namespace aqlsim::x86

#pragma once

#include <aqlsim/core/types.hpp>

#include <Zydis/Register.h>
#include <ucontext.h>

#include <array>
#include <cstddef>

namespace aqlsim::stepper {

/// The most that one instruction moves.
using Vector = std::array<std::byte, 64>;

inline constexpr std::uint64_t trap_flag = 0x100;

/// The registers of an interrupted thread. Changes take effect when the signal handler returns.
class Registers {
public:
  explicit Registers(ucontext_t& context) : context_(&context) {}

  [[nodiscard]] Address next() const { return Address{general(ZYDIS_REGISTER_RIP)}; }
  void jump(Address to) { context_->uc_mcontext.gregs[REG_RIP] = static_cast<greg_t>(to.value); }

  /// A general register of any width, zero-extended.
  [[nodiscard]] std::uint64_t general(ZydisRegister name) const;
  void add(ZydisRegister name, std::uint64_t amount);
  /// A general, MMX, vector or mask register, zero-extended.
  [[nodiscard]] Vector contents(ZydisRegister name) const;

  [[nodiscard]] bool stepping() const { return flag(trap_flag); }
  void set_stepping(bool on);
  /// Whether string instructions run towards lower addresses.
  [[nodiscard]] bool downwards() const { return flag(0x400); }

  [[nodiscard]] ucontext_t& context() const { return *context_; }

private:
  [[nodiscard]] bool flag(std::uint64_t bit) const {
    return (static_cast<std::uint64_t>(context_->uc_mcontext.gregs[REG_EFL]) & bit) != 0;
  }
  [[nodiscard]] greg_t& slot(ZydisRegister name) const;
  void copy_saved(unsigned component, std::size_t index, std::size_t size, std::byte* to) const;

  ucontext_t* context_;
};

/// Sets or clears the calling thread's trap flag, and returns whether it was set.
inline bool exchange_trap_flag(bool on) {
  std::uint64_t flags = 0;
  // The pushes must keep out of the red zone.
  asm volatile("lea -128(%%rsp), %%rsp; pushfq; mov (%%rsp), %0; andq %2, (%%rsp); or %1, (%%rsp); popfq;"
               "lea 128(%%rsp), %%rsp"
               : "=&r"(flags)
               : "r"(on ? trap_flag : 0), "e"(~trap_flag)
               : "memory", "cc");
  return (flags & trap_flag) != 0;
}

} // namespace aqlsim::stepper

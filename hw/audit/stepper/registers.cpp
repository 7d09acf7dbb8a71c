#include "registers.hpp"

#include <cpuid.h>

#include <bit>
#include <cstring>

namespace aqlsim::stepper {
namespace {

// The parts of an XSAVE area, by their bit in its header.
constexpr unsigned x87_state = 0;
constexpr unsigned sse_state = 1;
constexpr unsigned ymm_high_state = 2;
constexpr unsigned mask_state = 5;
constexpr unsigned zmm_high_state = 6;
constexpr unsigned upper_zmm_state = 7;

std::size_t offset_of_state(unsigned component) {
  // CPUID is slow in a virtual machine. The process's lock guards the answers.
  static std::array<unsigned, 8> offsets{offsetof(_libc_fpstate, _st), offsetof(_libc_fpstate, _xmm)};
  if (unsigned ignored = 0; offsets.at(component) == 0) {
    __get_cpuid_count(0xD, component, &ignored, &offsets.at(component), &ignored, &ignored);
  }
  return offsets.at(component);
}

} // namespace

greg_t& Registers::slot(ZydisRegister name) const {
  constexpr std::array by_id{REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                             REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  if (ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_IP) {
    return context_->uc_mcontext.gregs[REG_RIP];
  }
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
  return context_->uc_mcontext.gregs[by_id.at(whole - ZYDIS_REGISTER_RAX)];
}

std::uint64_t Registers::general(ZydisRegister name) const {
  if (name == ZYDIS_REGISTER_NONE) {
    return 0;
  }
  const unsigned shift = name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH ? 8 : 0;
  const unsigned bits = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name);
  return static_cast<std::uint64_t>(slot(name)) >> shift & ~std::uint64_t{0} >> (64 - bits);
}

void Registers::add(ZydisRegister name, std::uint64_t amount) {
  slot(name) = std::bit_cast<greg_t>(general(name) + amount);
}

void Registers::set_stepping(bool on) {
  greg_t& flags = context_->uc_mcontext.gregs[REG_EFL];
  flags = static_cast<greg_t>((static_cast<std::uint64_t>(flags) & ~trap_flag) | (on ? trap_flag : 0));
}

void Registers::copy_saved(unsigned component, std::size_t index, std::size_t size, std::byte* to) const {
  const auto* area = reinterpret_cast<const std::byte*>(context_->uc_mcontext.fpregs);
  std::uint64_t saved = 0;
  std::memcpy(&saved, area + sizeof(_libc_fpstate), sizeof saved);
  // A part that was not saved is all zeros.
  if ((saved >> component & 1U) != 0) {
    std::memcpy(to, area + offset_of_state(component) + index * size, size);
  }
}

Vector Registers::contents(ZydisRegister name) const {
  Vector bytes{};
  const auto id = static_cast<std::size_t>(static_cast<unsigned char>(ZydisRegisterGetId(name)));
  switch (ZydisRegisterGetClass(name)) {
  case ZYDIS_REGCLASS_MMX: copy_saved(x87_state, id, 16, bytes.data()); break;
  case ZYDIS_REGCLASS_MASK: copy_saved(mask_state, id, 8, bytes.data()); break;
  case ZYDIS_REGCLASS_XMM:
  case ZYDIS_REGCLASS_YMM:
  case ZYDIS_REGCLASS_ZMM:
    if (id >= 16) {
      copy_saved(upper_zmm_state, id - 16, 64, bytes.data());
    } else {
      copy_saved(sse_state, id, 16, bytes.data());
      copy_saved(ymm_high_state, id, 16, bytes.data() + 16);
      copy_saved(zmm_high_state, id, 32, bytes.data() + 32);
    }
    break;
  default: {
    const std::uint64_t value = general(name);
    std::memcpy(bytes.data(), &value, sizeof value);
  }
  }
  return bytes;
}

} // namespace aqlsim::stepper

#include "copy_engine.hpp"

#include "settings.hpp"

#include <algorithm>
#include <cstring>

namespace aqlsim::emulator {
namespace {

/// The opcode, with the sub-opcode in the high byte.
enum class CopyCommand : std::uint16_t {
  padding = 0x0000,
  copy_linear = 0x0001,
  copy_rectangle = 0x0401,
  fence = 0x0005,
  trap = 0x0006,
  poll = 0x0008,
  atomic_add = 0x000A,
  fill = 0x000B,
  timestamp = 0x020D,
};

} // namespace

bool CopyEngine::step() {
  const std::uint32_t length = announced(next_.value) ? execute() : 0;
  if (length == 0) {
    return false;
  }
  next_.value += sizeof(std::uint32_t) * length;
  NativePort::store_release(ring().read_index, next_.value);
  return true;
}

std::uint32_t CopyEngine::execute() {
  switch (static_cast<CopyCommand>(dword(0))) {
  case CopyCommand::padding: return 1;
  case CopyCommand::copy_linear: std::memmove(operand(5), operand(3), bits(1, 0, 30) + std::size_t{1}); return 7;
  case CopyCommand::copy_rectangle: copy_rectangle(); return 13;
  case CopyCommand::fence: NativePort::store_release(address_of(operand(1)), dword(3)); return 4;
  case CopyCommand::trap: events_.set(EventId{bits(1, 0, 28)}); return 2;
  case CopyCommand::poll: return poll_satisfied() ? 6 : 0;
  case CopyCommand::atomic_add: NativePort::fetch_add(address_of(operand(1)), qword(3)); return 8;
  case CopyCommand::fill: fill(); return 5;
  case CopyCommand::timestamp: NativePort::store(address_of(operand(1)), clock_ticks()); return 3;
  }
  give_up("the copy engine has no command " + std::to_string(bits(0, 0, 8)) + '.' + std::to_string(bits(0, 8, 8)));
}

void CopyEngine::copy_rectangle() {
  const std::size_t element = std::size_t{1} << bits(0, 29, 3);
  // Source and destination are described alike, in five dwords each.
  const auto row = [&](std::size_t side, std::size_t y, std::size_t z) {
    const std::size_t pitch = bits(side + 3, 13, 19) + std::size_t{1};
    const std::size_t slice = bits(side + 4, 0, 28) + std::size_t{1};
    return operand(side) + element * (bits(side + 2, 0, 14) + (bits(side + 2, 16, 14) + y) * pitch +
                                      (bits(side + 3, 0, 11) + z) * slice);
  };
  for (std::size_t z = 0; z <= bits(12, 0, 11); ++z) {
    for (std::size_t y = 0; y <= bits(11, 16, 14); ++y) {
      std::memmove(row(6, y, z), row(1, y, z), element * (bits(11, 0, 14) + 1));
    }
  }
}

void CopyEngine::fill() {
  std::fill_n(reinterpret_cast<std::uint32_t*>(operand(1)), bits(4, 0, 22) / sizeof(std::uint32_t) + 1, dword(3));
}

bool CopyEngine::poll_satisfied() const {
  // A poll of a register is how ROCr flushes the host data path, of which there is none here.
  const bool of_memory = bits(0, 31, 1) != 0;
  return !of_memory || (NativePort::load<std::uint32_t>(address_of(operand(1))) & dword(4)) == dword(3);
}

std::uint32_t CopyEngine::dword(std::size_t index) const {
  const Bytes offset{(next_.value + sizeof(std::uint32_t) * index) & (ring().size.value - 1)};
  return NativePort::load<std::uint32_t>(ring().base + offset);
}

std::uint32_t CopyEngine::bits(std::size_t index, unsigned first, unsigned count) const {
  return dword(index) >> first & ((1U << count) - 1);
}

std::uint64_t CopyEngine::qword(std::size_t index) const {
  return std::uint64_t{dword(index + 1)} << 32U | dword(index);
}

std::byte* CopyEngine::operand(std::size_t index) const { return memory_.on_host(Address{qword(index)}); }

} // namespace aqlsim::emulator

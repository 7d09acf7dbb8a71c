// What lies where: the process's mappings, and the areas of simulated threads.
#pragma once

#include <aqlsim/core/error.hpp>
#include <aqlsim/core/types.hpp>

#include <optional>
#include <string>
#include <vector>

namespace aqlsim::x86 {

/// A thread's stack, thread-local storage and heap. They exist only in its private view, at addresses that are the same
/// in every process and that AddressSanitizer has a shadow for.
struct ThreadArea {
  static constexpr Address first{0x2000'0000'0000};
  static constexpr Bytes size{std::uint64_t{1} << 31U};
  static constexpr std::uint32_t count = 16'384;
  static constexpr Bytes stack_size{8U << 20U};

  /// Area 0 is no thread's: it has the addresses that stand for calls to the simulator.
  std::uint32_t number = 1;

  [[nodiscard]] constexpr Address base() const { return first + Bytes{number * size.value}; }
  /// Below this is the guard.
  [[nodiscard]] constexpr Address stack_limit() const { return base() + Bytes{256U << 20U}; }
  [[nodiscard]] constexpr Address stack_top() const { return stack_limit() + stack_size; }
  [[nodiscard]] constexpr Address diversion_stack_top() const { return stack_top() + stack_size; }
  [[nodiscard]] constexpr Address thread_pointer() const { return base() + Bytes{512U << 20U}; }
  [[nodiscard]] constexpr Address heap() const { return base() + Bytes{1024U << 20U}; }
  [[nodiscard]] constexpr Address end() const { return base() + size; }

  static constexpr std::optional<ThreadArea> holding(Address address) {
    const std::uint64_t index = (address - first).value / size.value;
    return index < count ? std::optional{ThreadArea{static_cast<std::uint32_t>(index)}} : std::nullopt;
  }
  friend constexpr bool operator==(ThreadArea, ThreadArea) = default;
};

/// Where AddressSanitizer keeps the state of the 8 bytes at an address.
constexpr Address sanitizer_shadow(Address address) { return Address{address.value / 8 + 0x7FFF'8000}; }

struct Mapping {
  Address begin;
  Address end;
  bool readable = false;
  bool writable = false;
  bool executable = false;
  std::string file;
};

class Mappings {
public:
  /// Null if nothing is mapped there. Valid until the next call. Throws Unavailable if the kernel does not tell.
  const Mapping* find(Address address);

private:
  void read();

  std::vector<Mapping> mappings_;
};

} // namespace aqlsim::x86

// Model addresses. They name an object and an offset, so they mean the same on every machine.
#pragma once

#include <aqlsim/core/layout.hpp>

#include <optional>
#include <string>

namespace aqlsim {

enum class Space : std::uint8_t {
  /// Indexed by queue.
  ring = 1,
  write_index,
  read_index,
  doorbell,
  reserved,
  committed,
  buffer,
  signal,
  kernel,
  /// Indexed by GPU: its HDP flush register, and the kernel that does nothing.
  hdp_flush,
  probe_kernel,
};

struct Place {
  Space space{};
  std::uint32_t index = 0;
  Bytes offset;
};

constexpr Address model_address(Place place) {
  return Address{static_cast<std::uint64_t>(place.space) << 56U | std::uint64_t{place.index} << 32U |
                 place.offset.value};
}

constexpr Place place_of(Address address) {
  return {static_cast<Space>(address.value >> 56U), static_cast<std::uint32_t>(address.value >> 32U & 0xFFFFFFU),
          Bytes{address.value & 0xFFFFFFFFU}};
}

/// The size of the object that holds `place`; empty if the layout has no such object.
std::optional<Bytes> extent_of(const Layout& layout, Place place);

/// For reports: "slot 1 +8", "write index", "kernargs +64".
std::string describe(const Layout& layout, Address address);

} // namespace aqlsim

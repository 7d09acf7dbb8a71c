// What each address is. No bit of an address carries meaning: only the map says what lies there.
#pragma once

#include <aqlsim/core/bindings.hpp>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace aqlsim {

enum class RegionKind : std::uint8_t {
  /// Parts of a queue.
  ring,
  write_index,
  read_index,
  doorbell,
  reserved,
  committed,
  /// Kernargs, or any other memory.
  buffer,
  signal,
  /// A kernel object, which is named and never accessed.
  kernel,
  hdp_flush,
  probe_kernel,
};

/// A byte of an object, wherever the object lies. It carries an address from one set of bindings to another.
struct RegionOffset {
  RegionKind kind{};
  std::uint32_t object = 0;
  Bytes offset;

  friend constexpr bool operator==(const RegionOffset&, const RegionOffset&) = default;
};

struct Region {
  RegionKind kind{};
  /// The position in the layout of its queue, buffer, signal, kernel or GPU.
  std::uint32_t object = 0;
  Address base;
  /// Zero for a kernel object.
  Bytes size;
  /// How the CPU maps it, and how a GPU does.
  MemoryType type = MemoryType::write_back;
  Coherence coherence = Coherence::uncached;
  /// The GPU whose memory this is; host memory if empty.
  std::optional<GpuId> home;

  [[nodiscard]] constexpr Address end() const { return base + size; }
  [[nodiscard]] constexpr bool holds(Address address, Bytes length) const {
    return address >= base && address <= end() && length <= end() - address;
  }
  [[nodiscard]] constexpr RegionOffset offset_of(Address address) const { return {kind, object, address - base}; }
};

/// Every object of the layout, with no base yet: buffers, signals, the parts of each queue, registers, then kernels.
std::vector<Region> unplaced_regions(const Layout& layout);

/// Calls `place` for each of those in turn, and binds the object to the address that it returns.
Bindings bind_regions(const Layout& layout, const std::function<Address(const Region&)>& place);

/// The object must be among the bindings.
Address address_in(const Bindings& bindings, RegionOffset place);

class RegionMap {
public:
  /// Throws InputError unless `bindings` gives every object of `layout` an aligned place of its own. The map refers
  /// to `layout`.
  RegionMap(const Layout& layout, const Bindings& bindings);

  /// The region that holds the address or, if it has no size, starts there. Null if there is none.
  [[nodiscard]] const Region* find(Address address) const;
  /// The same, if it is of that kind.
  [[nodiscard]] const Region* find(Address address, RegionKind kind) const {
    const Region* region = find(address);
    return region != nullptr && region->kind == kind ? region : nullptr;
  }
  /// The region that holds the address, or that an index which is slightly out of range would have aimed at.
  [[nodiscard]] const Region* find_near(Address address) const;
  /// In order of address.
  [[nodiscard]] std::span<const Region> regions() const { return regions_; }

  /// For reports: "slot 1 +8", "write index", "kernargs +64".
  [[nodiscard]] std::string describe(Address address) const;

private:
  const Layout* layout_;
  std::vector<Region> regions_;
};

} // namespace aqlsim

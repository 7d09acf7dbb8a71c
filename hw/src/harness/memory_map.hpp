#pragma once

#include <aqlsim/core/hardware_port.hpp>
#include <aqlsim/core/region_map.hpp>

namespace aqlsim {

/// The regions of a run on hardware, and the ranges that let a thread skip looking an access up.
class MemoryMap : public RegionMap {
public:
  /// Keeps a reference to the layout. `ordinary` is memory that threads may use unchecked: it holds nothing uncached,
  /// and is followed by at least 64 spare bytes. It may be empty.
  MemoryMap(const Layout& layout, const Bindings& bindings, AddressRange ordinary = {});

  /// Null unless one region holds all of the bytes.
  [[nodiscard]] const Region* holding(Address at, Bytes size) const {
    const Region* region = find(at);
    return region != nullptr && region->holds(at, size) ? region : nullptr;
  }

  [[nodiscard]] AddressRange ordinary() const { return ordinary_; }
  /// Spans all doorbells and all uncached objects.
  [[nodiscard]] AddressRange watched() const { return watched_; }

private:
  AddressRange ordinary_;
  AddressRange watched_;
};

/// Gives every buffer and signal the value with which a run starts.
void restore_initial_values(const Layout& layout, const Bindings& bindings);

} // namespace aqlsim

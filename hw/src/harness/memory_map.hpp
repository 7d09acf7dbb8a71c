#pragma once

#include <aqlsim/core/hardware_port.hpp>
#include <aqlsim/core/place.hpp>

#include <optional>

namespace aqlsim {

Address& start_of_object(Bindings& bindings, Place place);

/// Where a backend put `place`, which must be in its layout. Null for a flush register that the GPU lacks.
Address real_address(const Bindings& bindings, Place place);

/// Which object of a layout a real address belongs to.
class MemoryMap {
public:
  struct Object {
    AddressRange range;
    Place place;
    bool uncached = false;
  };

  /// Keeps a reference to the layout. `ordinary` is memory that threads may use unchecked: it holds nothing uncached,
  /// and is followed by at least 64 spare bytes. It may be empty.
  MemoryMap(const Layout& layout, const Bindings& bindings, AddressRange ordinary = {});

  /// Null unless one object holds all of the bytes.
  [[nodiscard]] const Object* find(Address at, Bytes size) const;
  /// For reports: "slot 1 +8".
  [[nodiscard]] std::string describe(Address at) const;

  [[nodiscard]] const std::vector<Object>& objects() const { return objects_; }
  [[nodiscard]] AddressRange ordinary() const { return ordinary_; }
  /// Spans all doorbells and all uncached objects.
  [[nodiscard]] AddressRange watched() const { return watched_; }

private:
  const Layout* layout_;
  /// By address.
  std::vector<Object> objects_;
  AddressRange ordinary_;
  AddressRange watched_;
};

/// Every object of the layout that threads may access, at offset zero.
std::vector<Place> objects_of(const Layout& layout);

bool is_uncached(const Layout& layout, Place place);

/// Gives every buffer and signal the value with which a run starts.
void restore_initial_values(const Layout& layout, const Bindings& bindings);

} // namespace aqlsim

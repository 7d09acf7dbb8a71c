#pragma once

#include "harness/memory_map.hpp"

namespace aqlsim {

/// A layout's objects in one block of host memory.
class Arena {
public:
  /// Of the block, which must be aligned to a page.
  static Bytes size_for(const Layout& layout);

  /// Keeps a reference to the layout.
  Arena(const Layout& layout, Address block);

  /// Moves the objects: see Perturbation.
  void arrange(std::uint32_t site, bool straddles);
  /// Gives every object the contents with which a run starts.
  void reset() const;

  [[nodiscard]] const Layout& layout() const { return *layout_; }
  [[nodiscard]] const Bindings& bindings() const { return bindings_; }
  [[nodiscard]] const MemoryMap& map() const { return map_; }
  /// Holds every object. A fetch unit may read kernargs from anywhere in it.
  [[nodiscard]] AddressRange range() const { return range_; }

private:
  const Layout* layout_;
  Address block_;
  AddressRange range_;
  Bindings bindings_;
  MemoryMap map_;
};

} // namespace aqlsim

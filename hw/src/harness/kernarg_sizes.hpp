// The sizes that threads give their kernargs with `size_kernargs`, for the processor to read.
#pragma once

#include <aqlsim/core/region_map.hpp>

#include <atomic>

namespace aqlsim {

/// It takes no lock, since a locked instruction would be a fence that the scenario does not have. A size is an
/// ordinary store, so it lands no later than an ordinary store of the packet's header.
class KernargSizes {
public:
  /// Keeps a reference to the map, which may be changed between runs.
  KernargSizes(const Layout& layout, const RegionMap& regions);

  /// Between runs.
  void forget_all() { ++run_; }

  /// An address that no valid dispatch can point at is ignored.
  void set(Address kernargs, Bytes size);
  [[nodiscard]] std::optional<Bytes> find(Address kernargs) const;

private:
  struct Entry {
    std::uint32_t run = 0;
    std::uint32_t size = 0;
  };

  [[nodiscard]] std::optional<std::size_t> position_of(Address kernargs) const;

  const RegionMap* regions_;
  /// For each buffer, the position of its first entry.
  std::vector<std::size_t> first_entries_;
  /// One for each aligned address in a buffer.
  std::vector<std::atomic<Entry>> entries_;
  std::uint32_t run_ = 1;
};

} // namespace aqlsim

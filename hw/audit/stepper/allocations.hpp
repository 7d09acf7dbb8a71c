// Memory that the runtime has handed out. What holds kernargs is write-protected, so that stepping can begin at the
// first store to it.
#pragma once

#include "pages.hpp"

#include <atomic>
#include <map>
#include <memory_resource>
#include <optional>
#include <vector>

namespace aqlsim::stepper {

/// A thread, for as long as the process lives.
using WriterId = Strong<struct WriterIdTag, std::uint32_t>;

struct Allocation {
  Address start;
  Bytes size;
  bool on_device = false;
  /// A packet has pointed into it.
  bool holds_kernargs = false;
  /// For each page, the one thread that has written to it. Empty unless the allocation is watched.
  std::pmr::vector<WriterId> writers;
};

class Allocations {
public:
  static constexpr Bytes largest_watched{std::uint64_t{64} << 20U};
  /// With more pages open than this, an allocation that no packet has pointed into is taken for bulk data.
  static constexpr std::ptrdiff_t most_open_pages = 16;

  void add(Address start, Bytes size, bool on_device);
  void remove(Address start);
  void clear();
  [[nodiscard]] const Allocation* find(Address address) const;

  /// Write-protects the allocation that holds `address`, if there is one.
  void watch(Address address);
  /// The same, for an address that a packet holds.
  void watch_kernargs(Address address);
  /// Lifts that again, for a system call that writes there.
  void unwatch(Address address);
  [[nodiscard]] bool watched(Address address) const;
  /// False for most memory that is not watched. It needs no lock.
  [[nodiscard]] bool may_watch(Address address) const { return address >= lowest_.load() && address < highest_.load(); }
  /// Whether `writer` cannot have stored to `address` without a fault.
  [[nodiscard]] bool vouches_for(Address address, WriterId writer) const;

  /// Lets stores to the watched pages of a range through, until `writer` closes them. Returns whether any was closed.
  bool open(Address start, Bytes size, WriterId writer);
  void close(WriterId writer);

  std::pmr::vector<Address> hdp_flush_registers;

private:
  Allocation* holder(Address address) { return const_cast<Allocation*>(find(address)); }

  std::pmr::map<Address, Allocation> allocations_;
  std::pmr::map<Address, WriterId> open_pages_;
  std::atomic<Address> lowest_{Address{~std::uint64_t{0}}};
  std::atomic<Address> highest_;
};

} // namespace aqlsim::stepper

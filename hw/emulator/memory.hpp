// The memory behind the two device files. The runtime maps both itself, with an ordinary mmap.
#pragma once

#include <aqlsim/core/types.hpp>

#include <linux/kfd_ioctl.h>

#include <cstddef>
#include <map>
#include <mutex>

namespace aqlsim::emulator {

/// A file in memory that takes up only what is written to it.
class SparseFile {
public:
  explicit SparseFile(const char* label);
  SparseFile(const SparseFile&) = delete;
  SparseFile& operator=(const SparseFile&) = delete;

  /// A new descriptor, which the caller owns.
  [[nodiscard]] int open() const;
  [[nodiscard]] bool is_open_as(int descriptor) const;
  [[nodiscard]] Address map(Bytes offset, Bytes size) const;
  void discard(Bytes offset, Bytes size) const;

private:
  int descriptor_;
};

/// Offsets in the KFD file. ROCr 5.2 drops the low 32 bits of the doorbell page's.
inline constexpr Bytes doorbell_page{std::uint64_t{1} << 32U};
inline constexpr Bytes event_page{std::uint64_t{2} << 32U};
inline constexpr Bytes register_page{std::uint64_t{3} << 32U};

class Memory {
public:
  /// Returns zero or an errno value.
  int allocate(kfd_ioctl_alloc_memory_of_gpu_args& request);
  void free(std::uint64_t handle);
  [[nodiscard]] Bytes device_memory_left();

  /// Pinned user memory has a GPU address of its own; everything else has one address for both sides.
  [[nodiscard]] std::byte* on_host(Address gpu_address);

  const SparseFile kfd{"aqlsim-kfd"};
  const SparseFile render{"aqlsim-render"};

private:
  struct Allocation {
    Address gpu_address;
    Bytes size;
    bool on_device = false;
  };
  struct Pinned {
    Address host_address;
    Bytes size;
  };

  std::mutex mutex_;
  /// By handle, which is also the offset in the render file.
  std::map<std::uint64_t, Allocation> allocations_;
  std::map<Address, Pinned> pinned_;
  Bytes next_offset_{4096};
  Bytes device_memory_used_;
};

} // namespace aqlsim::emulator

#include "memory.hpp"

#include "settings.hpp"
#include "topology.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

namespace aqlsim::emulator {

SparseFile::SparseFile(const char* label) : descriptor_(memfd_create(label, MFD_CLOEXEC)) {
  // Offsets are never used twice, so there are more than any program can get through.
  if (descriptor_ < 0 || ftruncate(descriptor_, off_t{1} << 60U) != 0) {
    give_up(std::string{"cannot create device memory: "} + std::strerror(errno));
  }
}

int SparseFile::open() const { return fcntl(descriptor_, F_DUPFD_CLOEXEC, 0); }

bool SparseFile::is_open_as(int descriptor) const {
  struct stat ours{};
  struct stat theirs{};
  return fstat(descriptor_, &ours) == 0 && fstat(descriptor, &theirs) == 0 && ours.st_dev == theirs.st_dev &&
         ours.st_ino == theirs.st_ino;
}

Address SparseFile::map(Bytes offset, Bytes size) const {
  void* mapped =
      mmap(nullptr, size.value, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, static_cast<off_t>(offset.value));
  if (mapped == MAP_FAILED) {
    give_up(std::string{"cannot map device memory: "} + std::strerror(errno));
  }
  return address_of(mapped);
}

void SparseFile::discard(Bytes offset, Bytes size) const {
  fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset.value),
            static_cast<off_t>(size.value));
}

int Memory::allocate(kfd_ioctl_alloc_memory_of_gpu_args& request) {
  const std::lock_guard lock{mutex_};
  const Allocation allocation{Address{request.va_addr}, Bytes{request.size},
                              (request.flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM) != 0};
  if (allocation.on_device) {
    if (request.size > device_memory_size.value - device_memory_used_.value) {
      return ENOMEM;
    }
    device_memory_used_.value += request.size;
  }
  request.handle = next_offset_.value;
  next_offset_.value += (request.size / 4096 + 1) * 4096;
  allocations_[request.handle] = allocation;
  if ((request.flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR) != 0) {
    pinned_[allocation.gpu_address] = {Address{request.mmap_offset}, allocation.size};
  } else if ((request.flags & KFD_IOC_ALLOC_MEM_FLAGS_MMIO_REMAP) != 0) {
    request.mmap_offset = register_page.value;
  } else {
    request.mmap_offset = request.handle;
  }
  return 0;
}

void Memory::free(std::uint64_t handle) {
  const std::lock_guard lock{mutex_};
  if (const auto freed = allocations_.extract(handle)) {
    const Allocation& allocation = freed.mapped();
    device_memory_used_.value -= allocation.on_device ? allocation.size.value : 0;
    pinned_.erase(allocation.gpu_address);
    render.discard(Bytes{handle}, allocation.size);
  }
}

Bytes Memory::device_memory_left() {
  const std::lock_guard lock{mutex_};
  return Bytes{device_memory_size.value - device_memory_used_.value};
}

std::byte* Memory::on_host(Address gpu_address) {
  const std::lock_guard lock{mutex_};
  if (auto range = pinned_.upper_bound(gpu_address); range != pinned_.begin()) {
    const auto& [start, pinned] = *--range;
    if (gpu_address - start < pinned.size) {
      return pointer_to<std::byte>(pinned.host_address + (gpu_address - start));
    }
  }
  return pointer_to<std::byte>(gpu_address);
}

} // namespace aqlsim::emulator

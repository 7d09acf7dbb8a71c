// A heap of the thread's own. Freed blocks are used again at once, so a loop that allocates can repeat its state.
#include "x86/stand_ins.hpp"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <new>

namespace aqlsim::x86 {
namespace {

/// Just before what the caller gets.
struct BlockHeader {
  /// From the start of the block, whose first word links it while it is free.
  std::uint32_t offset;
  /// Zero while it is free.
  std::uint32_t order;
};

/// What glibc overwrites in a block that is freed.
constexpr std::size_t spoiled_size = 16;

BlockHeader& header_of(void* pointer) { return static_cast<BlockHeader*>(pointer)[-1]; }

bool is_simulated(const void* pointer) { return ThreadArea::holding(address_of(pointer)).has_value(); }

std::size_t usable_size(void* pointer) {
  if (is_simulated(pointer)) {
    return (std::size_t{1} << header_of(pointer).order) - header_of(pointer).offset;
  }
  return outside([pointer] {
    return reinterpret_cast<std::size_t (*)(void*)>(dlsym(RTLD_DEFAULT, "malloc_usable_size"))(pointer);
  });
}

/// Another allocator than glibc's may have blocks of a single word.
bool has_two_words(void* pointer) {
  const auto is_glibc = [] {
    static const bool same = dlsym(RTLD_DEFAULT, "malloc") == dlsym(dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD), "malloc");
    return same;
  };
  return is_simulated(pointer) || outside(is_glibc) != 0 || usable_size(pointer) >= spoiled_size;
}

/// The process's own blocks are never used again, so their spoiled first word shows that they are free.
__attribute__((no_sanitize("address"))) void release(void* pointer) {
  if (pointer == nullptr) {
    return;
  }
  auto* const words = static_cast<volatile std::uint64_t*>(pointer);
  // No valid pointer, and no value that a program would store there.
  const std::uint64_t litter = 0xF4EE'DB10'C4F4'EED5 ^ address_of(pointer).value;
  if (is_simulated(pointer) ? header_of(pointer).order == 0 : words[0] == litter) {
    ask(Request::crash, "a second free of one block", "");
  }
  const bool is_own = ThreadArea::holding(address_of(pointer)) == own_area();
  ask(Request::simplify, is_own ? Simplification::own_block_freed : Simplification::other_block_freed);
  words[0] = litter;
  if (has_two_words(pointer)) {
    words[1] = litter;
  }
  if (is_simulated(pointer)) {
    const BlockHeader header = std::exchange(header_of(pointer), {});
    void* const block = static_cast<std::byte*>(pointer) - header.offset;
    *static_cast<void**>(block) = std::exchange(own_state().free_blocks[header.order], block);
  }
}

void* reallocate(void* old, std::size_t size) {
  void* const fresh = allocate(size);
  if (fresh != nullptr && old != nullptr) {
    std::memcpy(fresh, old, std::min(size, usable_size(old)));
    release(old);
  }
  return fresh;
}

void* allocate_zeroed(std::size_t count, std::size_t size) {
  std::size_t total = 0;
  void* const fresh = __builtin_mul_overflow(count, size, &total) ? nullptr : allocate(total);
  return fresh != nullptr ? std::memset(fresh, 0, total) : nullptr;
}

void* allocate_plain(std::size_t size) { return allocate(size); }
void* allocate_aligned(std::size_t alignment, std::size_t size) { return allocate(size, alignment); }

int allocate_into(void** result, std::size_t alignment, std::size_t size) {
  *result = allocate(size, alignment);
  return *result != nullptr ? 0 : ENOMEM;
}

void* new_aligned(std::size_t size, std::size_t alignment) {
  void* const fresh = allocate(size, alignment);
  return fresh != nullptr ? fresh : throw std::bad_alloc{};
}
void* new_plain(std::size_t size) { return new_aligned(size, alignof(std::max_align_t)); }

/// Memory that has never been used, and so holds zeros.
std::byte* take_fresh(std::size_t size, std::size_t alignment) {
  constexpr std::size_t reserved = 4096;
  static_assert(sizeof(ThreadState) <= reserved);
  const ThreadArea area = *own_area();
  const std::size_t start = (reserved + own_state().heap_used + alignment - 1) & ~(alignment - 1);
  const std::size_t room = (area.end() - area.heap()).value;
  if (size > room || start + size > room) {
    ask(Request::refuse, "an allocation that takes a thread's heap past 1 GiB");
  }
  own_state().heap_used = start + size - reserved;
  return pointer_to<std::byte>(area.heap()) + start;
}

void* map_memory(void* /*hint*/, std::size_t size, int /*rights*/, int flags) {
  if ((flags & MAP_ANONYMOUS) == 0 || (flags & MAP_FIXED) != 0) {
    ask(Request::refuse, "mmap of a file or at a fixed address");
  }
  constexpr std::size_t page = 4096;
  return take_fresh((size + page - 1) / page * page, page);
}

int keep_mapped() { return 0; }

} // namespace

void* allocate(std::size_t size, std::size_t alignment) {
  constexpr std::size_t more_than_any_machine_has = std::size_t{1} << 46U;
  if (size >= more_than_any_machine_has) {
    return nullptr;
  }
  alignment = std::max(alignment, alignof(std::max_align_t));
  const auto order = static_cast<std::uint32_t>(std::bit_width(std::max(size, spoiled_size) + alignment - 1));
  auto& lists = own_state().free_blocks;
  void* block = order < lists.size() ? lists[order] : nullptr;
  if (block != nullptr) {
    lists[order] = *static_cast<void**>(block);
  } else {
    block = take_fresh(std::size_t{1} << order, alignof(std::max_align_t));
  }
  const std::size_t offset = alignment - address_of(block).value % alignment;
  void* const result = static_cast<std::byte*>(block) + offset;
  header_of(result) = {static_cast<std::uint32_t>(offset), order};
  return result;
}

std::vector<StandIn> heap_stand_ins() {
  std::vector<StandIn> all{{"malloc", allocate_plain},
                           {"calloc", allocate_zeroed},
                           {"realloc", reallocate},
                           {"malloc_usable_size", usable_size},
                           {"aligned_alloc", allocate_aligned},
                           {"memalign", allocate_aligned},
                           {"posix_memalign", allocate_into},
                           {"mmap", map_memory},
                           {"munmap", keep_mapped},
                           // A sanitizer or another allocator has its own operator new, which does not call malloc.
                           {"_Znwm", new_plain},
                           {"_Znam", new_plain},
                           {"_ZnwmRKSt9nothrow_t", allocate_plain},
                           {"_ZnamRKSt9nothrow_t", allocate_plain},
                           {"_ZnwmSt11align_val_t", new_aligned},
                           {"_ZnamSt11align_val_t", new_aligned},
                           {"_ZnwmSt11align_val_tRKSt9nothrow_t", allocate},
                           {"_ZnamSt11align_val_tRKSt9nothrow_t", allocate}};
  for (const char* symbol :
       {"free", "_ZdlPv", "_ZdaPv", "_ZdlPvm", "_ZdaPvm", "_ZdlPvSt11align_val_t", "_ZdaPvSt11align_val_t",
        "_ZdlPvmSt11align_val_t", "_ZdaPvmSt11align_val_t", "_ZdlPvRKSt9nothrow_t", "_ZdaPvRKSt9nothrow_t"}) {
    all.emplace_back(symbol, release);
  }
  return all;
}

} // namespace aqlsim::x86

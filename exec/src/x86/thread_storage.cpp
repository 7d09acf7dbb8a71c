#include "x86/thread_storage.hpp"

#include "x86/raw_copy.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cctype>

namespace aqlsim::x86 {
namespace {

/// From the thread pointer: a table of each module's block, and the blocks that the loader allocates apart.
constexpr Bytes module_table{1U << 16U};
constexpr Bytes separate_blocks{1U << 20U};

Address own_thread_pointer() {
  Address pointer;
  asm volatile("mov %%fs:0, %0" : "=r"(pointer.value));
  return pointer;
}

class StorageBuilder {
public:
  StorageBuilder(Executor& executor, ThreadArea area)
      : executor_(executor), area_(area), pointer_(area.thread_pointer()), spare_(pointer_ + separate_blocks) {}

  void build() {
    // The control block starts with its own address twice, a flag for several threads, and the guards of the stack and
    // of saved pointers.
    copy(pointer_ + Bytes{0x28}, own_ + Bytes{0x28}, 16);
    put(pointer_, pointer_);
    put(pointer_ + Bytes{0x10}, pointer_);
    put(pointer_ + Bytes{0x18}, std::uint32_t{1});
    if (const std::optional<Address> field = thread_id_field(area_)) {
      put(*field, thread_id_in(area_));
    }
    dl_iterate_phdr(
        [](dl_phdr_info* module, std::size_t, void* self) {
          static_cast<StorageBuilder*>(self)->add_module(*module);
          return 0;
        },
        this);
    // glibc sets these as a thread starts.
    const auto place_of_pointer = [](auto** pointer) { return address_of(static_cast<void*>(pointer)); };
    for (const Address table : {place_of_pointer(__ctype_b_loc()), place_of_pointer(__ctype_toupper_loc()),
                                place_of_pointer(__ctype_tolower_loc())}) {
      copy(pointer_ + (table - own_), table, sizeof(void*));
    }
  }

private:
  void add_module(const dl_phdr_info& module) {
    for (const Elf64_Phdr& segment : std::span{module.dlpi_phdr, module.dlpi_phnum}) {
      if (segment.p_type != PT_TLS) {
        continue;
      }
      // Code reaches a static block by its distance from the thread pointer, so that must stay.
      const Address real = address_of(module.dlpi_tls_data);
      const bool is_static = (own_ - real).value < (pointer_ - area_.diversion_stack_top()).value / 2;
      const Address block = is_static ? pointer_ + (real - own_) : spare_;
      constexpr std::uint64_t page = 4096;
      spare_.value += is_static ? 0 : (segment.p_memsz + page - 1) / page * page;
      copy(block, Address{module.dlpi_addr + segment.p_vaddr}, segment.p_filesz);
      put(pointer_ + module_table + Bytes{sizeof block * module.dlpi_tls_modid}, block);
    }
  }

  void copy(Address to, Address from, std::size_t size) {
    std::vector<std::byte> bytes(size);
    raw_copy(bytes.data(), from, size);
    write(to, bytes);
  }
  template <class T> void put(Address to, const T& value) { write(to, std::as_bytes(std::span{&value, 1})); }
  void write(Address to, std::span<const std::byte> bytes) {
    if (!executor_.write(to, bytes)) {
      throw Unavailable("threads share an initialised thread-local variable through a pointer");
    }
  }

  Executor& executor_;
  ThreadArea area_;
  Address own_ = own_thread_pointer();
  Address pointer_;
  Address spare_;
};

} // namespace

void set_up_thread_storage(Executor& executor, ThreadArea area) { StorageBuilder{executor, area}.build(); }

std::optional<Address> thread_id_field(ThreadArea area) {
  // glibc tells debuggers the field's size, count and offset.
  static const auto* const field = static_cast<const std::uint32_t*>(dlsym(RTLD_DEFAULT, "_thread_db_pthread_tid"));
  return field != nullptr ? std::optional{area.thread_pointer() + Bytes{field[2]}} : std::nullopt;
}

void* thread_local_address(const std::array<std::uint64_t, 2>* module_and_offset) {
  const auto [module, offset] = *module_and_offset;
  return pointer_to<std::byte*>(own_thread_pointer() + module_table)[module] + offset;
}

} // namespace aqlsim::x86

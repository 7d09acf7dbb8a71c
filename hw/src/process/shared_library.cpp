#include "process/shared_library.hpp"

#include <aqlsim/core/error.hpp>

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>
#include <span>
#include <system_error>

namespace aqlsim {
namespace {

link_map* link_map_of(void* handle) {
  link_map* map = nullptr;
  dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  return map;
}

std::uintptr_t dynamic_entry(const link_map& object, Elf64_Sxword tag) {
  for (const Elf64_Dyn* entry = object.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) {
      return entry->d_un.d_ptr;
    }
  }
  return 0;
}

std::span<const Elf64_Rela> relocations(const link_map& object, Elf64_Sxword table, Elf64_Sxword size) {
  return {reinterpret_cast<const Elf64_Rela*>(dynamic_entry(object, table)),
          dynamic_entry(object, size) / sizeof(Elf64_Rela)};
}

/// dlsym also searches a library's dependencies, whose functions are not its own.
void* own_symbol(void* handle, const char* symbol) {
  void* address = dlsym(handle, symbol);
  dl_find_object owner{};
  const bool own = _dl_find_object(address, &owner) == 0 && owner.dlfo_link_map == link_map_of(handle);
  return own ? address : nullptr;
}

void overwrite_import(std::uintptr_t slot, void* function) {
  const auto page_size = static_cast<std::uintptr_t>(getpagesize());
  if (mprotect(reinterpret_cast<void*>(slot / page_size * page_size), page_size, PROT_READ | PROT_WRITE) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot redirect a library's imports");
  }
  *reinterpret_cast<void**>(slot) = function;
}

void redirect_imports(const link_map& object, void* provider) {
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(dynamic_entry(object, DT_SYMTAB));
  const auto* names = reinterpret_cast<const char*>(dynamic_entry(object, DT_STRTAB));
  for (const auto table : {relocations(object, DT_JMPREL, DT_PLTRELSZ), relocations(object, DT_RELA, DT_RELASZ)}) {
    for (const Elf64_Rela& relocation : table) {
      const auto type = ELF64_R_TYPE(relocation.r_info);
      const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) || symbol.st_shndx != SHN_UNDEF) {
        continue;
      }
      if (void* function = own_symbol(provider, names + symbol.st_name)) {
        overwrite_import(object.l_addr + relocation.r_offset, function);
      }
    }
  }
}

} // namespace

SharedLibrary::SharedLibrary(const std::string& file) : handle_(dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) {
    throw Unavailable(dlerror());
  }
}

void* SharedLibrary::required_symbol(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) {
    throw Unavailable(path() + " has no function " + symbol);
  }
  return address;
}

std::string SharedLibrary::path() const { return std::filesystem::weakly_canonical(link_map_of(handle_)->l_name); }

void SharedLibrary::interpose() const {
  const link_map* self = link_map_of(handle_);
  // For those that ask dlsym, as ROCr 6 does of libdrm: a global library comes before their own dependencies.
  dlopen(self->l_name, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
  for (const link_map* object = link_map_of(dlopen(nullptr, RTLD_NOW)); object != nullptr; object = object->l_next) {
    if (object != self) {
      redirect_imports(*object, handle_);
    }
  }
}

} // namespace aqlsim

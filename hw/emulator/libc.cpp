// The calls through which ROCr reaches the kernel. They are the one boundary that all its versions share.
#undef _FORTIFY_SOURCE // it defines `open` inline

#include "driver.hpp"
#include "process/next_definition.hpp"
#include "topology.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>

using aqlsim::next_definition;
using namespace aqlsim::emulator;

namespace {

/// The folder of nodes is the only one that the runtime lists. Any real folder serves as its handle.
thread_local DIR* node_listing = nullptr;
thread_local unsigned nodes_listed = 0;

} // namespace

#pragma GCC visibility push(default)
extern "C" {

int open(const char* path, int flags, ...) {
  if (path == std::string_view{"/dev/kfd"}) {
    return Driver::of_this_process().memory.kfd.open();
  }
  if (path == render_device) {
    return Driver::of_this_process().memory.render.open();
  }
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = __OPEN_NEEDS_MODE(flags) ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  static auto* const next = next_definition<int(const char*, int, ...)>("open");
  return next(path, flags, mode);
}

int ioctl(int descriptor, unsigned long request, ...) noexcept {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  if (_IOC_TYPE(request) == AMDKFD_IOCTL_BASE && Driver::of_this_process().memory.kfd.is_open_as(descriptor)) {
    errno = Driver::of_this_process().ioctl(request, argument);
    return errno == 0 ? 0 : -1;
  }
  static auto* const next = next_definition<int(int, unsigned long, ...)>("ioctl");
  return next(descriptor, request, argument);
}

FILE* fopen(const char* path, const char* mode) {
  if (path == nullptr || !std::string_view{path}.starts_with(topology_root)) {
    static auto* const next = next_definition<FILE*(const char*, const char*)>("fopen");
    return next(path, mode);
  }
  if (const std::string* text = topology_file(path + topology_root.size())) {
    return fmemopen(const_cast<char*>(text->data()), text->size(), "r");
  }
  errno = ENOENT;
  return nullptr;
}

DIR* opendir(const char* path) {
  static auto* const next = next_definition<DIR*(const char*)>("opendir");
  if (!std::string_view{path}.starts_with(topology_root)) {
    return next(path);
  }
  nodes_listed = 0;
  return node_listing = next("/");
}

dirent* readdir(DIR* folder) {
  if (folder != node_listing) {
    static auto* const next = next_definition<dirent*(DIR*)>("readdir");
    return next(folder);
  }
  if (nodes_listed == node_count) {
    node_listing = nullptr;
    return nullptr;
  }
  thread_local dirent entry{};
  entry.d_name[0] = static_cast<char>('0' + nodes_listed++);
  return &entry;
}
}
#pragma GCC visibility pop

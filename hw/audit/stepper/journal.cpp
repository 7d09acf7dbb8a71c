#include "journal.hpp"

#include <link.h>
#include <unistd.h>

#include <cstring>

// The linker's names for the start of this library and the end of its code.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start;
extern "C" [[gnu::visibility("hidden")]] const char __etext;

namespace aqlsim::stepper {
namespace {

/// The loader's own lookups take a lock that the interrupted code may hold, so this reads its list directly.
const link_map& module_of(Address code) {
  const link_map* nearest = _r_debug.r_map;
  for (const link_map* module = nearest; module != nullptr; module = module->l_next) {
    if (module->l_addr <= code.value && (module->l_addr > nearest->l_addr || nearest->l_addr > code.value)) {
      nearest = module;
    }
  }
  return *nearest;
}

} // namespace

bool is_our_code(Address code) { return code >= address_of(&__ehdr_start) && code < address_of(&__etext); }

bool is_loader_code(Address code) { return module_of(code).l_addr == _r_debug.r_ldbase; }

void Journal::note(capture::Problem problem, Address code) {
  capture::LoggedProblem& logged = log_->problems.at(static_cast<std::size_t>(problem));
  if (!logged.seen.exchange(true)) {
    logged.code = name(code);
  }
}

capture::Code Journal::name(Address code) {
  if (code.value == 0) {
    return {};
  }
  const link_map& module = module_of(code);
  auto known = modules_.find(address_of(module.l_ld));
  if (known == modules_.end()) {
    auto* path = log_->modules.claim();
    if (path == nullptr) {
      note(capture::Problem::too_many_modules);
      return {};
    }
    if (*module.l_name != '\0') {
      std::strncpy(path->data(), module.l_name, path->size() - 1);
    } else if (readlink("/proc/self/exe", path->data(), path->size() - 1) < 0) {
      return {};
    }
    const capture::ModuleId id{static_cast<std::uint32_t>(path - log_->modules.entries.data())};
    known = modules_.emplace(address_of(module.l_ld), id).first;
  }
  return {known->second, code - Address{module.l_addr}};
}

std::pair<capture::LoggedPath*, bool> Journal::path(std::uint64_t hash) {
  if (const auto known = paths_.find(hash); known != paths_.end()) {
    return {known->second, false};
  }
  capture::LoggedPath* claimed = log_->paths.claim();
  if (claimed == nullptr) {
    note(capture::Problem::too_many_paths);
    return {nullptr, false};
  }
  return {paths_[hash] = claimed, true};
}

} // namespace aqlsim::stepper

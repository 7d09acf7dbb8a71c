// What ROCr calls in a library that HSA_TOOLS_LIB names.
#include "hooks.hpp"
#include "outbox.hpp"

#include <cinttypes>
#include <cstdio>
#include <string>

namespace aqlsim::recorder {
namespace {

/// A program has to ask for a kernel's object before it can launch it.
hsa_status_t describe_symbol(hsa_executable_symbol_t symbol, hsa_executable_symbol_info_t attribute, void* value) {
  const auto get = runtime.hsa_executable_symbol_get_info_fn;
  const hsa_status_t status = get(symbol, attribute, value);
  std::uint32_t length = 0;
  if (status == HSA_STATUS_SUCCESS && attribute == HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT &&
      get(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH, &length) == HSA_STATUS_SUCCESS) {
    std::string text(length, '\0');
    get(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME, text.data());
    std::string_view kernel = text.c_str();
    constexpr std::string_view descriptor_suffix = ".kd";
    kernel.remove_suffix(kernel.ends_with(descriptor_suffix) ? descriptor_suffix.size() : 0);
    Outbox{}.send(channel::Kind::kernel_loaded, {static_cast<const char*>(value), sizeof(Address)}, kernel);
  }
  return status;
}

hsa_status_t on_system_event(const hsa_amd_event_t* event, void*) {
  if (event->event_type == HSA_AMD_GPU_MEMORY_FAULT_EVENT) {
    std::array<char, 64> text{};
    std::snprintf(text.data(), text.size(), "GPU memory fault at address %#" PRIx64,
                  event->memory_fault.virtual_address);
    Outbox{}.send(channel::Kind::faulted, text.data());
  }
  return HSA_STATUS_ERROR; // not handled, so ROCr goes on as it would have
}

void note_ended(bool ended) {
  if (channel::Control* control = shared_control()) {
    control->ended = ended;
  }
}

[[gnu::destructor]] void note_exit() {
  check_queues();
  note_ended(true);
}

} // namespace

std::optional<ExtensionTable> ExtensionTable::of(const HsaApiTable& tables) {
  const auto known = [](const ApiTableVersion& version, std::uint32_t newest) {
    return version.major_id >= 1 && version.major_id <= newest;
  };
  if (!known(tables.version, 3) || !known(tables.core_->version, 2) || !known(tables.amd_ext_->version, 2) ||
      tables.core_->version.minor_id < sizeof(CoreApiTable)) {
    return std::nullopt;
  }
  // The minor version is the table's size. Only that shows the move, since 5.6 kept the major version.
  ApiTableVersion& version = tables.amd_ext_->version;
  const std::size_t entries = (version.minor_id - sizeof version) / sizeof(void*);
  constexpr std::size_t in_5_0 = 48;
  constexpr std::size_t in_5_5 = 51;
  constexpr std::size_t in_5_6 = 55;
  const bool early = version.major_id == 1 && (entries == in_5_0 || entries == in_5_5);
  const bool late = version.major_id == 1 ? entries == in_5_6 : version.minor_id > sizeof version && entries >= in_5_6;
  return early || late ? std::optional{ExtensionTable{&version + 1, late}} : std::nullopt;
}

#pragma GCC visibility push(default)

extern "C" bool OnLoad(HsaApiTable* tables, std::uint64_t, std::uint64_t, const char* const*) {
  if (!connect_to_collector()) {
    std::fputs("aqlsim recorder: this process cannot reach the collector, and is not recorded\n", stderr);
    return false;
  }
  const std::optional<ExtensionTable> extensions = ExtensionTable::of(*tables);
  if (!extensions) {
    Outbox{}.send(channel::Kind::gap,
                  "its ROCr has function tables of an unknown layout; those of ROCm 5 and 6 are known");
    return false;
  }
  note_ended(false);
  CoreApiTable& core = *tables->core_;
  runtime = core;
  hook_queues(core, *extensions);
  hook_signals(core, *extensions);
  core.hsa_executable_symbol_get_info_fn = describe_symbol;
  extensions->at<decltype(hsa_amd_register_system_event_handler)>(ExtensionTable::Entry::register_system_event_handler)(
      on_system_event, nullptr);
  return true;
}

extern "C" void OnUnload() {
  forget_queues();
  note_ended(true);
}

#pragma GCC visibility pop

} // namespace aqlsim::recorder

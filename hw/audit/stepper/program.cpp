// The audit of a whole program. ROCr loads this library as a tool, and its API then passes through here.
#undef _FORTIFY_SOURCE // it defines `read` inline

#include "process/next_definition.hpp"
#include "runtime.hpp"
#include "signals.hpp"
#include "tracer.hpp"

#include <fcntl.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_api_trace.h>
#include <unistd.h>

#include <cstdio>

namespace aqlsim::stepper {
namespace {

/// The runtime's own function for an entry of its table.
template <auto Entry> constinit void* original = nullptr;

template <auto Entry, class Table, class Function> void replace_entry(Table& table, Function* replacement) {
  original<Entry> = reinterpret_cast<void*>(std::exchange(table.*Entry, replacement));
}

template <auto Entry, class Result = hsa_status_t, class... Arguments> Result call_original(Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(original<Entry>)(arguments...);
}

template <auto Entry, class Result, class... Values>
Result move_write_index(const hsa_queue_t* queue, Values... values) {
  Tracer::announce_reservation(queue, address_of(__builtin_return_address(0)));
  return call_original<Entry, Result>(queue, values...);
}

template <auto Entry> void store_signal(hsa_signal_t signal, hsa_signal_value_t value) {
  if (signal.handle != 0 && pointer_to<amd_signal_t>(Address{signal.handle})->kind == AMD_SIGNAL_KIND_DOORBELL) {
    Tracer::announce_doorbell();
  }
  call_original<Entry, void>(signal, value);
}

template <class... Rest>
hsa_status_t create_queue(hsa_agent_t agent, std::uint32_t size, hsa_queue_type32_t type, Rest... rest) {
  const hsa_status_t status = call_original<&CoreApiTable::hsa_queue_create_fn>(agent, size, type, rest...);
  if (status != HSA_STATUS_SUCCESS) {
    return status;
  }
  const hsa_queue_t& queue = **std::get<hsa_queue_t**>(std::tuple{rest...});
  const bool on_device = placement_of(queue.base_address).on_device;
  hsa_amd_hdp_flush_t hdp{};
  call_original<&CoreApiTable::hsa_agent_get_info_fn>(agent, HSA_AMD_AGENT_INFO_HDP_FLUSH, static_cast<void*>(&hdp));
  const Exclusive exclusive;
  Process& program = *audited_program;
  if (!has_hardware_doorbell(queue)) {
    program.journal.note(capture::Problem::foreign_queue);
  } else if (program.locate(address_of(queue.base_address)).first == nullptr) {
    program.add_queue(queue, on_device ? MemoryType::write_combining : MemoryType::write_back);
  }
  if (hdp.HDP_MEM_FLUSH_CNTL != nullptr &&
      std::ranges::count(program.allocations.hdp_flush_registers, address_of(hdp.HDP_MEM_FLUSH_CNTL)) == 0) {
    program.allocations.hdp_flush_registers.push_back(address_of(hdp.HDP_MEM_FLUSH_CNTL));
  }
  return status;
}

hsa_status_t destroy_queue(hsa_queue_t* queue) {
  if (queue != nullptr) {
    const Exclusive exclusive;
    audited_program.load()->remove_queue(*queue);
  }
  return call_original<&CoreApiTable::hsa_queue_destroy_fn>(queue);
}

/// In ROCr a region and a memory pool are the same object.
template <auto Entry, class Pool, class... Rest> hsa_status_t allocate(Pool pool, std::size_t size, Rest... rest) {
  const hsa_status_t status = call_original<Entry>(pool, size, rest...);
  if (status == HSA_STATUS_SUCCESS) {
    const void* start = *std::get<void**>(std::tuple{rest...});
    std::uint32_t flags = 0;
    call_original<&CoreApiTable::hsa_region_get_info_fn>(hsa_region_t{pool.handle}, HSA_REGION_INFO_GLOBAL_FLAGS,
                                                         static_cast<void*>(&flags));
    const auto [on_device, mapped_for_host] = placement_of(start);
    const Exclusive exclusive;
    Allocations& allocations = audited_program.load()->allocations;
    allocations.add(address_of(start), Bytes{size}, on_device);
    // Runtimes keep kernargs in device memory too, where nothing marks them.
    if ((flags & HSA_REGION_GLOBAL_FLAG_KERNARG) != 0 || (on_device && mapped_for_host)) {
      allocations.watch(address_of(start));
    }
  }
  return status;
}

template <auto Entry> hsa_status_t release(void* start) {
  {
    const Exclusive exclusive;
    audited_program.load()->allocations.remove(address_of(start));
  }
  return call_original<Entry>(start);
}

hsa_status_t describe_symbol(hsa_executable_symbol_t symbol, hsa_executable_symbol_info_t attribute, void* value) {
  constexpr auto entry = &CoreApiTable::hsa_executable_symbol_get_info_fn;
  const hsa_status_t status = call_original<entry>(symbol, attribute, value);
  std::uint32_t size = 0;
  if (status == HSA_STATUS_SUCCESS && attribute == HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT) {
    call_original<entry>(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE, static_cast<void*>(&size));
    const Exclusive exclusive;
    audited_program.load()->kernarg_sizes[Address{*static_cast<const std::uint64_t*>(value)}] = Bytes{size};
  }
  return status;
}

template <auto... Entries> void hook_write_index(CoreApiTable& core) {
  const auto hook = [&core]<auto Entry, class Result, class... Values>(Result (*)(const hsa_queue_t*, Values...)) {
    replace_entry<Entry>(core, move_write_index<Entry, Result, Values...>);
  };
  (hook.template operator()<Entries>(core.*Entries), ...);
}

/// These entries have kept their places in every version of the tables.
void hook_runtime(CoreApiTable& core, AmdExtTable& amd) {
  using Core = CoreApiTable;
  hook_write_index<&Core::hsa_queue_add_write_index_relaxed_fn, &Core::hsa_queue_add_write_index_scacquire_fn,
                   &Core::hsa_queue_add_write_index_screlease_fn, &Core::hsa_queue_add_write_index_scacq_screl_fn,
                   &Core::hsa_queue_cas_write_index_relaxed_fn, &Core::hsa_queue_cas_write_index_scacquire_fn,
                   &Core::hsa_queue_cas_write_index_screlease_fn, &Core::hsa_queue_cas_write_index_scacq_screl_fn,
                   &Core::hsa_queue_store_write_index_relaxed_fn, &Core::hsa_queue_store_write_index_screlease_fn>(
      core);
  replace_entry<&Core::hsa_signal_store_relaxed_fn>(core, store_signal<&Core::hsa_signal_store_relaxed_fn>);
  replace_entry<&Core::hsa_signal_store_screlease_fn>(core, store_signal<&Core::hsa_signal_store_screlease_fn>);
  using OnError = void (*)(hsa_status_t, hsa_queue_t*, void*);
  replace_entry<&Core::hsa_queue_create_fn>(core,
                                            create_queue<OnError, void*, std::uint32_t, std::uint32_t, hsa_queue_t**>);
  replace_entry<&Core::hsa_executable_symbol_get_info_fn>(core, describe_symbol);
  replace_entry<&Core::hsa_queue_destroy_fn>(core, destroy_queue);
  replace_entry<&Core::hsa_memory_allocate_fn>(core, allocate<&Core::hsa_memory_allocate_fn, hsa_region_t, void**>);
  replace_entry<&Core::hsa_memory_free_fn>(core, release<&Core::hsa_memory_free_fn>);
  constexpr auto pool_allocate = &AmdExtTable::hsa_amd_memory_pool_allocate_fn;
  constexpr auto pool_free = &AmdExtTable::hsa_amd_memory_pool_free_fn;
  replace_entry<pool_allocate>(amd, allocate<pool_allocate, hsa_amd_memory_pool_t, std::uint32_t, void**>);
  replace_entry<pool_free>(amd, release<pool_free>);
  replace_entry<&Core::hsa_agent_get_info_fn>(core, core.hsa_agent_get_info_fn);
  replace_entry<&Core::hsa_region_get_info_fn>(core, core.hsa_region_get_info_fn);
}

capture::Log* open_log() {
  const char* path = std::getenv(capture::log_variable);
  const int file = path != nullptr ? open(path, O_RDWR | O_CLOEXEC) : -1;
  if (file < 0) {
    return nullptr;
  }
  void* mapped = mmap(nullptr, sizeof(capture::Log), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  return mapped != MAP_FAILED ? static_cast<capture::Log*>(mapped) : nullptr;
}

bool start_audit() {
  capture::Log* log = open_log();
  if (log == nullptr) {
    return false;
  }
  {
    const Exclusive exclusive;
    take_signals();
  }
  const bool works = stepping_works();
  const Exclusive exclusive;
  if (works) {
    audited_program = new Process{*log};
  } else {
    give_signals_back();
    Journal{*log}.note(capture::Problem::unreliable_stepping);
  }
  return works;
}

/// The kernel cannot write to a protected page, and gives an error in place of a fault.
void unwatch(const void* buffer) {
  if (Process* program = audited_program; program != nullptr && program->allocations.may_watch(address_of(buffer))) {
    const Exclusive exclusive;
    program->allocations.unwatch(address_of(buffer));
  }
}

} // namespace
} // namespace aqlsim::stepper

using namespace aqlsim;
using namespace aqlsim::stepper;

#pragma GCC visibility push(default)
extern "C" {

bool OnLoad(HsaApiTable* table, std::uint64_t, std::uint64_t, const char* const*) {
  if (audited_program == nullptr && !start_audit()) {
    return false;
  }
  find_runtime(reinterpret_cast<const void*>(table->core_->hsa_init_fn));
  hook_runtime(*table->core_, *table->amd_ext_);
  return true;
}

/// The runtime is shutting down, and frees whatever the program has not.
void OnUnload() {
  if (Process* program = audited_program) {
    const Exclusive exclusive;
    while (!program->queues.empty()) {
      program->remove_queue(*program->queues.back()->handle());
    }
    program->allocations.clear();
  }
}

ssize_t read(int file, void* buffer, std::size_t size) {
  static auto* const next = next_definition<ssize_t(int, void*, std::size_t)>("read");
  unwatch(buffer);
  return next(file, buffer, size);
}

ssize_t pread(int file, void* buffer, std::size_t size, off_t offset) {
  static auto* const next = next_definition<ssize_t(int, void*, std::size_t, off_t)>("pread");
  unwatch(buffer);
  return next(file, buffer, size, offset);
}

std::size_t fread(void* buffer, std::size_t size, std::size_t count, FILE* file) {
  static auto* const next = next_definition<std::size_t(void*, std::size_t, std::size_t, FILE*)>("fread");
  unwatch(buffer);
  return next(buffer, size, count, file);
}
}
#pragma GCC visibility pop

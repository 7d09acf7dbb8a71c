// Signals and copies. A change is recorded before it is made, so that it comes before what it lets happen.
#include "hooks.hpp"
#include "outbox.hpp"

#include <aqlsim/core/native_port.hpp>

#include <hsa/amd_hsa_signal.h>

#include <functional>
#include <unordered_set>

namespace aqlsim::recorder {
namespace {

using Value = hsa_signal_value_t;
using trace::SignalChange;

/// Signals that other processes, kernels or plain stores may change. Leaving them out makes them external to the
/// trace, where they would otherwise look as if nobody could ever set them. Guarded by the Outbox.
std::unordered_set<std::uint64_t>& external_signals() {
  static auto& signals = *new std::unordered_set<std::uint64_t>;
  return signals;
}

void note_change(hsa_signal_t signal, SignalChange change, Value value) {
  const Outbox outbox;
  const bool external = change == SignalChange::destroyed ? external_signals().erase(signal.handle) != 0
                                                          : external_signals().contains(signal.handle);
  if (!external) {
    outbox.send(channel::Kind::signal_changed, bytes_of(trace::SignalChanged{signal_of(signal), change, value}));
  }
}

void make_external(hsa_signal_t signal) {
  const Outbox outbox;
  external_signals().insert(signal.handle);
}

bool is_doorbell(hsa_signal_t signal) { return pointer_to<amd_signal_t>(Address{signal.handle})->kind < 0; }

template <auto Entry> void store_signal(hsa_signal_t signal, Value value) {
  if (ring_recorded_queue(signal, value)) {
    return;
  }
  if (is_doorbell(signal)) {
    Outbox{}.send(channel::Kind::gap, "a queue was not made by hsa_queue_create, which hides its packets");
  } else {
    note_change(signal, SignalChange::stored, value);
  }
  (runtime.*Entry)(signal, value);
}

template <auto Entry> Value load_signal(hsa_signal_t signal) {
  const Value value = (runtime.*Entry)(signal);
  note_load({signal_of(signal), value});
  return value;
}

trace::HostWaited wait_on(hsa_signal_t signal, hsa_signal_condition_t condition, Value operand) {
  return {signal_of(signal), {static_cast<Comparison>(condition & 3), operand}};
}

template <auto Entry>
Value wait_for_signal(hsa_signal_t signal, hsa_signal_condition_t condition, Value operand, std::uint64_t timeout,
                      hsa_wait_state_t hint) {
  note_wait_began(wait_on(signal, condition, operand));
  const Value value = (runtime.*Entry)(signal, condition, operand, timeout, hint);
  note_wait_returned({signal_of(signal), value});
  return value;
}

decltype(hsa_amd_signal_wait_any)* wait_for_any;

std::uint32_t record_wait_for_any(std::uint32_t count, hsa_signal_t* signals, hsa_signal_condition_t* conditions,
                                  Value* operands, std::uint64_t timeout, hsa_wait_state_t hint, Value* satisfying) {
  // Each signal's wait is ended by the next, and so stays open until a value or a completion settles it.
  for (std::uint32_t each = 0; each < count && !waits_for_any(); ++each) {
    note_wait_began(wait_on(signals[each], conditions[each], operands[each]));
  }
  if (count > 1) {
    note_wait_began({});
  }
  Value value = 0;
  const std::uint32_t index = wait_for_any(count, signals, conditions, operands, timeout, hint, &value);
  if (index < count) {
    note_wait_returned({signal_of(signals[index]), value});
    if (satisfying != nullptr) {
      *satisfying = value;
    }
  }
  return index;
}

template <auto Entry>
hsa_status_t wait_for_group(hsa_signal_group_t group, const hsa_signal_condition_t* conditions, const Value* operands,
                            hsa_wait_state_t hint, hsa_signal_t* signal, Value* value) {
  note_wait_began({});
  const hsa_status_t status = (runtime.*Entry)(group, conditions, operands, hint, signal, value);
  note_wait_returned(status == HSA_STATUS_SUCCESS ? trace::SignalSeen{signal_of(*signal), *value}
                                                  : trace::SignalSeen{});
  return status;
}

decltype(hsa_amd_signal_async_handler)* set_handler;

struct Handler {
  hsa_signal_t signal;
  hsa_amd_signal_handler function;
  void* argument;

  void note(bool registered) const {
    Outbox{}.send(channel::Kind::handler_changed, bytes_of(trace::HandlerChanged{signal_of(signal), registered}));
  }
};

void end_handler(const Handler* handler) {
  handler->note(false);
  delete handler;
}

bool run_handler(Value value, void* data) {
  const auto* handler = static_cast<const Handler*>(data);
  const bool again = handler->function(value, handler->argument);
  if (!again) {
    end_handler(handler);
  }
  return again;
}

hsa_status_t set_recorded_handler(hsa_signal_t signal, hsa_signal_condition_t condition, Value operand,
                                  hsa_amd_signal_handler function, void* argument) {
  auto* handler = new Handler{signal, function, argument};
  handler->note(true);
  const hsa_status_t status =
      set_handler(signal, condition, operand, function != nullptr ? run_handler : nullptr, handler);
  if (status != HSA_STATUS_SUCCESS) {
    end_handler(handler);
  }
  return status;
}

/// Replaces the entries of one read-modify-write operation, in each of its memory orders.
template <auto Note, auto... Entries> void note_before(CoreApiTable& core) {
  const auto replace = [&core]<auto Entry>() {
    core.*Entry = [](hsa_signal_t signal, auto... operands) {
      Note(signal, operands...);
      return (runtime.*Entry)(signal, operands...);
    };
  };
  (replace.template operator()<Entries>(), ...);
}

Value value_now(hsa_signal_t signal) { return NativePort::load<Value>(signal_of(signal).value()); }

void note_add(hsa_signal_t signal, Value amount) { note_change(signal, SignalChange::added, amount); }
void note_subtract(hsa_signal_t signal, Value amount) { note_change(signal, SignalChange::added, -amount); }
void note_exchange(hsa_signal_t signal, Value value) { note_change(signal, SignalChange::stored, value); }
template <class Operation> void note_bitwise(hsa_signal_t signal, Value operand) {
  note_exchange(signal, Operation{}(value_now(signal), operand));
}
void note_compare_exchange(hsa_signal_t signal, Value expected, Value value) {
  if (value_now(signal) == expected) {
    note_exchange(signal, value);
  }
}

hsa_status_t create_signal(Value initial, std::uint32_t count, const hsa_agent_t* consumers, hsa_signal_t* signal) {
  const hsa_status_t status = runtime.hsa_signal_create_fn(initial, count, consumers, signal);
  if (status == HSA_STATUS_SUCCESS) {
    note_change(*signal, SignalChange::created, initial);
  }
  return status;
}

hsa_status_t destroy_signal(hsa_signal_t signal) {
  note_change(signal, SignalChange::destroyed, 0);
  return runtime.hsa_signal_destroy_fn(signal);
}

/// Makes `entry` call `Note` with its arguments after each success. A call that failed has done nothing.
template <auto Note, class... Arguments> void note_after(hsa_status_t (*&entry)(Arguments...)) {
  static hsa_status_t (*original)(Arguments...);
  original = std::exchange(entry, [](Arguments... arguments) {
    const hsa_status_t status = original(arguments...);
    if (status == HSA_STATUS_SUCCESS) {
      Note(arguments...);
    }
    return status;
  });
}

void note_created(Value initial, std::uint32_t, const hsa_agent_t*, std::uint64_t attributes, hsa_signal_t* signal) {
  if ((attributes & HSA_AMD_SIGNAL_IPC) != 0) {
    make_external(*signal);
  }
  note_change(*signal, SignalChange::created, initial);
}

void note_value_pointer(hsa_signal_t signal, volatile Value**) {
  note_change(signal, SignalChange::destroyed, 0);
  make_external(signal);
}

/// Every function that copies has a count of signals, the signals and a completion signal, from argument `First` on.
/// It is recorded first, or another thread could be seen to see it complete before it was submitted.
template <std::size_t First, class... Arguments> void note_copies(hsa_status_t (*&entry)(Arguments...)) {
  static hsa_status_t (*original)(Arguments...);
  original = std::exchange(entry, [](Arguments... arguments) {
    const std::tuple all{arguments...};
    const auto* dependencies = reinterpret_cast<const char*>(std::get<First + 1>(all));
    Outbox{}.send(channel::Kind::copy_submitted, bytes_of(signal_of(std::get<First + 2>(all))),
                  {dependencies, dependencies != nullptr ? std::get<First>(all) * sizeof(hsa_signal_t) : 0});
    const hsa_status_t status = original(arguments...);
    if (status != HSA_STATUS_SUCCESS) {
      Outbox{}.send(channel::Kind::gap, "ROCr refused a copy that had been recorded");
    }
    return status;
  });
}

void hook_extensions(const ExtensionTable& table) {
  using enum ExtensionTable::Entry;
  wait_for_any = std::exchange(table.at<decltype(hsa_amd_signal_wait_any)>(signal_wait_any), record_wait_for_any);
  set_handler =
      std::exchange(table.at<decltype(hsa_amd_signal_async_handler)>(signal_async_handler), set_recorded_handler);
  note_after<note_created>(table.at<decltype(hsa_amd_signal_create)>(signal_create));
  note_after<note_value_pointer>(table.at<decltype(hsa_amd_signal_value_pointer)>(signal_value_pointer));
  note_copies<5>(table.at<decltype(hsa_amd_memory_async_copy)>(async_copy));
  note_copies<7>(table.at<decltype(hsa_amd_memory_async_copy_rect)>(async_copy_rect));
  note_copies<3>(table.at<decltype(hsa_amd_svm_prefetch_async)>(svm_prefetch_async));
  using CopyOnEngine = hsa_status_t(void*, hsa_agent_t, const void*, hsa_agent_t, std::size_t, std::uint32_t,
                                    const hsa_signal_t*, hsa_signal_t, std::uint32_t, bool);
  if (CopyOnEngine** entry = table.async_copy_on_engine<CopyOnEngine>()) {
    note_copies<5>(*entry);
  }
}

} // namespace

#define AQLSIM_EACH_ORDER(operation)                                                                                   \
  &CoreApiTable::hsa_signal_##operation##_relaxed_fn, &CoreApiTable::hsa_signal_##operation##_scacquire_fn,            \
      &CoreApiTable::hsa_signal_##operation##_screlease_fn, &CoreApiTable::hsa_signal_##operation##_scacq_screl_fn

void hook_signals(CoreApiTable& core, const ExtensionTable& extensions) {
  using T = CoreApiTable;
  core.hsa_signal_create_fn = create_signal;
  core.hsa_signal_destroy_fn = destroy_signal;
  core.hsa_signal_store_relaxed_fn = store_signal<&T::hsa_signal_store_relaxed_fn>;
  core.hsa_signal_store_screlease_fn = store_signal<&T::hsa_signal_store_screlease_fn>;
  core.hsa_signal_silent_store_relaxed_fn = store_signal<&T::hsa_signal_silent_store_relaxed_fn>;
  core.hsa_signal_silent_store_screlease_fn = store_signal<&T::hsa_signal_silent_store_screlease_fn>;
  core.hsa_signal_load_relaxed_fn = load_signal<&T::hsa_signal_load_relaxed_fn>;
  core.hsa_signal_load_scacquire_fn = load_signal<&T::hsa_signal_load_scacquire_fn>;
  core.hsa_signal_wait_relaxed_fn = wait_for_signal<&T::hsa_signal_wait_relaxed_fn>;
  core.hsa_signal_wait_scacquire_fn = wait_for_signal<&T::hsa_signal_wait_scacquire_fn>;
  core.hsa_signal_group_wait_any_relaxed_fn = wait_for_group<&T::hsa_signal_group_wait_any_relaxed_fn>;
  core.hsa_signal_group_wait_any_scacquire_fn = wait_for_group<&T::hsa_signal_group_wait_any_scacquire_fn>;
  note_before<note_add, AQLSIM_EACH_ORDER(add)>(core);
  note_before<note_subtract, AQLSIM_EACH_ORDER(subtract)>(core);
  note_before<note_exchange, AQLSIM_EACH_ORDER(exchange)>(core);
  note_before<note_compare_exchange, AQLSIM_EACH_ORDER(cas)>(core);
  note_before<note_bitwise<std::bit_and<>>, AQLSIM_EACH_ORDER(and)>(core);
  note_before<note_bitwise<std::bit_or<>>, AQLSIM_EACH_ORDER(or)>(core);
  note_before<note_bitwise<std::bit_xor<>>, AQLSIM_EACH_ORDER(xor)>(core);
  hook_extensions(extensions);
}

} // namespace aqlsim::recorder

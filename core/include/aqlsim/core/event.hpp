// The one vocabulary of writers, kernels, litmus tests, traces and captured machine code.
#pragma once

#include <aqlsim/core/condition.hpp>
#include <aqlsim/core/site.hpp>
#include <aqlsim/core/types.hpp>

#include <vector>

namespace aqlsim {

enum class EventKind : std::uint8_t {
  load,
  /// Loads until `condition` holds, and yields no value.
  wait,
  store,
  store_nt,
  /// One piece of a MOVDIR64B or MOVDIRI; the pieces of one instruction land together.
  store_direct,
  fetch_add,
  exchange,
  /// Stores `value` if memory holds `condition.operand`.
  compare_exchange,
  sfence,
  mfence,
  lfence,
  /// Adds `value` to the thread's part of the run's outcome.
  observe,
  /// Dispatches that point at `address` have `value` bytes of kernargs.
  size_kernargs,
  /// Reads a clock. It yields 0 if no time has passed since the thread last looked, and 1 if every timeout has.
  clock,
  /// A user's assertion failed; `text` says which.
  fail,
  // Wavefronts only.
  acquire,
  release,
  wait_for_memory,
  workgroup_barrier,
};
constexpr auto names_of(EventKind) {
  return name_list("load", "wait", "store", "store-nt", "store-direct", "fetch-add", "exchange", "compare-exchange",
                   "sfence", "mfence", "lfence", "observe", "size-kernargs", "clock", "fail", "acquire", "release",
                   "wait-for-memory", "workgroup-barrier");
}

/// Who a wavefront's fence or atomic synchronises with. A plain access has single-thread scope.
enum class Scope : std::uint8_t { single_thread, wavefront, workgroup, agent, system };
constexpr auto names_of(Scope) { return name_list("single-thread", "wavefront", "workgroup", "agent", "system"); }

/// An access never crosses an aligned 8 bytes: a wider instruction is several events.
struct Event {
  EventKind kind = EventKind::load;
  /// 1 to 8 bytes.
  std::uint8_t width = 0;
  /// Part of the same instruction as the event before it.
  bool same_instruction = false;
  Scope scope = Scope::single_thread;
  /// A wavefront's access through a flat, not a global, address: slower, and otherwise the same.
  bool flat = false;
  Address address;
  std::uint64_t value = 0;
  Condition condition;
  const char* text = "";
  Site site;

  friend constexpr bool operator==(const Event& left, const Event& right) {
    return left.kind == right.kind && left.address == right.address && left.value == right.value &&
           left.width == right.width && left.same_instruction == right.same_instruction && left.scope == right.scope &&
           left.flat == right.flat && left.condition == right.condition && left.site == right.site &&
           (left.text == right.text || std::string_view{left.text} == right.text);
  }
};

constexpr bool is_store(EventKind kind) { return kind >= EventKind::store && kind <= EventKind::store_direct; }
constexpr bool is_locked(EventKind kind) { return kind >= EventKind::fetch_add && kind <= EventKind::compare_exchange; }
constexpr bool is_access(EventKind kind) { return kind <= EventKind::compare_exchange; }
constexpr bool yields_value(EventKind kind) {
  return kind == EventKind::load || is_locked(kind) || kind == EventKind::clock;
}
constexpr bool is_fence(EventKind kind) {
  return (kind >= EventKind::sfence && kind <= EventKind::lfence) ||
         (kind >= EventKind::acquire && kind <= EventKind::wait_for_memory);
}

constexpr std::uint64_t width_mask(std::uint8_t width) { return ~std::uint64_t{0} >> (64U - 8U * width); }

/// What a locked operation leaves in memory that held `old`.
constexpr std::uint64_t locked_result(const Event& event, std::uint64_t old) {
  if (event.kind == EventKind::fetch_add) {
    return (old + event.value) & width_mask(event.width);
  }
  const bool stores = event.kind == EventKind::exchange || old == static_cast<std::uint64_t>(event.condition.operand);
  return stores ? event.value : old;
}

/// An event with the value that it yielded, if it yields one.
struct Performed {
  Event event;
  std::uint64_t result = 0;
};

/// What one thread did in one run.
struct Script {
  std::string thread;
  std::vector<Performed> events;
};

} // namespace aqlsim

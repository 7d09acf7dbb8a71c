// The C library and the kernel as a simulated thread meets them. Most of the library runs as it is. What would reach
// outside the thread, such as its heap, its clocks and its sleeps, is modelled here.
#pragma once

#include <aqlsim/exec/x86/executor.hpp>

#include <set>

namespace aqlsim::x86 {

enum class Halt : std::uint8_t {
  /// Also after a `fail` event.
  finished,
  /// The last event yields a value. Give it to `answer`, and run on.
  needs_value,
  /// It reads a clock. Call `answer_time`, and run on.
  needs_time,
  /// It has paused, yielded or slept, which orders nothing.
  idles,
  /// The executor's `reason` says how, or what.
  crashed,
  unsupported,
  out_of_instructions,
};

/// Where the model is simpler than the real thing, in a way that a verdict must state.
enum class Simplification : std::uint8_t { wakes_are_not_needed, notifications_wake_all, clock_stopped };

class Runtime {
public:
  /// Throws Unavailable.
  Runtime();

  /// As a thread of its own, which also runs the destructors of its thread-local variables.
  void start(ThreadArea area, void (*function)(const void*), const void* argument);
  Halt run(InstructionCount most);
  void answer(std::uint64_t value);
  /// Either no time has passed since the thread last looked, or every timeout has.
  void answer_time(bool jumps);

  /// Where the C library keeps the id of the thread in that area; empty if it does not say.
  static std::optional<Address> thread_id_address(ThreadArea area);

  Executor executor;
  /// After this many jumps, a thread's clock stands still.
  std::uint8_t most_clock_jumps = 4;
  /// Set when a thread asks which one it is.
  bool asked_identity = false;
  std::set<Simplification> simplifications;
  /// Owns the text of events that was in a thread's own memory.
  TextPool texts;

private:
  std::optional<Halt> call_out();
  std::optional<Halt> system_call();
  std::optional<Halt> read_clock();
  std::optional<Halt> take_event();
  std::optional<Halt> call_outside();
  std::uint64_t clock_jumps();
  Halt halt(Halt why, std::string reason);
  ThreadArea area();
};

// For code that runs as a simulated thread.

/// Adds to the executor's events, and returns the value that the event yields.
std::uint64_t perform(const Event& event);

/// Calls `function` in the real process, on a copy of `size` bytes that point to nothing of the thread's own. Whatever
/// the thread does with the result, the same bytes must always give the same one. A real thread just makes the call.
std::uint64_t outside(std::uint64_t (*function)(const void*), const void* argument, std::size_t size);

template <class Call> std::uint64_t outside(const Call& call) {
  static_assert(std::is_trivially_copyable_v<Call> && alignof(Call) <= alignof(std::max_align_t));
  return outside([](const void* copy) -> std::uint64_t { return (*static_cast<const Call*>(copy))(); }, &call,
                 sizeof call);
}

} // namespace aqlsim::x86

// The C library and the kernel as a simulated thread meets them. Most of the library runs as it is. What would reach
// outside the thread, such as its heap, its clocks and its sleeps, is modelled here.
#pragma once

#include <aqlsim/core/event_port.hpp>
#include <aqlsim/exec/x86/executor.hpp>

#include <map>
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
enum class Simplification : std::uint8_t {
  no_spurious_wakes,
  clock_jumps,
  clock_stopped,
  own_block_freed,
  other_block_freed
};

/// The limit of `Runtime::most_clock_jumps`, within which the time fits in 63 bits of nanoseconds.
inline constexpr std::uint8_t highest_clock_jumps = 64;

class Runtime {
public:
  /// Throws Unavailable.
  Runtime();

  /// As a thread of its own, which also runs the destructors of its thread-local variables. `function` gets a copy
  /// of `argument`.
  void start(ThreadArea area, void (*function)(const void*), std::span<const std::byte> argument);
  Halt run(InstructionCount most);
  void answer(std::uint64_t value);
  /// Either no time has passed since the thread last looked, or every timeout has.
  void answer_time(bool jumps);

  /// The code of a thread that waits until its parent starts it at a place in `children`, which is its argument.
  static void run_child(const void* place);
  /// The user's own line, if the program has debug information.
  [[nodiscard]] Site site_of(CodePlace place) const;
  /// Where the C library keeps the id of the thread in that area; empty if it does not say.
  static std::optional<Address> thread_id_address(ThreadArea area);

  Executor executor;
  /// After this many jumps, a thread's clock stands still.
  std::uint8_t most_clock_jumps = 4;
  /// Set when a thread asks which one it is.
  bool asked_identity = false;
  /// The places from which threads have started others, in order of discovery.
  std::vector<Address> children;
  std::set<Simplification> simplifications;
  /// Owns the text of events that was in a thread's own memory.
  TextPool texts;

private:
  std::optional<Halt> call_out();
  std::optional<Halt> system_call();
  std::optional<Halt> read_clock();
  std::optional<Halt> take_event();
  std::optional<Halt> call_outside();
  std::optional<Halt> divert();
  void resume();
  void call_futex();
  void end_system_call();
  std::uint64_t clock_jumps();
  Halt halt(Halt why, std::string reason);
  ThreadArea area();

  mutable std::map<CodePlace, Site> sites_;
};

// For code that runs as a simulated thread.

/// Adds to the executor's events, and returns the value that the event yields.
std::uint64_t perform(const Event& event);

/// While this lives, the events of the thread's machine code go to `sink`. A real thread has none.
class Diversion {
public:
  explicit Diversion(EventSink& sink);
  Diversion(const Diversion&) = delete;
  Diversion& operator=(const Diversion&) = delete;
  ~Diversion();

private:
  std::uint64_t outer_;
};

/// Calls `function` in the real process, on a copy of `size` bytes that point to nothing of the thread's own. Whatever
/// the thread does with the result, the same bytes must always give the same one. A real thread just makes the call.
std::uint64_t outside(std::uint64_t (*function)(const void*), const void* argument, std::size_t size);

template <class Call> std::uint64_t outside(const Call& call) {
  static_assert(std::is_trivially_copyable_v<Call> && alignof(Call) <= alignof(std::max_align_t));
  return outside([](const void* copy) -> std::uint64_t { return (*static_cast<const Call*>(copy))(); }, &call,
                 sizeof call);
}

} // namespace aqlsim::x86

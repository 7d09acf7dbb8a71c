// Runs this process's machine code as a simulated thread. The CPU executes a copy of each instruction on the thread's
// registers, and the executor supplies only its memory operands and its jumps.
#pragma once

#include <aqlsim/core/event.hpp>
#include <aqlsim/exec/x86/memory.hpp>

#include <span>
#include <utility>

namespace aqlsim::x86 {

struct Instruction;

using InstructionCount = Strong<struct InstructionCountTag, std::uint64_t>;

enum class Stop : std::uint8_t {
  /// The function that the thread started with has returned.
  returned,
  /// The last event yields a value. Give it to `answer`, and run on.
  needs_value,
  /// At an address given to `call_out_at`. Do its work, and `finish_call`.
  call_out,
  /// There are events in `diverted`. If the last one yields a value, give that to `answer`.
  diverts,
  /// Just past SYSCALL, RDTSC or PAUSE. Set the results, and run on.
  system_call,
  time_stamp,
  pause,
  /// The real thread would have died here. `reason` says how.
  crashed,
  /// `reason` names an instruction that cannot be followed.
  unsupported,
  out_of_instructions,
};

/// A call that has not returned, with those around it. Zero means none.
using CallId = Strong<struct CallIdTag, std::uint32_t>;

/// An instruction, and how the thread came to it.
struct CodePlace {
  Address instruction;
  CallId call;

  friend auto operator<=>(const CodePlace&, const CodePlace&) = default;
};

/// A fence, or an access to watched memory.
struct Emitted {
  Event event;
  /// Zero if the event has a site of its own.
  CodePlace place;
};

class Executor {
public:
  Executor();
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  // Set these before any code runs.
  void call_out_at(Address function);
  void redirect(Address function, Address stand_in);

  /// Becomes a new thread, with fresh thread-local storage, that is about to call `function`.
  void start(ThreadArea area, Address function, std::span<const std::uint64_t> arguments);
  /// Appends to `events` and `trace`. Throws Unavailable.
  Stop run(InstructionCount most);
  void answer(std::uint64_t value);

  // The trace shows that what these read decides something, and that what they write depends on nothing.
  std::uint64_t read(Register name) { return read(cells::of(name)); }
  std::uint64_t read(Cell first);
  void write(Register name, std::uint64_t value) { write(cells::of(name), value); }
  void write(Cell first, std::uint64_t value, std::uint32_t size = 8);
  /// False if the memory is unmapped or watched.
  [[nodiscard]] bool read(Address from, std::span<std::byte> bytes);
  [[nodiscard]] bool write(Address to, std::span<const std::byte> bytes);
  /// Up to its terminator, a few hundred characters or unreadable memory.
  std::string read_text(Address from);
  /// Of a function that has just been called, from 0 to 5.
  std::uint64_t argument(std::size_t index);
  void finish_call(std::uint64_t result);

  Address next_instruction() { return memory.get<Address>(cells::instruction_pointer); }
  Address stack_pointer() { return memory.get<Address>(cells::of(Register::rsp)); }
  CodePlace place() { return {next_instruction(), memory.get<CallId>(cells::current_call)}; }
  /// The instruction, and then each call around it, from the inside out.
  [[nodiscard]] std::vector<Address> call_chain(CodePlace place) const;

  Memory memory;
  std::vector<Emitted> events;
  std::vector<Emitted> diverted;
  Trace trace;
  /// Conditional jumps that are to go the other way, by their numbers in a detailed trace.
  std::vector<std::uint32_t> inverted_jumps;
  std::string reason;
  InstructionCount executed;

private:
  friend class Step;

  /// An instruction at its address.
  struct Code {
    Address address;
    /// Null at a call-out.
    const Instruction* instruction = nullptr;
    /// The dynamic loader's. What it does to bind a symbol happens once in a process, so no thread can count on it.
    bool in_loader = false;
    /// A locked addition that a compiler has put in to count coverage. The program as shipped has no fence there.
    bool counts_coverage = false;
    /// Where it went last time: straight on, and by a jump.
    std::array<std::pair<Address, Code*>, 2> successors{};
  };

  struct Call {
    CallId outer;
    Address instruction;
    /// Where its return address is.
    Address stack;
    /// The calls that have been made inside it, as a list.
    CallId first_inner;
    CallId next_sibling;
  };

  /// Just before its return address is pushed.
  void enter_call(Address instruction);
  /// Those whose return addresses are no longer on the stack, by a return or by an exception.
  void leave_calls();
  /// Null, with a reason, if there is no code.
  Code* code_at(Address address);
  void note(Flow::Kind kind, Cell first, std::uint32_t size, Cell source = {}) {
    trace.flows.push_back({kind, static_cast<std::uint16_t>(size), first, source});
  }

  std::vector<Call> calls_{1};
  std::unordered_map<std::uint64_t, Code> code_;
  std::unordered_map<std::uint64_t, Address> stand_ins_;
  /// Its file.
  std::string loader_;
};

} // namespace aqlsim::x86

// Interrupts a thread, much as the kernel delivers a signal: to hand the events of its machine code to a sink in the
// thread itself, or to run a system call's stand-in.
#include "x86/stand_ins.hpp"

#include <aqlsim/exec/debug_file.hpp>

namespace aqlsim::x86 {
namespace {

constexpr std::uint32_t register_lines = cells::first_memory_line.value - cells::first_lasting_line.value;

/// A diversion's lies above a stack of its own, which has never held anything shared, and the events follow it.
struct alignas(line_size) Interruption {
  std::array<Content, register_lines> registers;
};

[[noreturn]] void deliver(EventSink* sink, const Interruption* saved, std::size_t count) {
  const std::span events{reinterpret_cast<const Event*>(saved + 1), count};
  std::uint64_t result = 0;
  for (const Event& event : events) {
    result = sink->perform(event);
  }
  ask(Request::resume, saved, std::uint64_t{yields_value(events.back().kind)}, result);
  __builtin_unreachable();
}

[[noreturn]] void run_futex(std::uint32_t* word, int operation, std::uint32_t value, const timespec* timeout,
                            const Interruption* saved, std::uint32_t bits) {
  ask(Request::end_system_call, saved, futex(word, operation, value, timeout, bits));
  __builtin_unreachable();
}

void move_registers(Executor& executor, Address saved, bool saves) {
  for (std::uint32_t index = 0; index < register_lines; ++index) {
    const Cell registers = first_cell(cells::first_lasting_line) + index * line_size;
    const Cell stack = executor.memory.locate(saved + Bytes{std::uint64_t{index} * line_size});
    const auto [to, from] = saves ? std::pair{stack, registers} : std::pair{registers, stack};
    std::memcpy(executor.memory.at(to), executor.memory.at(from), line_size);
    executor.trace.flows.push_back({Flow::Kind::copy, line_size, to, from});
    if (saves) {
      executor.memory.note_write(stack);
    }
  }
}

/// The request's first argument is the Interruption. Where the thread goes on depends on the two registers that it
/// reads.
void end_interruption(Executor& executor) {
  move_registers(executor, Address{executor.argument(0)}, false);
  executor.read(Register::rsp);
  executor.read(cells::instruction_pointer);
}

} // namespace

Diversion::Diversion(EventSink& sink) : outer_(own_area() ? ask(Request::divert, &sink) : 0) {}

Diversion::~Diversion() {
  if (own_area()) {
    ask(Request::divert, outer_);
  }
}

std::optional<Halt> Runtime::divert() {
  std::vector<Event> events;
  for (const Emitted& emitted : std::exchange(executor.diverted, {})) {
    events.emplace_back(emitted.event).site = site_of(emitted.place);
  }
  const std::span bytes = std::as_bytes(std::span{events});
  const Address saved = area().diversion_stack_top();
  if (!executor.write(saved + Bytes{sizeof(Interruption)}, bytes)) {
    return halt(Halt::unsupported, "a pointer to the stack of the simulator's own code");
  }
  move_registers(executor, saved, true);
  executor.write(Register::rdi, executor.memory.get(cells::event_sink));
  executor.write(Register::rsi, saved.value);
  executor.write(Register::rdx, events.size());
  executor.write(Register::rsp, saved.value - sizeof(Address));
  executor.write(cells::event_sink, 0);
  executor.write(cells::answer_count, 0, 1);
  executor.write(cells::of(Flag::direction), 0, 1);
  executor.write(cells::instruction_pointer, reinterpret_cast<std::uintptr_t>(&deliver));
  return std::nullopt;
}

void Runtime::resume() {
  const bool answers = executor.argument(1) != 0;
  // The answer stays a copy, so that it counts only if the thread uses it.
  const Cell kept = cells::operand;
  executor.memory.set(kept, executor.memory.get(cells::of(Register::rdx)));
  executor.trace.flows.push_back({Flow::Kind::copy, 8, kept, cells::of(Register::rdx)});
  end_interruption(executor);
  if (answers) {
    const Cell answer = cells::answer(executor.memory.get<std::uint8_t>(cells::answer_count));
    executor.answer(executor.memory.get(kept));
    executor.trace.flows.push_back({Flow::Kind::copy, 8, answer, kept});
  }
}

void Runtime::call_futex() {
  constexpr std::uint64_t red_zone = 128;
  const Address saved{(executor.stack_pointer().value - red_zone - sizeof(Interruption)) / line_size * line_size};
  move_registers(executor, saved, true);
  executor.memory.set(cells::of(Register::rcx), executor.memory.get(cells::of(Register::r10)));
  executor.trace.flows.push_back({Flow::Kind::copy, 8, cells::of(Register::rcx), cells::of(Register::r10)});
  executor.write(Register::r8, saved.value);
  executor.write(Register::rsp, saved.value - sizeof(Address));
  executor.write(cells::instruction_pointer, reinterpret_cast<std::uintptr_t>(&run_futex));
}

void Runtime::end_system_call() {
  const std::uint64_t result = executor.argument(1);
  end_interruption(executor);
  executor.write(Register::rax, result);
}

Site Runtime::site_of(CodePlace place) const {
  const auto [site, fresh] = sites_.try_emplace(place);
  if (fresh) {
    site->second = site_of_calls(executor.call_chain(place));
  }
  return site->second;
}

} // namespace aqlsim::x86

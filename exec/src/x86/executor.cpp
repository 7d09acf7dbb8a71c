#include "x86/raw_copy.hpp"
#include "x86/step.hpp"
#include "x86/thread_storage.hpp"

#include <aqlsim/exec/debug_file.hpp>

#include <fmt/core.h>

#include <dlfcn.h>
#include <sys/auxv.h>

#include <algorithm>

namespace aqlsim::x86 {
namespace {

/// The return address of a thread's first function. An unwinder reads the bytes there.
constexpr Address thread_exit = ThreadArea{0}.thread_pointer();
/// Ends a call-out.
constexpr Address lone_return = thread_exit + Bytes{line_size};

constexpr std::array argument_registers{Register::rdi, Register::rsi, Register::rdx,
                                        Register::rcx, Register::r8,  Register::r9};

/// Calls `visit(cell, offset, size)` for the part in each line, unless one is watched or lacks the right.
template <class Visit>
bool for_each_line(Memory& memory, Address start, std::size_t size, bool Memory::Line::* right, Visit visit) {
  for (std::size_t offset = 0; offset < size;) {
    const Cell first = memory.locate(start + Bytes{offset});
    const auto part =
        static_cast<std::uint32_t>(std::min<std::size_t>(size - offset, line_size - first.value % line_size));
    const Memory::Line& line = memory.line(line_of(first));
    if (!(line.*right) || (line.watched & mask_of(first, part)) != 0) {
      return false;
    }
    visit(first, offset, part);
    offset += part;
  }
  return true;
}

/// A static counter with no name counts as one too: a fence too few can give a false alarm, but never a false clean.
bool counts_coverage(const Instruction& instruction, Address at) {
  const MemoryOperand& counter = instruction.memory;
  if (!instruction.locked || instruction.event != EventKind::fetch_add || !counter.relative || counter.size != 8 ||
      instruction.negates || instruction.source.kind != Operand::Kind::immediate || instruction.source.immediate != 1) {
    return false;
  }
  const std::string name = variable_at(at + Bytes{instruction.length + counter.displacement});
  return name.empty() || name.starts_with("__gcov") || name.starts_with("__llvm_gcov") || name.starts_with("__profc");
}

} // namespace

Executor::Executor() {
  if (const Mapping* loader = memory.mappings().find(Address{getauxval(AT_BASE)})) {
    loader_ = loader->file;
  }
  call_out_at(thread_exit);
  code_[lone_return.value] = {lone_return, &decoded(lone_return, std::array<std::uint8_t, 1>{0xC3})};
  static const Address find_thread_local = address_of(dlsym(RTLD_DEFAULT, "__tls_get_addr"));
  redirect(find_thread_local, Address{reinterpret_cast<std::uintptr_t>(&thread_local_address)});
}

void Executor::call_out_at(Address function) { code_[function.value] = {function}; }

void Executor::redirect(Address function, Address stand_in) {
  if (function != Address{}) {
    stand_ins_[function.value] = stand_in;
  }
}

void Executor::start(ThreadArea area, Address function, std::span<const std::uint64_t> arguments) {
  memory.restore({});
  memory.set(cells::instruction_pointer, function);
  memory.set(cells::thread_pointer, area.thread_pointer());
  // Every floating-point exception is masked, and the x87 stack is empty.
  memory.set(cells::mxcsr_control, std::uint32_t{0x1F80});
  memory.set(cells::x87, std::array<std::uint32_t, 3>{0xFFFF'037F, 0xFFFF'0000, 0xFFFF'FFFF});
  set_up_thread_storage(*this, area);
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    write(argument_registers.at(index), arguments[index]);
  }
  const Address top{area.stack_top().value - sizeof thread_exit};
  write(Register::rsp, top.value);
  if (!write(top, std::as_bytes(std::span{&thread_exit, 1}))) {
    throw Unavailable("the top of a thread's stack is shared");
  }
}

Executor::Code* Executor::code_at(Address address) {
  if (const auto known = code_.find(address.value); known != code_.end()) {
    return &known->second;
  }
  if (const auto stand_in = stand_ins_.find(address.value); stand_in != stand_ins_.end()) {
    return code_at(stand_in->second);
  }
  const Mapping* mapping = memory.mappings().find(address);
  if (mapping == nullptr || !mapping->executable || !mapping->readable) {
    reason = fmt::format("a jump to the bad address {:#x}", address.value);
    return nullptr;
  }
  const bool in_loader = !loader_.empty() && mapping->file == loader_;
  // Patching a page of code splits its mapping.
  std::size_t size = std::min<std::size_t>(longest_instruction, (mapping->end - address).value);
  if (const Mapping* following = size < longest_instruction ? memory.mappings().find(mapping->end) : nullptr) {
    size = following->readable ? longest_instruction : size;
  }
  std::array<std::uint8_t, longest_instruction> bytes{};
  raw_copy(bytes.data(), address, size);
  const Instruction& instruction = decoded(address, std::span{bytes}.first(size));
  return &(code_[address.value] = {address, &instruction, in_loader, counts_coverage(instruction, address)});
}

Stop Executor::run(InstructionCount most) {
  diverted.clear();
  Step step{*this};
  step.next = next_instruction();
  const InstructionCount end{executed.value + std::min(most.value, UINT64_MAX - executed.value)};
  Code* code = code_at(step.next);
  for (; code != nullptr && code->instruction != nullptr && executed < end && step.perform(*code); ++executed.value) {
    auto& [address, successor] =
        code->successors[step.next == code->address + Bytes{code->instruction->length} ? 0 : 1];
    if (address != step.next || successor == nullptr) {
      address = step.next;
      successor = code_at(address);
    }
    code = successor;
  }
  const bool calls_out = code != nullptr && code->instruction == nullptr;
  memory.set(cells::instruction_pointer, calls_out ? code->address : step.next);
  if (calls_out) {
    return code->address == thread_exit ? Stop::returned : Stop::call_out;
  }
  return code == nullptr ? Stop::crashed : !diverted.empty() ? Stop::diverts : step.stop;
}

void Executor::enter_call(Address instruction) {
  const auto outer = memory.get<CallId>(cells::current_call);
  const Address stack{stack_pointer().value - sizeof instruction};
  CallId call = calls_[outer.value].first_inner;
  while (call != CallId{} && (calls_[call.value].instruction != instruction || calls_[call.value].stack != stack)) {
    call = calls_[call.value].next_sibling;
  }
  if (call == CallId{}) {
    call.value = static_cast<std::uint32_t>(calls_.size());
    calls_.push_back({outer, instruction, stack, {}, std::exchange(calls_[outer.value].first_inner, call)});
  }
  memory.set(cells::current_call, call);
}

void Executor::leave_calls() {
  auto call = memory.get<CallId>(cells::current_call);
  while (call != CallId{} && calls_[call.value].stack < stack_pointer()) {
    call = calls_[call.value].outer;
  }
  memory.set(cells::current_call, call);
}

std::vector<Address> Executor::call_chain(CodePlace place) const {
  constexpr std::size_t longest = 64;
  std::vector<Address> chain{place.instruction};
  for (CallId call = place.call; call != CallId{} && chain.size() < longest; call = calls_[call.value].outer) {
    chain.push_back(calls_[call.value].instruction);
  }
  return chain;
}

void Executor::answer(std::uint64_t value) {
  const auto count = memory.get<std::uint8_t>(cells::answer_count);
  note(Flow::Kind::decide, cells::answer_count, 1);
  memory.set(cells::answer(count), value);
  note(Flow::Kind::constant, cells::answer(count), sizeof value);
  memory.set(cells::answer_count, static_cast<std::uint8_t>(count + 1));
}

std::uint64_t Executor::read(Cell first) {
  note(Flow::Kind::decide, first, 8);
  return memory.get(first);
}

void Executor::write(Cell first, std::uint64_t value, std::uint32_t size) {
  note(Flow::Kind::constant, first, size);
  std::memcpy(memory.at(first), &value, size);
}

bool Executor::read(Address from, std::span<std::byte> bytes) {
  return for_each_line(memory, from, bytes.size(), &Memory::Line::readable,
                       [&](Cell first, std::size_t offset, std::uint32_t size) {
                         std::memcpy(&bytes[offset], memory.at(first), size);
                         note(Flow::Kind::decide, first, size);
                       });
}

bool Executor::write(Address to, std::span<const std::byte> bytes) {
  return for_each_line(memory, to, bytes.size(), &Memory::Line::writable,
                       [&](Cell first, std::size_t offset, std::uint32_t size) {
                         std::memcpy(memory.at(first), &bytes[offset], size);
                         memory.note_write(first);
                         note(Flow::Kind::constant, first, size);
                       });
}

std::string Executor::read_text(Address from) {
  constexpr std::size_t longest = 1000;
  std::string text;
  for (std::byte next{}; text.size() < longest && read(from + Bytes{text.size()}, {&next, 1}) && next != std::byte{};) {
    text.push_back(static_cast<char>(next));
  }
  return text;
}

std::uint64_t Executor::argument(std::size_t index) { return read(argument_registers.at(index)); }

void Executor::finish_call(std::uint64_t result) {
  memory.set(cells::instruction_pointer, lone_return);
  write(Register::rax, result);
}

} // namespace aqlsim::x86

// Loads and stores: private ones act on the thread's view of memory, and watched ones become events.
#include "x86/step.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace aqlsim::x86 {

Address Step::address() {
  const MemoryOperand& operand = instruction_->memory;
  std::uint64_t value = operand.displacement + (operand.relative ? next.value : 0);
  if (operand.base) {
    value += *operand.base == Register::rsp ? executor_.stack_pointer().value : decide(cells::of(*operand.base));
  }
  if (operand.index) {
    value += decide(cells::of(*operand.index)) * operand.scale;
  }
  value &= operand.short_address ? UINT32_MAX : UINT64_MAX;
  return Address{value + (operand.thread_local_ ? memory_.get(cells::thread_pointer) : 0)};
}

bool Step::load(Address from, std::uint32_t size, Cell to) {
  const Cell first = memory_.locate(from);
  const Memory::Line& line = memory_.line(line_of(first));
  if (first.value % line_size + size <= line_size && line.watched == 0 && line.readable) {
    move(to, first, size);
    return true;
  }
  return load_bytes(from, low_bytes(size), to);
}

bool Step::load_bytes(Address from, LineMask bytes, Cell to, LineMask may_be_missing) {
  const LineMask watched = bytes & watched_bytes(from, static_cast<std::uint32_t>(std::bit_width(bytes)));
  std::uint32_t answer = answers_used_;
  const auto ask_for = [&](std::uint32_t offset, std::uint32_t size) {
    return ask({.width = static_cast<std::uint8_t>(size), .address = from + Bytes{offset}}).has_value();
  };
  const auto take_answer = [&](std::uint32_t offset, std::uint32_t size) {
    move(to + offset, cells::answer(answer++), size);
    return true;
  };
  const auto take_private = [&](std::uint32_t offset, std::uint32_t size) {
    const Cell first = memory_.locate(from + Bytes{offset});
    if (!memory_.line(line_of(first)).readable) {
      return (low_bytes(size) << offset & ~may_be_missing) == 0 || fault("a load from", from + Bytes{offset});
    }
    move(to + offset, first, size);
    return true;
  };
  return for_each_run(from, watched, 8, ask_for) && for_each_run(from, watched, 8, take_answer) &&
         for_each_run(from, bytes & ~watched, line_size, take_private);
}

bool Step::store(Address to, std::uint32_t size, Cell from) {
  const Cell first = memory_.locate(to);
  const Memory::Line& line = memory_.line(line_of(first));
  if (first.value % line_size + size <= line_size && line.watched == 0 && line.writable && line.in_thread_area) {
    move(first, from, size);
    memory_.note_write(first);
    return true;
  }
  return store_bytes(to, low_bytes(size), from);
}

bool Step::store_bytes(Address to, LineMask bytes, Cell from) {
  const LineMask watched = bytes & watched_bytes(to, static_cast<std::uint32_t>(std::bit_width(bytes)));
  const auto put_private = [&](std::uint32_t offset, std::uint32_t size) {
    const Cell first = memory_.locate(to + Bytes{offset});
    const Memory::Line& line = memory_.line(line_of(first));
    if (!line.writable) {
      return fault("a store to", to + Bytes{offset});
    }
    if (code_->in_loader && !line.in_thread_area) {
      memory_.write_for_all(first, memory_.at(from + offset), size);
    } else {
      move(first, from + offset, size);
      memory_.note_write(first);
    }
    return true;
  };
  const auto emit_piece = [&](std::uint32_t offset, std::uint32_t size) {
    emit({.kind = instruction_->event,
          .width = static_cast<std::uint8_t>(size),
          .same_instruction = std::exchange(has_stored_, true),
          .address = to + Bytes{offset},
          .value = decide(from + offset, size)});
    return true;
  };
  return for_each_run(to, bytes & ~watched, line_size, put_private) && for_each_run(to, watched, 8, emit_piece);
}

LineMask Step::watched_bytes(Address address, std::uint32_t size) {
  const auto in_line = [this](Address at) { return memory_.line(line_of(memory_.locate(at))).watched; };
  const auto offset = static_cast<std::uint32_t>(address.value % line_size);
  const LineMask beyond = offset + size > line_size ? in_line(address + Bytes{line_size}) << (line_size - offset) : 0;
  LineMask watched = (in_line(address) >> offset | beyond) & low_bytes(size);
  // A word of the stack may be shared while one function runs, and hold a return address while another does.
  for (auto call = memory_.get<CallId>(cells::current_call); watched != 0 && call != CallId{};
       call = executor_.calls_[call.value].outer) {
    const auto slot = static_cast<std::int64_t>((executor_.calls_[call.value].stack - address).value);
    const auto bytes_before = [](std::int64_t end) {
      return low_bytes(static_cast<std::uint32_t>(std::clamp<std::int64_t>(end, 0, line_size)));
    };
    watched &= bytes_before(slot) | ~bytes_before(slot + 8);
  }
  return watched;
}

std::optional<Cell> Step::ask(const Event& event) {
  constexpr std::uint32_t most_answers = 16;
  if (answers_used_ < decide(cells::answer_count, 1)) {
    return cells::answer(answers_used_++);
  }
  if (answers_used_ == most_answers) {
    halt(Stop::unsupported, "a masked load of many pieces of shared memory");
  } else {
    emit(event);
    halt(Stop::needs_value);
  }
  return std::nullopt;
}

void Step::forget_answers() {
  while (answers_used_ != 0) {
    put(cells::answer(--answers_used_), 0);
  }
  put(cells::answer_count, 0, 1);
}

void Step::emit(const Event& event) {
  if (code_->in_loader && is_fence(event.kind)) {
    return;
  }
  // The fence that a locked instruction implies is nothing that a sink could move or drop.
  const bool is_implied = is_fence(event.kind) && instruction_->form != Form::fence;
  std::vector<Emitted>& events = !is_implied && decide(cells::event_sink) != 0 ? executor_.diverted : executor_.events;
  events.push_back({event, {code_->address, memory_.get<CallId>(cells::current_call)}});
}

bool Step::is_aligned(Address address, std::uint32_t size) {
  return !instruction_->memory.aligned || address.value % size == 0 || fault("a misaligned vector access to", address);
}

bool Step::fault(const char* access, Address address) {
  const std::optional<ThreadArea> area = ThreadArea::holding(address);
  if (area && address < area->stack_limit() && area->number != 0) {
    return halt(Stop::crashed, "a stack overflow");
  }
  return halt(Stop::crashed, fmt::format("{} the bad address {:#x}", access, address.value));
}

bool Step::halt(Stop why, std::string reason) {
  stop = why;
  next = code_->address;
  executor_.reason = std::move(reason);
  return false;
}

} // namespace aqlsim::x86

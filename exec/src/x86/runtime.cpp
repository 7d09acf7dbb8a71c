#include "x86/stand_ins.hpp"
#include "x86/thread_storage.hpp"

#include <fmt/core.h>

#include <dlfcn.h>
#include <execinfo.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace aqlsim::x86 {
namespace {

using Redirections = std::vector<std::pair<Address, Address>>;

Redirections find_redirections() {
  // The unwinder fills a table the first time that it runs, and threads would race to do that.
  try {
    throw Unavailable("");
  } catch (const Unavailable&) { // NOLINT(bugprone-empty-catch)
  }
  // glibc loads the unwinder when an exception first passes through it, and a simulated thread cannot load a library.
  void* frame = nullptr;
  backtrace(&frame, 1);
  Redirections found;
  const auto add = [&found](const std::vector<StandIn>& group) {
    for (const StandIn& stand_in : group) {
      found.emplace_back(address_of(dlsym(RTLD_DEFAULT, stand_in.symbol.c_str())), stand_in.code);
    }
  };
  add(heap_stand_ins());
  add(locking_stand_ins());
  add(process_stand_ins());
  add(sleeping_stand_ins());
  add(thread_stand_ins());
  if (dlsym(RTLD_DEFAULT, "__tsan_init") != nullptr) {
    add(thread_sanitizer_stand_ins());
    // Its other interceptors step aside by themselves in a thread that it does not know.
    void* const libraries = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD);
    for (const std::string name : {"__cxa_guard_acquire", "__cxa_guard_release", "__cxa_guard_abort", "pthread_once",
                                   "memcpy", "memmove", "memset"}) {
      add({{name, dlsym(libraries, name.c_str())}, {"__tsan_" + name, dlsym(libraries, name.c_str())}});
    }
  }
  return found;
}

constexpr std::uint64_t nanoseconds_per_second = 1'000'000'000;

/// A clock starts before every deadline that the real process can have computed, and its first jump passes them all.
/// A later jump is half a year.
constexpr std::uint64_t seconds_after(std::uint64_t jumps) {
  constexpr std::uint64_t first_jump = 6'298'425'540;
  constexpr std::uint64_t later_jump = 19'183'336;
  return 1 + (jumps == 0 ? 0 : first_jump + (jumps - 1) * later_jump);
}

/// Whether a jump still looks long to code that keeps the elapsed time in an int, in any unit.
constexpr bool is_long_in_32_bits(std::uint64_t seconds) {
  return std::ranges::all_of(std::array<std::uint64_t, 4>{1, 1'000, 1'000'000, nanoseconds_per_second}, [=](auto unit) {
    return static_cast<std::int32_t>(seconds * unit) >= (unit == 1 ? 1 << 24 : 2'000'000'000);
  });
}

static_assert(is_long_in_32_bits(seconds_after(1) - seconds_after(0)));
static_assert(is_long_in_32_bits(seconds_after(2) - seconds_after(1)));
static_assert(seconds_after(1) > UINT32_MAX && seconds_after(highest_clock_jumps) < INT64_MAX / nanoseconds_per_second);

/// For an event on a part of the stack that has held something shared.
std::uint64_t perform_copy(const Event& event) { return perform(own_state().event = event); }

template <class T> std::span<std::byte> bytes_of(T& value) { return std::as_writable_bytes(std::span{&value, 1}); }

} // namespace

Runtime::Runtime() {
  static const Redirections& redirections = *new Redirections{find_redirections()};
  if (address_of(dlsym(RTLD_DEFAULT, "malloc")) == Address{}) {
    throw Unavailable("the C library is linked statically");
  }
  for (const auto& [function, stand_in] : redirections) {
    executor.redirect(function, stand_in);
  }
  for (std::uint8_t request = 0; request < static_cast<std::uint8_t>(Request::count); ++request) {
    executor.call_out_at(address_for(static_cast<Request>(request)));
  }
  // While this is set, libstdc++ counts references without a lock prefix.
  constexpr std::byte no{};
  executor.memory.write_for_all(executor.memory.locate(address_of(&__libc_single_threaded)), &no, 1);
}

void Runtime::start(ThreadArea area, void (*function)(const void*), std::span<const std::byte> argument) {
  const Address copy = area.stack_top();
  const std::array<std::uint64_t, 2> arguments{reinterpret_cast<std::uintptr_t>(function), copy.value};
  executor.start(area, Address{reinterpret_cast<std::uintptr_t>(&run_thread)}, arguments);
  if (!executor.write(copy, argument)) {
    throw Unavailable("threads share what one of them is started with");
  }
}

std::optional<Address> Runtime::thread_id_address(ThreadArea area) { return thread_id_field(area); }

ThreadArea Runtime::area() { return *ThreadArea::holding(executor.memory.get<Address>(cells::thread_pointer)); }

Halt Runtime::run(InstructionCount most) {
  const InstructionCount start = executor.executed;
  std::optional<Halt> halted;
  while (!halted) {
    const std::uint64_t spent = std::min(most.value, executor.executed.value - start.value);
    switch (executor.run(InstructionCount{most.value - spent})) {
    case Stop::returned: return Halt::finished;
    case Stop::needs_value: return Halt::needs_value;
    case Stop::diverts: halted = divert(); break;
    case Stop::call_out: halted = call_out(); break;
    case Stop::system_call: halted = system_call(); break;
    case Stop::time_stamp: halted = read_clock(); break;
    case Stop::pause: return Halt::idles;
    case Stop::crashed: return Halt::crashed;
    case Stop::unsupported: return halt(Halt::unsupported, "the instruction " + executor.reason);
    case Stop::out_of_instructions: return Halt::out_of_instructions;
    }
  }
  return *halted;
}

void Runtime::answer(std::uint64_t value) {
  if (executor.next_instruction() == address_for(Request::event)) {
    executor.finish_call(value);
  } else {
    executor.answer(value);
  }
}

void Runtime::answer_time(bool jumps) {
  std::uint64_t count = clock_jumps() + (jumps ? 1 : 0);
  if (jumps && !executor.write(area().heap() + Bytes{offsetof(ThreadState, clock_jumps)}, bytes_of(count))) {
    throw Unavailable("a thread's heap is damaged");
  }
  if (executor.next_instruction() == address_for(Request::clock)) {
    executor.finish_call(seconds_after(count));
  } else {
    // RDTSC counts nanoseconds.
    const std::uint64_t ticks = seconds_after(count) * nanoseconds_per_second;
    executor.write(Register::rax, ticks & UINT32_MAX);
    executor.write(Register::rdx, ticks >> 32U);
  }
}

std::uint64_t Runtime::clock_jumps() {
  std::uint64_t count = 0;
  return executor.read(area().heap() + Bytes{offsetof(ThreadState, clock_jumps)}, bytes_of(count)) ? count : 0;
}

std::optional<Halt> Runtime::read_clock() {
  simplifications.insert(Simplification::clock_jumps);
  if (clock_jumps() < most_clock_jumps) {
    return Halt::needs_time;
  }
  simplifications.insert(Simplification::clock_stopped);
  answer_time(false);
  return std::nullopt;
}

std::optional<Halt> Runtime::call_out() {
  const auto text = [this](std::size_t argument) { return executor.read_text(Address{executor.argument(argument)}); };
  switch (static_cast<Request>((executor.next_instruction() - address_for({})).value / request_spacing.value)) {
  case Request::event: return take_event();
  case Request::outside: return call_outside();
  case Request::crash: return halt(Halt::crashed, text(0) + text(1));
  case Request::refuse: return halt(Halt::unsupported, text(0));
  case Request::clock: return read_clock();
  case Request::idle: executor.finish_call(0); return Halt::idles;
  case Request::identity:
    asked_identity = true;
    executor.finish_call(area().thread_pointer().value);
    break;
  case Request::simplify:
    simplifications.insert(static_cast<Simplification>(executor.argument(0)));
    executor.finish_call(0);
    break;
  case Request::child:
    if (const Address place{executor.argument(0)}; std::ranges::count(children, place) == 0) {
      children.push_back(place);
    }
    asked_identity = true;
    executor.finish_call(0);
    break;
  case Request::children:
    executor.finish_call(static_cast<std::uint64_t>(std::ranges::count(children, area(), ThreadArea::holding)));
    break;
  case Request::divert: {
    const std::uint64_t outer = executor.read(cells::event_sink);
    executor.write(cells::event_sink, executor.argument(0));
    executor.finish_call(outer);
    break;
  }
  case Request::resume: resume(); break;
  case Request::end_system_call: end_system_call(); break;
  case Request::count: break;
  }
  return std::nullopt;
}

std::optional<Halt> Runtime::take_event() {
  const Address from{executor.argument(0)};
  Event event;
  // Field by field, since the padding holds litter that must decide nothing.
  const auto read_fields = [&](auto&... fields) {
    return (executor.read(from + (address_of(bytes_of(fields).data()) - address_of(&event)), bytes_of(fields)) && ...);
  };
  auto& [kind, width, same_instruction, scope, flat, address, value, condition, text, site] = event;
  if (!read_fields(kind, width, same_instruction, scope, flat, address, value, condition.comparison, condition.operand,
                   condition.mask, text, site.file, site.function, site.line)) {
    executor.write(cells::instruction_pointer, reinterpret_cast<std::uintptr_t>(&perform_copy));
    return std::nullopt;
  }
  for (const char** words : {&text, &site.file, &site.function}) {
    if (ThreadArea::holding(address_of(*words))) {
      *words = texts.keep(executor.read_text(address_of(*words)));
    }
  }
  executor.events.push_back({event});
  if (yields_value(kind)) {
    return Halt::needs_value;
  }
  executor.finish_call(0);
  return kind == EventKind::fail ? std::optional{Halt::finished} : std::nullopt;
}

std::optional<Halt> Runtime::call_outside() {
  const auto function = reinterpret_cast<std::uint64_t (*)(const void*)>(executor.argument(0));
  const std::size_t size = executor.argument(2);
  std::vector<std::max_align_t> copy(size / sizeof(std::max_align_t) + 1);
  if (!executor.read(Address{executor.argument(1)}, std::as_writable_bytes(std::span{copy}).first(size))) {
    return halt(Halt::unsupported, "a call to the real process whose argument lies in shared memory");
  }
  executor.finish_call(function(copy.data()));
  return std::nullopt;
}

std::optional<Halt> Runtime::system_call() {
  const auto number = static_cast<std::int64_t>(executor.read(Register::rax));
  const auto gives = [this](std::uint64_t result, std::optional<Halt> then = std::nullopt) {
    executor.write(Register::rax, result);
    executor.write(Register::rcx, 0);
    executor.write(Register::r11, 0);
    return then;
  };
  switch (number) {
  case SYS_sched_yield:
  case SYS_nanosleep:
  case SYS_clock_nanosleep: return gives(0, Halt::idles);
  case SYS_getpid: return gives(static_cast<std::uint64_t>(getpid()));
  case SYS_gettid: asked_identity = true; return gives(thread_id_in(area()));
  case SYS_exit_group: return halt(Halt::crashed, "an exit of the whole process");
  case SYS_write:
    if (const auto file = static_cast<int>(executor.argument(0)); file == STDOUT_FILENO || file == STDERR_FILENO) {
      return gives(executor.argument(2));
    }
    [[fallthrough]];
  case SYS_read:
  case SYS_writev:
  case SYS_openat:
  case SYS_fstat:
  case SYS_newfstatat:
  case SYS_ioctl:
    return halt(Halt::unsupported, fmt::format("input or output (system call {}), such as a test framework's report of "
                                               "a failed check; in a body, use require or assert",
                                               number));
  case SYS_futex: call_futex(); return std::nullopt;
  default: break;
  }
  return halt(Halt::unsupported, fmt::format("system call {}", number));
}

Halt Runtime::halt(Halt why, std::string reason) {
  executor.reason = std::move(reason);
  return why;
}

} // namespace aqlsim::x86

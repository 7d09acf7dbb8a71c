// Compiled C++ and its libraries as a simulated thread.
#include <aqlsim/core/native_port.hpp>
#include <aqlsim/exec/x86/runtime.hpp>

#include <doctest/doctest.h>

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cmath>
#include <iostream>
#include <map>
#include <mutex>
#include <sstream>
#include <thread>

namespace aqlsim::test {
namespace {

using namespace x86;

class Simulated {
public:
  explicit Simulated(std::function<void()> body, const volatile void* watched = nullptr) : body_(std::move(body)) {
    runtime.executor.memory.set_watch(
        [watched](Address line) { return watched != nullptr && line == address_of(watched) ? ~LineMask{0} : 0; });
    const std::function<void()>* const pointer = &body_;
    runtime.start(
        {}, [](const void* copy) { (**static_cast<decltype(&pointer)>(copy))(); },
        std::as_bytes(std::span{&pointer, 1}));
  }

  Halt run() { return runtime.run(InstructionCount{5'000'000}); }

  template <class T> T sees(const T& object) {
    T copy{};
    REQUIRE(runtime.executor.read(address_of(&object), std::as_writable_bytes(std::span{&copy, 1})));
    return copy;
  }
  std::string events() {
    std::string text;
    for (const auto& [event, instruction] : std::exchange(runtime.executor.events, {})) {
      text += std::string{name(event.kind)} + (is_access(event.kind) ? " " + std::to_string(event.value) : "") + "; ";
    }
    return text;
  }

  Runtime runtime;

private:
  std::function<void()> body_;
};

std::string end_of(const std::function<void()>& body, Halt expected) {
  Simulated thread{body};
  CHECK(thread.run() == expected);
  return thread.runtime.executor.reason;
}

std::uint64_t library_work() {
  std::map<std::string, double> roots;
  for (int number = 0; number < 40; ++number) {
    roots[std::string(static_cast<std::size_t>(number) * 7, 'x') + std::to_string(number)] = std::pow(number, 0.37);
  }
  std::ostringstream text;
  for (const auto& [key, root] : roots) {
    text << key.substr(key.size() / 2) << ' ' << root << ' ' << std::sqrt(static_cast<long double>(root))
         << std::toupper('q');
  }
  try {
    text << roots.at("absent");
  } catch (const std::out_of_range& error) {
    text << error.what();
  }
  return std::hash<std::string>{}(text.str());
}

TEST_CASE(
    "the C and C++ libraries give a simulated thread what they give a real one, and the process stays as it was") {
  std::uint64_t result = 0;
  Simulated thread{[&result] { result = library_work(); }};
  const Halt halt = thread.run();
  INFO(thread.runtime.executor.reason);
  REQUIRE(halt == Halt::finished);
  CHECK(result == 0);
  CHECK(thread.sees(result) == library_work());
}

TEST_CASE("a thread has fresh thread-local variables, and destroys them") {
  static int destroyed = 0;
  struct Counter {
    int count = 5;
    ~Counter() { destroyed = count; }
  };
  const auto count_up = [] {
    thread_local Counter counter;
    errno = 0;
    ++counter.count;
  };
  count_up();
  count_up();
  Simulated thread{count_up};
  REQUIRE(thread.run() == Halt::finished);
  CHECK(thread.sees(destroyed) == 6);
  CHECK(destroyed == 0);
}

TEST_CASE("accesses to watched memory are events, and so are fences") {
  alignas(64) static std::array<std::uint64_t, 8> line;
  std::uint64_t sum = 0;
  Simulated thread{[&sum] {
                     const Address first = address_of(&line);
                     NativePort::store(first, std::uint64_t{1});
                     NativePort::store_nt(first, WordPair{2, 3});
                     NativePort::sfence();
                     sum = NativePort::fetch_add(first, std::uint64_t{4});
                     sum += NativePort::load(first);
                     std::atomic_ref{line[1]}.fetch_or(6);
                     std::atomic_thread_fence(std::memory_order_seq_cst);
                   },
                   &line};
  const auto next_events = [&thread](std::uint64_t answer) {
    thread.runtime.answer(answer);
    thread.run();
    return thread.events();
  };
  REQUIRE(thread.run() == Halt::needs_value);
  CHECK(thread.events() == "store 1; store-nt 2; store-nt 3; sfence; fetch-add 4; ");
  CHECK(next_events(10) == "load 0; ");
  CHECK(next_events(20) == "load 0; ");
  CHECK(next_events(1) == "compare-exchange 7; ");
  CHECK(next_events(8) == "compare-exchange 14; ");
  CHECK(next_events(8) == "mfence; ");
  CHECK(thread.sees(sum) == 30);
}

TEST_CASE("a direct store is followed on any CPU") {
  alignas(64) static std::array<std::uint64_t, 8> line;
  Simulated thread{[] { NativePort::store_direct(address_of(&line), Packet{}); }, &line};
  REQUIRE(thread.run() == Halt::finished);
  const std::vector<Emitted>& events = thread.runtime.executor.events;
  REQUIRE(events.size() == 8);
  CHECK(events[0].event.kind == EventKind::store_direct);
  CHECK(!events[0].event.same_instruction);
  CHECK(events[7].event.same_instruction);
}

TEST_CASE("a saved thread goes on as often as it is restored, and equal states compare equal") {
  alignas(64) static volatile std::uint64_t word;
  std::uint64_t doubled = 0;
  Simulated thread{[&doubled] { doubled = 2 * word; }, &word};
  REQUIRE(thread.run() == Halt::needs_value);
  Memory& memory = thread.runtime.executor.memory;
  const Snapshot asking = memory.save();
  const auto given = [&](std::uint64_t value) {
    memory.restore(asking);
    thread.runtime.answer(value);
    thread.run();
    CHECK(thread.sees(doubled) == 2 * value);
    return memory.save();
  };
  const Snapshot three = given(3);
  CHECK(given(4) != three);
  CHECK(given(3) == three);
}

[[gnu::noinline]] int recurse(int depth) {
  std::array<volatile char, 4000> frame;
  frame[0] = 1;
  return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}

TEST_CASE("what would end the process stops the thread, with a reason") {
  static const int constant = 1;
  int* volatile nowhere = pointer_to<int>(Address{64});
  int* volatile read_only = const_cast<int*>(&constant);
  CHECK(end_of([&] { *nowhere = 1; }, Halt::crashed) == "a store to the bad address 0x40");
  CHECK(end_of([&] { *read_only = 2; }, Halt::crashed).starts_with("a store to the bad address"));
  CHECK(end_of([] { asm volatile("call *%0"
                                 :
                                 : "r"(std::uint64_t{8})); }, Halt::crashed) ==
        "a jump to the bad address 0x8");
  CHECK(end_of([] { asm volatile("xor %%ecx, %%ecx; div %%ecx"
                                 :
                                 :
                                 : "eax", "ecx", "edx"); }, Halt::crashed)
            .starts_with("a division"));
  CHECK(end_of([] { std::abort(); }, Halt::crashed) == "abort");
  CHECK(end_of([] { throw 1; }, Halt::crashed) == "abort");
  CHECK(end_of([] { __builtin_trap(); }, Halt::crashed) == "a trap (ud2)");
  CHECK(end_of([&] { *nowhere = recurse(0); }, Halt::crashed) == "a stack overflow");
  CHECK(end_of([] { getppid(); }, Halt::unsupported) == "system call 110");
  CHECK(end_of([] { asm volatile("1: jmp 1b"); }, Halt::out_of_instructions).empty());
  CHECK(end_of([] { std::cout << "dropped " << 1 << std::flush; }, Halt::finished).empty());
}

TEST_CASE("a clock stands still or jumps, and a sleep orders nothing") {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  Simulated thread{[] {
    for (const Clock::time_point start = Clock::now(); Clock::now() - start < 24h;) {
      std::this_thread::sleep_for(1h);
    }
  }};
  for (const Halt expected : {Halt::needs_time, Halt::needs_time, Halt::idles, Halt::needs_time}) {
    REQUIRE(thread.run() == expected);
    if (expected == Halt::needs_time) {
      thread.runtime.answer_time(false);
    }
  }
  REQUIRE(thread.run() == Halt::idles);
  REQUIRE(thread.run() == Halt::needs_time);
  thread.runtime.answer_time(true);
  CHECK(thread.run() == Halt::finished);
  CHECK(thread.events().empty());
}

TEST_CASE("a mutex is locked and unlocked with locked instructions, and the real one stays free") {
  alignas(64) static std::mutex mutex;
  Simulated thread{[] { mutex.lock(); }};
  REQUIRE(thread.run() == Halt::finished);
  CHECK(thread.events() == "mfence; ");
  CHECK(std::unique_lock{mutex, std::try_to_lock}.owns_lock());
}

TEST_CASE("a locked addition is a fence, unless it counts coverage") {
  static std::uint64_t launches = 0;
  static std::uint64_t instrumented asm("__gcov0.example") = 0;
  Simulated thread{[] {
    asm volatile("lock addq $1, %0; sfence" : "+m"(launches));
    asm volatile("lock addq $1, %0" : "+m"(instrumented));
  }};
  REQUIRE(thread.run() == Halt::finished);
  CHECK(thread.events() == "mfence; sfence; ");
}

TEST_CASE("a thread can call the real process") {
  int calls = 0;
  std::uint64_t result = 0;
  Simulated thread{[&] { result = outside([counter = &calls] { return static_cast<std::uint64_t>(*counter += 7); }); }};
  REQUIRE(thread.run() == Halt::finished);
  CHECK(calls == 7);
  CHECK(thread.sees(result) == 7);
}

} // namespace
} // namespace aqlsim::test

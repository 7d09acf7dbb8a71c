// Code that simulated threads run in place of library functions. It is ordinary code, so its state is the thread's.
#pragma once

#include <aqlsim/exec/x86/runtime.hpp>

#include <ctime>

namespace aqlsim::x86 {

/// What a simulated thread can ask of the Runtime, by calling an address that stands for it.
enum class Request : std::uint8_t {
  event,
  outside,
  crash,
  refuse,
  clock,
  idle,
  identity,
  simplify,
  child,
  children,
  divert,
  resume,
  end_system_call,
  count
};

inline constexpr Bytes request_spacing{16};

constexpr Address address_for(Request request) {
  return ThreadArea{0}.heap() + Bytes{request_spacing.value * static_cast<std::uint64_t>(request)};
}

template <class... Arguments> std::uint64_t ask(Request request, Arguments... arguments) {
  return reinterpret_cast<std::uint64_t (*)(Arguments...)>(address_for(request).value)(arguments...);
}

/// Empty in a real thread.
inline std::optional<ThreadArea> own_area() { return ThreadArea::holding(address_of(__builtin_frame_address(0))); }

/// What the stand-ins keep for a thread. It lies at the start of the heap, and starts as zeros.
struct ThreadState {
  struct Destructor {
    void (*function)(void*);
    void* object;
    Destructor* next;
  };
  struct KeyValue {
    std::uint32_t key;
    /// Tells the key from a deleted one of the same number.
    std::uint64_t generation;
    void* value;
    KeyValue* next;
  };
  struct HeldMutex {
    const void* mutex;
    std::uint64_t depth;
  };

  struct Child {
    enum class Phase : std::uint64_t { unborn, running, ended };

    Phase phase;
    void* (*function)(void*);
    /// Its argument, and then its result.
    void* value;
  };

  std::uint64_t clock_jumps;
  std::uint64_t heap_used;
  Destructor* destructors;
  KeyValue* key_values;
  /// By the logarithm of their size.
  std::array<void*, 32> free_blocks;
  std::array<HeldMutex, 32> recursive_mutexes;
  std::array<Child, 16> children;
  std::uint64_t children_started;
  const Child* as_child;
  Event event;
};

inline ThreadState& own_state() { return *pointer_to<ThreadState>(own_area()->heap()); }

struct StandIn {
  std::string symbol;
  Address code;

  template <class Function>
  StandIn(std::string name, Function* function)
      : symbol(std::move(name)), code(reinterpret_cast<std::uintptr_t>(function)) {}
};

std::vector<StandIn> heap_stand_ins();
std::vector<StandIn> locking_stand_ins();
std::vector<StandIn> process_stand_ins();
std::vector<StandIn> sleeping_stand_ins();
std::vector<StandIn> thread_stand_ins();
std::vector<StandIn> thread_sanitizer_stand_ins();

void* allocate(std::size_t size, std::size_t alignment = alignof(std::max_align_t));
time_t seconds_now();
bool has_passed(const timespec& deadline);
/// The system call, with its result as the kernel gives it.
long futex(std::uint32_t* word, int operation, std::uint32_t value, const timespec* timeout, std::uint32_t bits);
void run_thread(void (*function)(const void*), const void* argument);

} // namespace aqlsim::x86

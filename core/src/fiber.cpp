#include <aqlsim/core/fiber.hpp>

#include <boost/context/protected_fixedsize_stack.hpp>

#include <cstring>
#include <cxxabi.h>
#include <memory>

// Weak, because a user's tests may be sanitized while this library is not.
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom, std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** old_bottom, std::size_t* old_size);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* address, std::size_t size);
[[gnu::weak]] void __lsan_disable();
[[gnu::weak]] void __lsan_enable();
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void __tsan_destroy_fiber(void* fiber);
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
}

namespace aqlsim {
namespace {

constexpr std::size_t fiber_stack_size = std::size_t{8} << 20U;

/// Covers the locals of the frames that switch.
constexpr std::ptrdiff_t below_a_frame = 4096;

struct BorrowedStack {
  boost::context::stack_context stack;

  [[nodiscard]] boost::context::stack_context allocate() const { return stack; }
  static void deallocate(boost::context::stack_context&) {}
};

const char* bottom_of(const boost::context::stack_context& stack) {
  return static_cast<const char*>(stack.sp) - stack.size;
}

template <class Hook, class... Arguments>
[[gnu::always_inline]] inline void if_linked(Hook* hook, Arguments... arguments) {
  if (hook != nullptr) {
    hook(arguments...);
  }
}

} // namespace

Fiber::Fiber() : stack_(boost::context::protected_fixedsize_stack{fiber_stack_size}.allocate()) {}

Fiber::~Fiber() {
  drop();
  // AddressSanitizer frees a fiber's fake stack only when that fiber leaves for good, so this plays its last switch.
  if (fake_stack_inside_ != nullptr) {
    void* own = nullptr;
    __sanitizer_start_switch_fiber(&own, bottom_of(stack_), stack_.size);
    __sanitizer_finish_switch_fiber(fake_stack_inside_, &outside_bottom_, &outside_size_);
    __sanitizer_start_switch_fiber(nullptr, outside_bottom_, outside_size_);
    __sanitizer_finish_switch_fiber(own, nullptr, nullptr);
  }
  boost::context::protected_fixedsize_stack{fiber_stack_size}.deallocate(stack_);
}

void Fiber::drop() {
  exceptions_ = {};
  if (deepest_frame_ != nullptr) {
    const char* from = std::max(bottom_of(stack_), deepest_frame_ - below_a_frame);
    if_linked(__asan_unpoison_memory_region, from,
              static_cast<std::size_t>(static_cast<const char*>(stack_.sp) - from));
  }
  if (race_state_inside_ != nullptr) {
    __tsan_destroy_fiber(race_state_inside_);
    race_state_inside_ = nullptr;
  }
}

void Fiber::restart(std::function<void()> function) {
  drop();
  function_ = std::move(function);
  if (__tsan_create_fiber != nullptr) {
    race_state_inside_ = __tsan_create_fiber(0);
  }
  std::construct_at(&inside_.fiber, std::allocator_arg, BorrowedStack{stack_}, [this](boost::context::fiber&& caller) {
    std::construct_at(&outside_.fiber, std::move(caller));
    entered();
    function_();
    return std::move(outside_.fiber);
  });
}

void Fiber::resume() {
  void* fake_stack = nullptr;
  if_linked(__lsan_disable);
  if_linked(__sanitizer_start_switch_fiber, &fake_stack, bottom_of(stack_), stack_.size);
  if (race_state_inside_ != nullptr) {
    race_state_outside_ = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(race_state_inside_, 0);
  }
  swap_exceptions();
  inside_.fiber = std::move(inside_.fiber).resume();
  swap_exceptions();
  if_linked(__sanitizer_finish_switch_fiber, fake_stack, nullptr, nullptr);
  if_linked(__lsan_enable);
}

// The C++ runtime keeps the exceptions being handled for each thread, and a fiber may be left inside a handler.
void Fiber::swap_exceptions() {
  Exceptions others;
  void* current = abi::__cxa_get_globals();
  std::memcpy(&others, current, sizeof others);
  std::memcpy(current, &exceptions_, sizeof others);
  exceptions_ = others;
}

void Fiber::suspend() {
  deepest_frame_ = static_cast<const char*>(__builtin_frame_address(0));
  if_linked(__sanitizer_start_switch_fiber, &fake_stack_inside_, outside_bottom_, outside_size_);
  if_linked(__tsan_switch_to_fiber, race_state_outside_, 0U);
  outside_.fiber = std::move(outside_.fiber).resume();
  entered();
}

void Fiber::entered() {
  if_linked(__sanitizer_finish_switch_fiber, fake_stack_inside_, &outside_bottom_, &outside_size_);
}

} // namespace aqlsim

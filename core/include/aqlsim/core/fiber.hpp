// A function on a stack of its own, which can be dropped half-way.
#pragma once

#include <boost/context/fiber.hpp>

#include <functional>

namespace aqlsim {

/// A dropped function is not unwound, because that would end the process in users' noexcept code. What it had
/// allocated is leaked, and a leak checker is told to expect that.
class Fiber {
public:
  Fiber();
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  /// Drops what was running. `function` starts at the next `resume`, and must suspend rather than return.
  void restart(std::function<void()> function);
  void resume();
  /// From inside: returns to the caller of `resume`.
  void suspend();

private:
  /// Holds a fiber without ever destroying it, which would unwind it.
  union Handle {
    Handle() : fiber() {}
    Handle(const Handle&) = delete;
    Handle& operator=(const Handle&) = delete;
    ~Handle() {}
    boost::context::fiber fiber;
  };

  /// As the Itanium C++ ABI lays them out.
  struct Exceptions {
    void* caught;
    unsigned uncaught;
  };

  void swap_exceptions();
  void drop();
  void entered();

  boost::context::stack_context stack_;
  std::function<void()> function_;
  Handle inside_;
  Handle outside_;
  Exceptions exceptions_{};
  // What sanitizers need to follow the switches.
  const char* deepest_frame_ = nullptr;
  void* fake_stack_inside_ = nullptr;
  const void* outside_bottom_ = nullptr;
  std::size_t outside_size_ = 0;
  void* race_state_inside_ = nullptr;
  void* race_state_outside_ = nullptr;
};

} // namespace aqlsim

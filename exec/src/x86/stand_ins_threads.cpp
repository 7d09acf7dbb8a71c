// Threads that a thread starts. Each exists from the beginning of a run, and waits for its parent to hand it a
// function.
#include "x86/stand_ins.hpp"

#include <pthread.h>

namespace aqlsim::x86 {
namespace {

using Child = ThreadState::Child;

Child::Phase wait_while(const Child& child, Child::Phase phase) {
  Child::Phase now = phase;
  while (now == phase) {
    __atomic_load(&child.phase, &now, __ATOMIC_ACQUIRE);
  }
  return now;
}

/// A full fence, as the kernel's own work is.
void enter(Child& child, Child::Phase phase) { __atomic_store(&child.phase, &phase, __ATOMIC_SEQ_CST); }

int create(pthread_t* handle, const pthread_attr_t* /*attributes*/, void* (*function)(void*), void* argument) {
  ThreadState& state = own_state();
  if (state.children_started == state.children.size()) {
    ask(Request::refuse, "a thread that starts more than 16 others");
  }
  Child& child = state.children[state.children_started++];
  ask(Request::child, &child);
  child.function = function;
  child.value = argument;
  *handle = address_of(&child).value;
  enter(child, Child::Phase::running);
  return 0;
}

int join(Child* child, void** result) {
  wait_while(*child, Child::Phase::running);
  if (result != nullptr) {
    *result = child->value;
  }
  return 0;
}

int detach() { return 0; }

std::uint64_t identify() {
  const std::uint64_t own = ask(Request::identity);
  return own_state().as_child != nullptr ? address_of(own_state().as_child).value : own;
}

int describe(pthread_t /*thread*/, pthread_attr_t* attributes) {
  pthread_attr_init(attributes);
  return pthread_attr_setstack(attributes, pointer_to<void>(own_area()->stack_limit()), ThreadArea::stack_size.value);
}

void run_destructors() {
  while (const ThreadState::Destructor* destructor = own_state().destructors) {
    own_state().destructors = destructor->next;
    destructor->function(destructor->object);
  }
}

int add_destructor(void (*function)(void*), void* object) {
  ThreadState::Destructor*& first = own_state().destructors;
  first = new (allocate(sizeof *first)) ThreadState::Destructor{function, object, first};
  return 0;
}

} // namespace

void run_thread(void (*function)(const void*), const void* argument) {
  function(argument);
  run_destructors();
  // Children that other runs start must not wait for ever in this one.
  ThreadState& state = own_state();
  for (std::uint64_t index = state.children_started, known = ask(Request::children); index < known; ++index) {
    enter(state.children[index], Child::Phase::ended);
  }
}

void Runtime::run_child(const void* place) {
  Child& child = **static_cast<Child* const*>(place);
  if (wait_while(child, Child::Phase::unborn) == Child::Phase::running) {
    own_state().as_child = &child;
    child.value = child.function(child.value);
    run_destructors();
    enter(child, Child::Phase::ended);
  }
}

std::vector<StandIn> thread_stand_ins() {
  return {{"pthread_create", create}, {"pthread_join", join},           {"pthread_detach", detach},
          {"pthread_self", identify}, {"pthread_getattr_np", describe}, {"__cxa_thread_atexit_impl", add_destructor}};
}

} // namespace aqlsim::x86

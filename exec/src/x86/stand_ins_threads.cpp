// Threads that a thread starts. Each exists from the beginning of a run, and waits for its parent to hand it a
// function.
#include "x86/stand_ins.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <cerrno>
#include <climits>

namespace aqlsim::x86 {
namespace {

using Child = ThreadState::Child;
using KeyValue = ThreadState::KeyValue;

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

void exit_early() { ask(Request::refuse, "pthread_exit; return from the thread's function instead"); }

/// An entry of the table that glibc keeps for pthread_key_create, and shows to debuggers.
struct Key {
  /// Odd while the key exists.
  std::uint64_t generation;
  void (*destructor)(void*);
};

const Key& key_at(pthread_key_t key) {
  const Address table{outside([] { return address_of(dlsym(RTLD_DEFAULT, "__pthread_keys")).value; })};
  if (table == Address{}) {
    ask(Request::refuse, "pthread_setspecific, with a C library that does not show the destructors of its keys");
  }
  return pointer_to<const Key>(table)[key];
}

KeyValue* find_value(pthread_key_t key) {
  KeyValue* entry = own_state().key_values;
  while (entry != nullptr && (entry->key != key || entry->generation != key_at(key).generation)) {
    entry = entry->next;
  }
  return entry;
}

void* get_specific(pthread_key_t key) {
  const KeyValue* const entry = find_value(key);
  return entry != nullptr ? entry->value : nullptr;
}

int set_specific(pthread_key_t key, void* value) {
  if (KeyValue* const entry = find_value(key)) {
    entry->value = value;
  } else if (key < PTHREAD_KEYS_MAX && key_at(key).generation % 2 == 1) {
    // In the order of the keys, which is the one in which glibc destroys the values.
    KeyValue** link = &own_state().key_values;
    while (*link != nullptr && (*link)->key < key) {
      link = &(*link)->next;
    }
    *link = new (allocate(sizeof(KeyValue))) KeyValue{key, key_at(key).generation, value, *link};
  } else {
    return EINVAL;
  }
  return 0;
}

/// A destructor may set values again, so there are several rounds.
void destroy_key_values() {
  for (int round = 0; round < PTHREAD_DESTRUCTOR_ITERATIONS; ++round) {
    for (KeyValue* entry = own_state().key_values; entry != nullptr; entry = entry->next) {
      if (void* const value = std::exchange(entry->value, nullptr)) {
        if (const Key& key = key_at(entry->key); key.generation == entry->generation && key.destructor != nullptr) {
          key.destructor(value);
        }
      }
    }
  }
}

void run_destructors() {
  while (const ThreadState::Destructor* destructor = own_state().destructors) {
    own_state().destructors = destructor->next;
    destructor->function(destructor->object);
  }
  destroy_key_values();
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
  return {{"pthread_create", create},           {"pthread_join", join},
          {"pthread_detach", detach},           {"pthread_self", identify},
          {"pthread_getattr_np", describe},     {"__cxa_thread_atexit_impl", add_destructor},
          {"pthread_exit", exit_early},         {"pthread_getspecific", get_specific},
          {"pthread_setspecific", set_specific}};
}

} // namespace aqlsim::x86

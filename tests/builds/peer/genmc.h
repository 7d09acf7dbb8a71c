// What a program written for the GenMC model checker needs of its header, to start threads.
#pragma once

#include <pthread.h>

// NOLINTBEGIN: this is C, and the names are GenMC's.
static inline pthread_t __VERIFIER_spawn(void* (*function)(void*), void* argument) {
  pthread_t thread;
  pthread_create(&thread, 0, function, argument);
  return thread;
}
#define __VERIFIER_spawn_symmetric(function, argument, twin) __VERIFIER_spawn(function, argument)
// NOLINTEND

// Mutexes and semaphores as spin loops. glibc's own also count their users and waiters, which multiplies the
// states of a search and changes no outcome. Like glibc's, these lock and unlock with a locked instruction.
#include "x86/stand_ins.hpp"

#include <pthread.h>
#include <semaphore.h>

#include <algorithm>
#include <cerrno>

namespace aqlsim::x86 {
namespace {

/// Where the thread counts how deeply it holds a mutex that knows its owner. Null for an ordinary mutex.
ThreadState::HeldMutex* record_of(const pthread_mutex_t* mutex) {
  const int kind = mutex->__data.__kind & 3;
  if (kind != PTHREAD_MUTEX_RECURSIVE && kind != PTHREAD_MUTEX_ERRORCHECK) {
    return nullptr;
  }
  auto& held = own_state().recursive_mutexes;
  auto* record = std::ranges::find(held, mutex, &ThreadState::HeldMutex::mutex);
  record = record != held.end() ? record : std::ranges::find(held, nullptr, &ThreadState::HeldMutex::mutex);
  if (record == held.end()) {
    ask(Request::refuse, "a thread that holds more than 32 recursive mutexes");
  }
  return record;
}

int try_lock(pthread_mutex_t* mutex) {
  ThreadState::HeldMutex* const record = record_of(mutex);
  if (record != nullptr && record->depth != 0) {
    if ((mutex->__data.__kind & 3) == PTHREAD_MUTEX_ERRORCHECK) {
      return EDEADLK;
    }
  } else if (__atomic_exchange_n(&mutex->__data.__lock, 1, __ATOMIC_SEQ_CST) != 0) {
    return EBUSY;
  }
  if (record != nullptr) {
    *record = {mutex, record->depth + 1};
  }
  return 0;
}

int lock_by(pthread_mutex_t* mutex, const timespec* deadline) {
  while (true) {
    if (const int error = try_lock(mutex); error != EBUSY) {
      return error;
    }
    if (deadline != nullptr && has_passed(*deadline)) {
      return ETIMEDOUT;
    }
  }
}

int lock(pthread_mutex_t* mutex) { return lock_by(mutex, nullptr); }
int lock_by_clock(pthread_mutex_t* mutex, clockid_t /*clock*/, const timespec* deadline) {
  return lock_by(mutex, deadline);
}

int unlock(pthread_mutex_t* mutex) {
  if (ThreadState::HeldMutex* const record = record_of(mutex)) {
    if (record->depth == 0) {
      return EPERM;
    }
    if (--record->depth != 0) {
      return 0;
    }
    record->mutex = nullptr;
  }
  __atomic_exchange_n(&mutex->__data.__lock, 0, __ATOMIC_SEQ_CST);
  return 0;
}

/// glibc keeps a semaphore's value in its first word too.
std::uint32_t* value_of(sem_t* semaphore) { return reinterpret_cast<std::uint32_t*>(semaphore); }

int post(sem_t* semaphore) {
  __atomic_fetch_add(value_of(semaphore), 1, __ATOMIC_SEQ_CST);
  return 0;
}

int take_by(sem_t* semaphore, const timespec* deadline) {
  while (true) {
    std::uint32_t value = __atomic_load_n(value_of(semaphore), __ATOMIC_ACQUIRE);
    if (value == 0 && deadline != nullptr && has_passed(*deadline)) {
      errno = ETIMEDOUT;
      return -1;
    }
    if (value != 0 && __atomic_compare_exchange_n(value_of(semaphore), &value, value - 1, false, __ATOMIC_SEQ_CST,
                                                  __ATOMIC_SEQ_CST)) {
      return 0;
    }
  }
}

int take(sem_t* semaphore) { return take_by(semaphore, nullptr); }
int take_by_clock(sem_t* semaphore, clockid_t /*clock*/, const timespec* deadline) {
  return take_by(semaphore, deadline);
}

} // namespace

std::vector<StandIn> locking_stand_ins() {
  return {{"pthread_mutex_lock", lock},
          {"pthread_mutex_trylock", try_lock},
          {"pthread_mutex_timedlock", lock_by},
          {"pthread_mutex_clocklock", lock_by_clock},
          {"pthread_mutex_unlock", unlock},
          {"sem_post", post},
          {"sem_wait", take},
          {"sem_timedwait", take_by},
          {"sem_clockwait", take_by_clock}};
}

} // namespace aqlsim::x86

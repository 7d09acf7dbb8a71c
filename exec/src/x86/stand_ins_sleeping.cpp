// Condition variables and futexes. A sleeper spins until it is offered a wake-up, so one that is lost is a deadlock,
// and the search decides which sleeper takes an offer.
#include "x86/stand_ins.hpp"

#include <linux/futex.h>
#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <mutex>

namespace aqlsim::x86 {
namespace {

/// The threads asleep on one object, in a word that starts as zero. Nobody joins them while an offer is open, so only
/// those that slept at the time of a wake-up can take it.
class Sleepers {
public:
  explicit Sleepers(void* word) : word_(static_cast<std::uint32_t*>(word)) {}

  void join() {
    for (std::uint32_t state = settled(); !change(state, state + sleeper); state = settled()) {
    }
  }

  /// No wake-up comes between the test and the joining, as under the kernel's lock.
  bool join_if_equal(const std::uint32_t* value, std::uint32_t expected) {
    std::uint32_t state = settled();
    for (; !change(state, state + testing); state = settled()) {
    }
    const bool joins = __atomic_load_n(value, __ATOMIC_ACQUIRE) == expected;
    __atomic_exchange_n(word_, state + (joins ? sleeper : 0), __ATOMIC_SEQ_CST);
    return joins;
  }

  /// Returns whether it was woken in time.
  bool sleep(const timespec* deadline) {
    ask(Request::simplify, Simplification::no_spurious_wakes);
    while (true) {
      const std::uint32_t state = load();
      if (state >= offer) {
        if (change(state, state - offer - sleeper)) {
          return true;
        }
      } else if (state < testing && deadline != nullptr && has_passed(*deadline) && change(state, state - sleeper)) {
        return false;
      }
    }
  }

  /// Returns how many. With nobody asleep it is no fence, and neither is glibc's notification.
  std::uint32_t wake(std::uint32_t most) {
    while (true) {
      const std::uint32_t state = settled();
      const std::uint32_t woken = std::min(most, state / sleeper);
      if (woken == 0 || change(state, state + woken * offer)) {
        return woken;
      }
    }
  }

  /// Waits until the word counts sleepers and nothing else.
  [[nodiscard]] std::uint32_t settled() const {
    std::uint32_t state = load();
    for (; state >= testing; state = load()) {
    }
    return state;
  }

private:
  static constexpr std::uint32_t sleeper = 1;
  static constexpr std::uint32_t testing = 1U << 12U;
  static constexpr std::uint32_t offer = 1U << 16U;

  [[nodiscard]] std::uint32_t load() const { return __atomic_load_n(word_, __ATOMIC_ACQUIRE); }
  bool change(std::uint32_t from, std::uint32_t to) {
    return __atomic_compare_exchange_n(word_, &from, to, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
  }

  std::uint32_t* word_;
};

int notify_one(pthread_cond_t* condition) {
  Sleepers{condition}.wake(1);
  return 0;
}

int notify_all(pthread_cond_t* condition) {
  Sleepers{condition}.wake(~0U);
  return 0;
}

int wait_until(pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* deadline) {
  Sleepers sleepers{condition};
  sleepers.join();
  pthread_mutex_unlock(mutex);
  const bool woken = sleepers.sleep(deadline);
  pthread_mutex_lock(mutex);
  return woken ? 0 : ETIMEDOUT;
}

int wait_for_ever(pthread_cond_t* condition, pthread_mutex_t* mutex) { return wait_until(condition, mutex, nullptr); }
int wait_until_clock(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t /*clock*/, const timespec* deadline) {
  return wait_until(condition, mutex, deadline);
}

/// Like glibc's, it waits for those that were woken to leave.
int destroy(pthread_cond_t* condition) {
  static_cast<void>(Sleepers{condition}.settled());
  return 0;
}

/// A futex's own word is the user's, so its sleepers get one elsewhere.
Sleepers sleepers_on(const std::uint32_t* futex) {
  const Address word{outside([futex] {
    static std::array<std::uint64_t, 1U << 16U> words;
    static std::map<const void*, std::size_t> indices;
    static std::mutex mutex;
    const std::scoped_lock lock{mutex};
    const std::size_t index = indices.try_emplace(futex, indices.size()).first->second;
    return index < words.size() ? address_of(&words.at(index)).value : 0;
  })};
  if (word == Address{}) {
    ask(Request::refuse, "a process with more than 65,536 futexes");
  }
  return Sleepers{pointer_to<void>(word)};
}

} // namespace

long futex(std::uint32_t* word, int operation, std::uint32_t value, const timespec* timeout, std::uint32_t bits) {
  const int command = operation & FUTEX_CMD_MASK;
  const bool has_bits = command == FUTEX_WAIT_BITSET || command == FUTEX_WAKE_BITSET;
  if (has_bits ? bits != FUTEX_BITSET_MATCH_ANY : command != FUTEX_WAIT && command != FUTEX_WAKE) {
    ask(Request::refuse, "a futex operation other than a plain wait or wake");
  }
  Sleepers sleepers = sleepers_on(word);
  if (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET) {
    // The kernel has a barrier here, so that a thread which joins later sees the new value.
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    return sleepers.wake(std::max(value, 1U));
  }
  // Without bits the timeout is a duration, which the next jump of the clock outlasts.
  const bool is_relative = timeout != nullptr && !has_bits;
  const timespec deadline{.tv_sec = is_relative ? seconds_now() : 0, .tv_nsec = 1};
  if (!sleepers.join_if_equal(word, value)) {
    return -EAGAIN;
  }
  return sleepers.sleep(is_relative ? &deadline : timeout) ? 0 : -ETIMEDOUT;
}

std::vector<StandIn> sleeping_stand_ins() {
  return {{"pthread_cond_signal", notify_one},          {"pthread_cond_broadcast", notify_all},
          {"pthread_cond_wait", wait_for_ever},         {"pthread_cond_timedwait", wait_until},
          {"pthread_cond_clockwait", wait_until_clock}, {"pthread_cond_destroy", destroy}};
}

} // namespace aqlsim::x86

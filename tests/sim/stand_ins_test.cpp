// What stands in for the C library in a body: clocks, the heap, thread-specific data and signals.
#include "support.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <mutex>
#include <thread>

namespace aqlsim::test {
namespace {

using namespace std::chrono_literals;

template <class Body> Scenario copies(std::uint32_t count, Body body) {
  Scenario scenario;
  scenario.add_threads("thread", ThreadCount{count}, body);
  return scenario;
}

template <class Body> Scenario alone(Body body) { return copies(1, body); }

bool assumes(const Scenario& scenario, std::string_view part) {
  return mentions(check(scenario, on(Processor::hsa)).report(), part);
}

TEST_CASE_TEMPLATE("a deadline from outside the body lies ahead, and then passes", Clock, std::chrono::steady_clock,
                   std::chrono::system_clock) {
  const auto deadline = Clock::now() + 1h;
  const auto passed = [=] { return Clock::now() > deadline; };
  CHECK(answer(alone([=](EventPort& port) { port.require(passed(), "it is late"); })) == "assertion-failed");
  CHECK(answer(alone([=](EventPort& port) { port.require(!passed(), "it is early"); })) == "assertion-failed");
  CHECK(answer(alone([=](EventPort& port) { port.require(!passed() || passed(), "it stays late"); })) == "clean");
}

TEST_CASE("an elapsed time in 32 bits reaches its timeout, at the first jump and at the next") {
  const auto test = [](auto now) {
    const auto waiting = [now](int most_timeouts) {
      return alone([=](EventPort& port) {
        int timeouts = 0;
        for (int round = 0; round < 2; ++round) {
          const auto start = now();
          timeouts += static_cast<int>(now() - start) > 1'000'000'000 ? 1 : 0;
        }
        port.require(timeouts <= most_timeouts, "few waits time out");
      });
    };
    CHECK(answer(waiting(1)) == "assertion-failed");
    CHECK(answer(waiting(2)) == "clean");
  };
  test([] { return std::chrono::steady_clock::now().time_since_epoch() / 1ms; });
  test([] { return std::chrono::steady_clock::now().time_since_epoch() / 1ns; });
  test([] { return __builtin_ia32_rdtsc(); });
}

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDelete*): the faults are the subject.
TEST_CASE("a freed block loses its first bytes, and cannot be freed again") {
  using Block = std::array<std::uint64_t, 2>;
  const auto outer = std::make_unique<Block>(Block{5, 5});
  for (Block* const given : {outer.get(), static_cast<Block*>(nullptr)}) {
    const auto freeing = [given](int frees, std::optional<std::size_t> word_read) {
      return alone([=](EventPort& port) {
        Block* const volatile block = given != nullptr ? given : new Block{5, 5};
        for (int count = 0; count < frees; ++count) {
          delete block;
        }
        port.require(!word_read || (*block)[*word_read] == 5, "the value is there");
      });
    };
    CHECK(answer(freeing(0, 1)) == "clean");
    CHECK(answer(freeing(1, 0)) == "assertion-failed");
    CHECK(answer(freeing(1, 1)) == "assertion-failed");
    CHECK(answer(freeing(1, {})) == "clean");
    CHECK(answer(freeing(2, {})) == "assertion-failed");
    CHECK(assumes(freeing(1, {}), "has been freed") == (given != nullptr));
  }
}

TEST_CASE("a clean verdict says that it has not checked a freed block that another thread reads") {
  static std::atomic<int*> published = nullptr;
  const auto publishing = [](bool frees) {
    Scenario scenario;
    scenario.add_thread("owner", [=](EventPort&) {
      int* const block = new int[8]{};
      block[7] = 1;
      published = &block[7];
      delete[] (frees ? block : nullptr);
    });
    scenario.add_thread("reader", [](EventPort& port) {
      const int* const value = published;
      port.require(value == nullptr || *value == 1, "the value is there");
    });
    return scenario;
  };
  CHECK(assumes(publishing(true), "has been freed"));
  CHECK_FALSE(assumes(publishing(false), "has been freed"));
}
// NOLINTEND(clang-analyzer-cplusplus.NewDelete*)

TEST_CASE("copies of a body have thread-local variables at different addresses") {
  static std::atomic<std::uintptr_t> owner = 0;
  const auto claiming = [](bool expects_same) {
    return copies(2, [=](EventPort& port) {
      static thread_local int own = 0;
      const std::uintptr_t hash = reinterpret_cast<std::uintptr_t>(&own) >> 4U;
      const std::uintptr_t other = owner.exchange(hash);
      port.require(other == 0 || (other == hash) == expects_same, "the hashes compare as expected");
    });
  };
  CHECK(answer(claiming(true)) == "assertion-failed");
  CHECK(answer(claiming(false)) == "clean");
  CHECK_FALSE(assumes(claiming(false), "heap address"));
  CHECK(assumes(copies(2, [](EventPort& port) { port.require(++owner <= 2, "each counts once"); }), "heap address"));
}

TEST_CASE("the value of a key is destroyed when its thread ends") {
  static int destroyed = 0;
  pthread_key_t key{};
  REQUIRE(pthread_key_create(&key, [](void* count) { ++*static_cast<int*>(count); }) == 0);
  const auto setting = [key](int* value) {
    return alone([=](EventPort& port) {
      std::thread{[&] {
        pthread_setspecific(key, value);
        port.require(pthread_getspecific(key) == value, "the value is kept");
      }}.join();
      port.require(destroyed == 0, "nothing is destroyed");
    });
  };
  CHECK(answer(setting(&destroyed)) == "assertion-failed");
  CHECK(answer(setting(nullptr)) == "clean");
  pthread_key_delete(key);
}

TEST_CASE("an exception can leave call_once") {
  static std::once_flag once;
  const auto throwing = [](bool rethrows) {
    return alone([=](EventPort&) {
      try {
        std::call_once(once, [] { throw std::runtime_error{"not yet"}; });
      } catch (const std::runtime_error&) {
        if (rethrows) {
          throw;
        }
      }
    });
  };
  CHECK(answer(throwing(true)) == "assertion-failed");
  CHECK(answer(throwing(false)) == "clean");
}

TEST_CASE("SIGABRT is a crash, and what cannot be followed is refused in the user's terms") {
  CHECK(answer(alone([](EventPort&) { std::raise(SIGABRT); })) == "assertion-failed");
  CHECK(mentions(reason_for(alone([](EventPort&) { std::raise(SIGUSR1); })), "a signal"));
  CHECK(mentions(reason_for(alone([](EventPort&) { pthread_exit(nullptr); })), "pthread_exit"));
  CHECK(mentions(reason_for(alone([](EventPort& port) { port.require(isatty(STDOUT_FILENO) == 0, "no terminal"); })),
                 "input or output"));
}

} // namespace
} // namespace aqlsim::test

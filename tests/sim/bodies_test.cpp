// Ordinary C++ in a body: shared variables, locks, clocks, threads, raw pointers and crashes.
#include "support.hpp"

#include <aqlsim/core/writers.hpp>

#include <linux/futex.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <cstring>
#include <future>
#include <latch>
#include <mutex>
#include <shared_mutex>
#include <thread>

namespace aqlsim::test {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

template <class... Bodies> Scenario threads(Bodies... bodies) {
  Scenario scenario;
  (scenario.add_thread("thread " + std::to_string(scenario.threads.size()), bodies), ...);
  return scenario;
}

template <class Body> Scenario twice(Body body) {
  Scenario scenario;
  scenario.add_threads("thread", ThreadCount{2}, body);
  return scenario;
}

/// Two threads count, and the later one looks at the sum.
template <class Add> Scenario counting(Add add) {
  static volatile int sum = 0;
  static std::atomic<int> done = 0;
  return twice([add](EventPort& port) {
    add([] { sum = sum + 1; });
    port.require(++done < 2 || sum == 2, "no update is lost");
  });
}

TEST_CASE("a shared variable races, unless a lock guards it") {
  static std::mutex mutex;
  static std::recursive_mutex recursive;
  static std::shared_mutex shared;
  static std::atomic_flag spin;
  CHECK(answer(counting([](auto add) { add(); })) == "assertion-failed");
  CHECK(answer(counting([](auto add) { std::lock_guard{mutex}, add(); })) == "clean");
  CHECK(answer(counting([](auto add) { std::lock_guard{recursive}, std::lock_guard{recursive}, add(); })) == "clean");
  CHECK(answer(counting([](auto add) { std::lock_guard{shared}, add(); })) == "clean");
  CHECK(answer(counting([](auto add) { std::shared_lock{shared}, add(); })) == "assertion-failed");
  CHECK(answer(counting([](auto add) {
          while (spin.test_and_set()) {
            std::this_thread::yield();
          }
          add();
          spin.clear();
        })) == "clean");
}

TEST_CASE("a sample finds a race on a shared variable, with any number of jobs") {
  for (const std::uint32_t jobs : {1U, 3U}) {
    CheckOptions options = on(Processor::hsa);
    options.strategy = Strategy::random;
    options.jobs = ThreadCount{jobs};
    CHECK(answer(counting([](auto add) { add(); }), options) == "assertion-failed");
  }
}

TEST_CASE("shared variables have store buffers") {
  const auto flags = [](std::memory_order order) {
    static std::array<std::atomic<int>, 2> wants;
    static std::atomic<int> inside;
    const auto enter = [order](std::size_t own) {
      return [=](EventPort& port) {
        order == std::memory_order_seq_cst ? wants.at(own).store(1) : wants.at(own).store(1, std::memory_order_release);
        port.require(wants.at(1 - own) != 0 || ++inside == 1, "one thread enters");
      };
    };
    return threads(enter(0), enter(1));
  };
  CHECK(answer(flags(std::memory_order_release)) == "assertion-failed");
  CHECK(answer(flags(std::memory_order_seq_cst)) == "clean");
}

TEST_CASE("a counter that nobody looks at is not shared") {
  static volatile int calls = 0;
  const auto states = [](bool counts) {
    return check(twice([counts](EventPort&) { calls = calls + (counts ? 1 : 0); }), on(Processor::hsa))
        .results.front()
        .states;
  };
  CHECK(states(true) == states(false));
}

TEST_CASE("a copy of the value that was there is a write all the same") {
  static volatile int source = 0;
  static volatile int copy = 0;
  const auto copying = [](int written) {
    return threads([=](EventPort&) { source = written; }, [](EventPort&) { copy = source; },
                   [](EventPort& port) { port.require(copy == 0, "the copy is zero"); });
  };
  CHECK(answer(copying(1)) == "assertion-failed");
  CHECK(answer(copying(0)) == "clean");
}

TEST_CASE("locks taken in opposite orders deadlock") {
  static std::array<std::mutex, 2> mutexes;
  const auto taking = [](std::size_t first) {
    return [first](EventPort&) { std::lock_guard{mutexes.at(first)}, std::lock_guard{mutexes.at(1 - first)}; };
  };
  CHECK(answer(threads(taking(0), taking(1))) == "deadlock");
  CHECK(answer(threads(taking(0), taking(0))) == "clean");
}

TEST_CASE("a condition variable needs its predicate and its notification") {
  static std::mutex mutex;
  static std::condition_variable changed;
  static bool ready = false;
  const auto hand_over = [](bool tests, bool notifies) {
    return threads(
        [=](EventPort&) {
          std::unique_lock lock{mutex};
          tests ? changed.wait(lock, [] { return ready; }) : changed.wait(lock);
        },
        [=](EventPort&) {
          std::lock_guard{mutex}, ready = true;
          if (notifies) {
            changed.notify_one();
          }
        });
  };
  CHECK(mentions(check(hand_over(true, true)).report(), "does not wake without cause"));
  CHECK(answer(hand_over(true, true)) == "clean");
  CHECK(answer(hand_over(false, true)) == "deadlock");
  CHECK(answer(hand_over(true, false)) == "deadlock");
}

TEST_CASE("one notification wakes one sleeper, which may be the wrong one") {
  static std::mutex mutex;
  static std::condition_variable changed;
  static int turn = 0;
  const auto taking_turns = [](bool wakes_all) {
    const auto take = [wakes_all](int own) {
      return [=](EventPort&) {
        std::unique_lock lock{mutex};
        changed.wait(lock, [own] { return turn == own; });
        ++turn;
        wakes_all ? changed.notify_all() : changed.notify_one();
      };
    };
    return threads(take(0), take(1), take(2));
  };
  CHECK(answer(taking_turns(true)) == "clean");
  CHECK(answer(taking_turns(false)) == "deadlock");
}

TEST_CASE("a futex needs its wake, and a fence before the look at the sleepers") {
  static std::atomic<int> ready = 0;
  static std::atomic<int> sleeping = 0;
  const auto hand_over = [](std::memory_order order, bool wakes) {
    return threads(
        [](EventPort&) {
          for (sleeping = 1; ready == 0;) {
            syscall(SYS_futex, &ready, FUTEX_WAIT_PRIVATE, 0, nullptr);
          }
        },
        [=](EventPort&) {
          order == std::memory_order_seq_cst ? ready.store(1) : ready.store(1, std::memory_order_release);
          if (sleeping != 0 && wakes) {
            syscall(SYS_futex, &ready, FUTEX_WAKE_PRIVATE, 1);
          }
        });
  };
  CHECK(answer(hand_over(std::memory_order_seq_cst, true)) == "clean");
  CHECK(answer(hand_over(std::memory_order_release, true)) == "deadlock");
  CHECK(answer(hand_over(std::memory_order_seq_cst, false)) == "deadlock");
}

TEST_CASE("a wait on an atomic needs its notification, and a wait on a future can time out") {
  static std::atomic<int> ready = 0;
  const auto hand_over = [](bool notifies) {
    return threads([](EventPort&) { ready.wait(0); },
                   [=](EventPort&) {
                     ready = 1;
                     if (notifies) {
                       ready.notify_one();
                     }
                   });
  };
  CHECK(answer(hand_over(true)) == "clean");
  CHECK(answer(hand_over(false)) == "deadlock");
  std::promise<void> promise;
  const std::future<void> future = promise.get_future();
  const auto waiting = [&](bool gives_up) {
    return threads([&](EventPort&) { promise.set_value(); },
                   [&, gives_up](EventPort& port) {
                     gives_up ? static_cast<void>(future.wait_for(1s)) : future.wait();
                     port.require(future.wait_for(0s) == std::future_status::ready, "the value is there");
                   });
  };
  CHECK(answer(waiting(false)) == "clean");
  CHECK(answer(waiting(true)) == "assertion-failed");
}

TEST_CASE("a loop may poll under a lock") {
  static std::mutex mutex;
  static int value = 0;
  const auto until = [](int wanted) {
    const auto poll = [wanted](EventPort&) {
      while (std::lock_guard{mutex}, value != wanted) {
      }
    };
    return threads(poll, poll, [](EventPort&) { std::lock_guard{mutex}, value = 1; });
  };
  CHECK(answer(until(1)) == "clean");
  CHECK(check(until(2), on(Processor::hsa)).first_violation()->finding->kind == FindingKind::deadlock);
}

TEST_CASE("a thread that spins on a variable waits for the one that sets it") {
  static std::atomic<bool> set = false;
  const auto spins = [](EventPort&) {
    while (!set) {
    }
  };
  const auto backs_off = [](EventPort&) {
    for (std::uint64_t round = 0; !set; ++round) {
      if (round > 10) {
        std::this_thread::sleep_for(1s);
      }
    }
  };
  const auto sets = [](EventPort& port) {
    port.load(port[BufferId{}]);
    set = true;
  };
  for (Scenario scenario : {threads(spins, sets), threads(backs_off, sets)}) {
    scenario.add_buffer();
    CHECK(answer(scenario) == "clean");
  }
  CHECK(answer(threads(spins)) == "deadlock");
}

TEST_CASE("each thread has its own thread-local variables, heap and identity") {
  static std::atomic<int*> first_block = nullptr;
  static std::atomic<std::thread::id> first_id;
  CHECK(answer(twice([](EventPort& port) {
          thread_local int uses = 0;
          port.require(++uses == 1, "it is the thread's own");
          port.require(first_id.exchange(std::this_thread::get_id()) != std::this_thread::get_id(), "ids differ");
        })) == "clean");
  const auto publishing = [](int expected) {
    return twice([expected](EventPort& port) {
      int* const own = new int{7};
      const int* const other = first_block.exchange(own);
      port.require(other == nullptr || (other != own && *other == expected), "the other's block is seen");
    });
  };
  CHECK(answer(publishing(7)) == "clean");
  CHECK(answer(publishing(0)) == "assertion-failed");
}

TEST_CASE("threads of one group can tell their memory apart through a pointer with a tag") {
  static std::atomic<std::uint64_t> top = 0;
  CHECK(answer(twice([](EventPort& port) {
          const int own = 0;
          const std::uint64_t tagged = address_of(&own).value << 16U | 1U;
          port.require(top.exchange(tagged) != tagged, "the other's address is another");
        })) == "clean");
}

TEST_CASE("a semaphore, a latch and a future hand over, and their timeouts are taken") {
  static sem_t posted;
  sem_init(&posted, 0, 0);
  const auto waits = [](EventPort&) { sem_wait(&posted); };
  CHECK(answer(threads(waits, [](EventPort&) { sem_post(&posted); })) == "clean");
  CHECK(answer(threads(waits, [](EventPort&) {})) == "deadlock");
  static std::latch both{2};
  CHECK(answer(twice([](EventPort&) { both.arrive_and_wait(); })) == "clean");
  const auto asking = [](bool is_patient) {
    return threads([is_patient](EventPort& port) {
      std::future<int> value = std::async(std::launch::async, [] { return 7; });
      port.require(is_patient || value.wait_for(1s) == std::future_status::ready, "it comes in time");
      port.require(value.get() == 7, "it is the value");
    });
  };
  CHECK(answer(asking(true)) == "clean");
  CHECK(answer(asking(false)) == "assertion-failed");
}

TEST_CASE("a static variable is initialised once") {
  static std::atomic<int> initialisations = 0;
  CHECK(answer(twice([](EventPort& port) {
          static const int number = ++initialisations;
          port.require(number == 1, "one thread initialises it");
        })) == "clean");
}

TEST_CASE("a body may start threads") {
  const auto sharing = [](bool joins_first) {
    return threads([joins_first](EventPort& port) {
      std::atomic<int> value = 0;
      std::thread child{[&value] { value = 1; }};
      if (joins_first) {
        child.join();
      }
      port.require(value == 1, "the child has run");
      if (!joins_first) {
        child.join();
      }
    });
  };
  CHECK(answer(sharing(true)) == "clean");
  CHECK(answer(sharing(false)) == "assertion-failed");
  static std::atomic<bool> wanted = false;
  CHECK(answer(threads([](EventPort&) { wanted ? std::thread{[] {}}.join() : void(); },
                       [](EventPort&) { wanted = true; })) == "clean");
}

/// Three packets for two slots. `rest(port, queue, id, round)` returns whether to go on waiting for room.
template <class Rest> Scenario waiting_for_room(Rest rest) {
  return one_producer(
      [rest](EventPort& port, const Queue& queue) {
        for (PacketId id; id.value < 3; ++id.value) {
          Rest own = rest;
          for (int round = 0; id.value - port.load(queue.read_index) >= 2 && own(port, queue, id, round); ++round) {
          }
          const Packet packet = port.probe(id);
          publish(port, queue, {}, id, std::span{&packet, 1});
          port.store(queue.write_index, id.value + 1);
          port.ring(queue, id);
        }
      },
      {.slots = SlotCount{2}});
}

TEST_CASE("every timeout is taken in some run, however long it is") {
  const auto patience = [](Clock::duration limit, bool gives_up) {
    return waiting_for_room(
        [=, start = std::optional<Clock::time_point>{}](EventPort&, const Queue&, PacketId, int) mutable {
          start = start.value_or(Clock::now());
          return Clock::now() - *start < limit || !gives_up;
        });
  };
  CHECK(answer(patience(1us, true)) == "slot-overwritten");
  CHECK(answer(patience(24h, true)) == "slot-overwritten");
  CHECK(answer(patience(1s, false)) == "clean");
}

TEST_CASE("a delay always ends, and a loop that only looks at a clock can still hang") {
  CHECK(answer(threads([](EventPort&) {
          for (int count = 0; count < 3; ++count) {
            for (const Clock::time_point end = Clock::now() + 1ms; Clock::now() < end;) {
            }
          }
        })) == "clean");
  CHECK(check(one_producer([](EventPort& port, const Queue& queue) {
                while (port.load(queue.read_index) == 0) {
                  Clock::now();
                }
              }),
              on(Processor::hsa))
            .verdict() != Verdict::clean);
}

TEST_CASE("a wait may back off, yield now and then, or ring again") {
  CHECK(answer(waiting_for_room(
            [](EventPort&, const Queue&, PacketId, int round) { return round < 50 || usleep(10) == 0; })) == "clean");
  CHECK(answer(waiting_for_room([](EventPort&, const Queue&, PacketId, int round) {
          return (round & 63) != 0 || sched_yield() == 0;
        })) == "clean");
  CHECK(answer(waiting_for_room([](EventPort& port, const Queue& queue, PacketId id, int) {
          return port.ring(queue, PacketId{id.value - 1}), true;
        })) == "clean");
  CHECK(answer(waiting_for_room([](EventPort&, const Queue&, PacketId, int round) { return round != 1'000'000; })) ==
        "slot-overwritten");
}

TEST_CASE("raw pointers and instructions reach the scenario's objects") {
  const auto streaming = [](bool fenced) {
    return one_producer([fenced](EventPort& port, const Queue& queue) {
      NativePort native;
      const Packet packet = port.probe({});
      publish(native, queue, {.kind = WriterKind::nt, .omit = {.body = !fenced}}, {}, std::span{&packet, 1});
      *pointer_to<std::atomic<std::uint64_t>>(queue.write_index) = 1;
      std::memset(pointer_to<void>(queue.doorbell), 0, 8);
    });
  };
  CHECK(answer(streaming(true)) == "clean");
  CHECK(answer(streaming(false)) == "torn-packet");
}

TEST_CASE("a crash is a finding, and a system call is inconclusive") {
  static std::atomic<const int*> pointer = nullptr;
  static const int target = 1;
  const Scenario racing = threads([](EventPort& port) { port.observe(static_cast<std::uint64_t>(*pointer)); },
                                  [](EventPort&) { pointer = &target; });
  CHECK(answer(racing) == "assertion-failed");
  CHECK(mentions(check(threads([](EventPort&) { std::abort(); })).report(), "it did, by abort"));
  CHECK(mentions(reason_for(threads([](EventPort&) { getppid(); })), "system call 110"));
  CHECK(answer(threads([](EventPort&) {
          for (volatile bool spins = true; spins;) {
          }
        })) == "deadlock");
}

TEST_CASE("wavefronts that share a variable of the host are inconclusive") {
  static volatile int shared = 0;
  Scenario scenario;
  const KernelId kernel = scenario.add_kernel("kernel", [](WavePort& wave) {
    shared = shared + 1;
    wave.require(shared == 1, "it is alone");
  });
  const auto launch = [kernel](EventPort& port, const Queue& queue) {
    submit(port, queue, {}, kernel_dispatch(port[kernel], 2));
  };
  CHECK(mentions(reason_for(one_producer(launch, {}, scenario)), "other than through its port"));
}

} // namespace
} // namespace aqlsim::test

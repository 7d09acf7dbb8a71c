// Users' code as the search meets it: loops, remembered values, exceptions and state.
#include "support.hpp"

#include <aqlsim/core/writers.hpp>

#include <sched.h>

namespace aqlsim::test {
namespace {

/// A writer counts a word up to 3, and `read(port, word)` looks on.
template <class Read> Scenario watching_a_counter(Read read) {
  Scenario scenario;
  const BufferId word = scenario.add_buffer({.name = "counter"});
  scenario.add_thread("writer", [=](EventPort& port) {
    for (std::uint64_t value = 1; value <= 3; ++value) {
      port.store(port[word], value);
    }
  });
  scenario.add_thread("reader", [=](EventPort& port) { read(port, port[word]); });
  return scenario;
}

TEST_CASE("a bare spin loop waits, and deadlocks if its value never comes") {
  const auto until = [](std::uint64_t wanted) {
    return watching_a_counter([=](EventPort& port, Address word) {
      while (port.load(word) != wanted) {
        port.lfence();
      }
    });
  };
  CHECK(answer(until(3)) == "clean");
  CHECK(answer(until(2)) == "deadlock");
}

TEST_CASE("a loop over two words waits too") {
  const auto until = [](std::uint64_t wanted) {
    return watching_a_counter([=](EventPort& port, Address word) {
      while (port.load(word + Bytes{8}) == 0 && port.load(word) != wanted) {
      }
    });
  };
  CHECK(answer(until(3)) == "clean");
  CHECK(answer(until(4)) == "deadlock");
}

TEST_CASE("so does one that scans thousands of words in each round") {
  const auto until = [](std::uint64_t wanted) {
    constexpr std::uint64_t words = 1500;
    Scenario scenario = watching_a_counter([=](EventPort& port, Address first) {
      for (std::uint64_t index = 0; port.load(first + Bytes{8 * index}) != wanted; index = (index + 1) % words) {
      }
    });
    scenario.layout.buffers.front().size = Bytes{8 * words};
    return check(scenario, on(Processor::hsa)).verdict();
  };
  CHECK(until(3) == Verdict::clean);
  CHECK(until(4) == Verdict::violation);
}

TEST_CASE("a spin lock excludes, and a test followed by a store does not") {
  const auto locking = [](bool atomically) {
    Scenario scenario;
    scenario.add_threads("thread", ThreadCount{3}, [atomically, words = scenario.add_buffer()](EventPort& port) {
      while ((atomically ? port.exchange(port[words], one) : port.load(port[words])) != 0) {
      }
      port.store(port[words], one);
      port.require(port.exchange(port[words] + Bytes{8}, one) == 0, "one thread is inside");
      port.store(port[words] + Bytes{8}, one - 1);
      port.store(port[words], one - 1);
    });
    return scenario;
  };
  CHECK(answer(locking(true)) == "clean");
  CHECK(answer(locking(false)) == "assertion-failed");
}

TEST_CASE("a bounded retry gives up") {
  CHECK(answer(watching_a_counter([](EventPort& port, Address word) {
          int tries = 0;
          while (port.load(word) != 3 && ++tries < 300) {
          }
          port.require(tries < 300, "the value comes in time");
        })) == "assertion-failed");
}

TEST_CASE("one helper may wait for ever in one place and give up in another") {
  const auto poll = [](EventPort& port, Address word, std::uint64_t wanted, std::uint64_t tries) {
    while (port.load(word) < wanted && --tries != 0) {
    }
    return tries != 0;
  };
  const auto giving_up_after = [=](std::uint64_t tries) {
    return watching_a_counter([=](EventPort& port, Address word) {
      poll(port, word, 1, UINT64_MAX);
      port.store(word + Bytes{8}, one);
      port.require(poll(port, word, 3, tries), "the value comes in time");
    });
  };
  CHECK(answer(giving_up_after(100)) == "assertion-failed");
  CHECK(mentions(check(giving_up_after(UINT64_MAX)).report(), "the loop at threads_test.cpp"));
}

TEST_CASE("a loop that gives up very late does give up") {
  const auto giving_up = [](auto tries) {
    return watching_a_counter([=](EventPort& port, Address word) {
      decltype(tries) round = 0;
      while (port.load(word) != 3 && ++round < tries) {
      }
      port.require(round < tries, "the value comes in time");
    });
  };
  CHECK(answer(giving_up(2'000'000'000)) == "assertion-failed");
  CHECK(answer(giving_up(std::uint64_t{1} << 40U)) == "assertion-failed");
  CHECK(answer(giving_up(std::uint64_t{1} << 60U)) == "clean");
}

TEST_CASE("code may depend on which loop waited, and on a short count") {
  const auto rounds_until = [](EventPort& port, Address word, std::uint64_t wanted) {
    int rounds = 0;
    while (port.load(word) < wanted) {
      ++rounds;
    }
    return rounds;
  };
  CHECK(answer(watching_a_counter([=](EventPort& port, Address word) {
          port.require(rounds_until(port, word, 1) < 2, "no long wait");
        })) == "assertion-failed");
  CHECK(answer(watching_a_counter([=](EventPort& port, Address word) {
          const bool first = rounds_until(port, word, 1) > 0;
          port.store(word + Bytes{8}, one);
          port.require(!first || rounds_until(port, word, 2) > 0, "both loops wait, or not the first");
        })) == "assertion-failed");
}

TEST_CASE("a body may use its port inside a handler, and a large stack") {
  CHECK(answer(watching_a_counter([](EventPort& port, Address word) {
          std::array<volatile char, 2U << 20U> locals;
          locals.front() = 3;
          try {
            throw std::runtime_error("busy");
          } catch (const std::exception&) {
            while (port.load<char>(word) != locals.front()) {
            }
          }
        })) == "clean");
  CHECK(std::current_exception() == nullptr);
}

TEST_CASE("what a loop remembers of its failed rounds counts") {
  const auto never_sees = [](std::uint64_t unwanted) {
    return watching_a_counter([=](EventPort& port, Address word) {
      bool seen = false;
      for (std::uint64_t value = 0; (value = port.load(word)) != 3;) {
        seen = seen || value == unwanted;
      }
      port.require(!seen, "the value was skipped");
    });
  };
  CHECK(answer(never_sees(2)) == "assertion-failed");
  CHECK(answer(never_sees(7)) == "clean");
}

TEST_CASE("a loop that shows its count is inconclusive") {
  CHECK(mentions(reason_for(watching_a_counter([](EventPort& port, Address word) {
                   std::uint64_t rounds = 0;
                   while (port.load(word) != 3) {
                     ++rounds;
                   }
                   port.store(word + Bytes{8}, rounds);
                 })),
                 "how long it waited"));
}

TEST_CASE("a count may choose what makes no difference, and still choose what does") {
  const auto yielding = [](std::uint64_t tries, std::uint64_t odd_round) {
    return watching_a_counter([=](EventPort& port, Address word) {
      bool was_odd = false;
      for (std::uint64_t round = 1; port.load(word) != 3; ++round) {
        if (round % 1000 == 0) {
          sched_yield();
        }
        if (odd_round != 0 && round % 512 == odd_round) {
          was_odd = sched_yield() == 0;
        }
        port.require(round < tries, "the value comes in time");
      }
      port.require(!was_odd, "that round never came");
    });
  };
  CHECK(answer(yielding(UINT64_MAX, 0)) == "clean");
  CHECK(answer(yielding(1U << 30U, 0)) == "assertion-failed");
  CHECK(answer(yielding(UINT64_MAX, 300)) == "assertion-failed");
}

TEST_CASE("a value that is used only much later is not forgotten") {
  const auto never_sees = [](std::uint64_t first_unwanted, std::uint64_t second_unwanted) {
    return watching_a_counter([=](EventPort& port, Address word) {
      std::array<std::uint64_t, 2> seen{};
      for (std::uint64_t& value : seen) {
        value = port.load(word);
        port.store(word + Bytes{8}, one);
      }
      port.load(word + Bytes{16});
      port.require(seen != std::array{first_unwanted, second_unwanted}, "not these two");
    });
  };
  for (std::uint64_t first = 0; first <= 3; ++first) {
    for (std::uint64_t second = 0; second <= 3; ++second) {
      CHECK(answer(never_sees(first, second)) == (first <= second ? "assertion-failed" : "clean"));
    }
  }
}

TEST_CASE("an exception is a finding, and noexcept code may be cut short") {
  CHECK(answer(watching_a_counter([](EventPort& port, Address word) {
          if (port.load(word) == 2) {
            throw std::runtime_error("two");
          }
        })) == "assertion-failed");
  CHECK(answer(watching_a_counter([](EventPort& port, Address word) noexcept {
          const std::vector<std::uint64_t> held(16, 3);
          while (port.load(word) != held.back()) {
          }
        })) == "clean");
}

TEST_CASE("every run starts from the process as it is, and leaves it so") {
  std::uint64_t runs = 0;
  CHECK(answer(watching_a_counter([&runs](EventPort& port, Address word) {
          port.load(word);
          port.require(++runs == 1, "this is the first run");
        })) == "clean");
  CHECK(runs == 0);
}

TEST_CASE("what the model leaves out is inconclusive") {
  CHECK(
      mentions(reason_for(one_producer([](EventPort& port, const Queue& queue) { port.store(queue.read_index, one); })),
               "read index"));
  CHECK(mentions(reason_for(one_producer([](EventPort& port, const Queue& queue) { port.load(queue.doorbell); })),
                 "doorbell"));
  CHECK(mentions(reason_for(watching_a_counter([](EventPort& port, Address word) { port.load(word + Bytes{4}); })),
                 "crosses"));
}

TEST_CASE("a locked write to the kernargs of a prefetched packet is stale") {
  const auto exchanging = [](bool in_kernargs) {
    Scenario scenario;
    const QueueId id = scenario.add_queue();
    const std::array buffers{scenario.add_buffer({.initial = {0}}), scenario.add_buffer()};
    scenario.add_thread("second", [=](EventPort& port) {
      KernelDispatch dispatch = port.probe(PacketId{1});
      dispatch.kernarg_address = port[buffers[0]];
      publish(port, port[id], {}, PacketId{1}, std::array{Packet{dispatch}});
      port.store(port[id].committed, one);
    });
    scenario.add_thread("first", [=](EventPort& port) {
      port.exchange(port[buffers[in_kernargs ? 0 : 1]], one);
      publish(port, port[id], {}, PacketId{0}, std::array{Packet{port.probe(PacketId{0})}});
      port.wait(port[id].committed, equal_to(1));
      port.store(port[id].write_index, one + 1);
      port.ring(port[id], PacketId{1});
    });
    return scenario;
  };
  CHECK(answer(exchanging(true)) == "stale-kernarg");
  CHECK(answer(exchanging(false)) == "clean");
}

TEST_CASE("kernargs that the L2 may hold are inconclusive without a system acquire") {
  const auto acquiring = [](FenceScope scope) {
    Scenario scenario;
    const BufferId kernargs = scenario.add_buffer({.coherence = Coherence::coarse_grained, .initial = {0}});
    const auto body = [=](EventPort& port, const Queue& queue) {
      KernelDispatch dispatch = port.probe({}, port[kernargs]);
      dispatch.header = make_header(PacketType::kernel_dispatch, {.acquire = scope});
      submit(port, queue, {}, dispatch);
    };
    return one_producer(body, {}, scenario);
  };
  CHECK(mentions(reason_for(acquiring(FenceScope::agent)), "L2"));
  CHECK(answer(acquiring(FenceScope::system)) == "clean");
}

} // namespace
} // namespace aqlsim::test

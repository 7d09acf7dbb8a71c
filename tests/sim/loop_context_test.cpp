// A loop's bound or effect may show only in one use of it, with one value, or on one way out.
#include "support.hpp"

namespace aqlsim::test {
namespace {

constexpr std::uint64_t for_ever = UINT64_MAX;

[[gnu::noinline]] bool wait_for(EventPort& port, Address word, std::uint64_t wanted, std::uint64_t tries) {
  while (port.load(word) < wanted && --tries != 0) {
  }
  return tries != 0;
}

/// One thread counts the first word up to 2, and another sets the second.
template <class Read> Scenario beside_two_writers(Read read) {
  Scenario scenario;
  const BufferId words = scenario.add_buffer();
  scenario.add_thread("reader", [=](EventPort& port) { read(port, port[words], port[words] + Bytes{8}); });
  scenario.add_thread("counter", [=](EventPort& port) {
    port.store(port[words], one);
    port.store(port[words], one + 1);
  });
  scenario.add_thread("setter", [=](EventPort& port) { port.store(port[words] + Bytes{8}, one); });
  return scenario;
}

TEST_CASE("a timeout that an earlier, merged value chooses is found") {
  const auto when_closing = [](std::uint64_t tries) {
    return beside_two_writers([=](EventPort& port, Address count, Address closing) {
      const bool hurries = port.load(closing) != 0;
      port.store(count + Bytes{16}, one);
      port.require(wait_for(port, count, 1, hurries ? tries : for_ever), "the count comes in time");
    });
  };
  CHECK(answer(when_closing(100)) == "assertion-failed");
  CHECK(answer(when_closing(100'000)) == "assertion-failed");
  CHECK(answer(when_closing(for_ever)) == "clean");
}

TEST_CASE("a late timeout in a helper's second use is found") {
  const auto second_use = [](std::uint64_t tries) {
    return beside_two_writers([=](EventPort& port, Address count, Address) {
      wait_for(port, count, 1, for_ever);
      port.store(count + Bytes{16}, one);
      port.require(wait_for(port, count, 2, tries), "the count comes in time");
    });
  };
  CHECK(answer(second_use(100'000)) == "assertion-failed");
  CHECK(answer(second_use(for_ever)) == "clean");
}

TEST_CASE("a timeout that runs only at one value is found") {
  const auto after_progress = [](std::uint64_t tries) {
    return beside_two_writers([=](EventPort& port, Address count, Address) {
      for (std::uint64_t value = 0, stalled = 0; (value = port.load(count)) != 2;) {
        port.require(value == 0 || ++stalled < tries, "progress goes on");
      }
    });
  };
  CHECK(answer(after_progress(1000)) == "assertion-failed");
  CHECK(answer(after_progress(for_ever)) == "clean");
}

TEST_CASE("a count that shows on only one way out of a loop, or after one later value, is not forgotten") {
  const auto shown_at = [](std::uint64_t last_count, std::uint64_t later_flag) {
    return beside_two_writers([=](EventPort& port, Address count, Address flag) {
      std::uint64_t spins = 0;
      std::uint64_t value = 0;
      while ((value = port.load(count)) == 0) {
        ++spins;
      }
      port.require(port.load(flag) != later_flag || value != last_count || spins < 100, "the wait was short");
    });
  };
  for (const std::uint64_t last_count : {1U, 2U}) {
    for (const std::uint64_t later_flag : {0U, 1U}) {
      CHECK(answer(shown_at(last_count, later_flag)) == "assertion-failed");
    }
  }
  CHECK(answer(shown_at(3, 0)) == "clean");
}

TEST_CASE("a loop with a long back-off still waits") {
  const auto until = [](std::uint64_t wanted, int fences) {
    return beside_two_writers([=](EventPort& port, Address count, Address) {
      while (port.load(count) != wanted) {
        for (int fence = 0; fence < fences; ++fence) {
          port.lfence();
        }
      }
    });
  };
  CHECK(answer(until(3, 1100)) == "deadlock");
  CHECK(answer(until(2, 2)) == "clean");
}

TEST_CASE("a loop that only pauses is a finding, not a hang") {
  const auto pausing = [](std::uint64_t times) {
    return beside_two_writers([=](EventPort& port, Address, Address) {
      for (std::uint64_t pause = 0; pause < times; ++pause) {
        port.pause();
      }
    });
  };
  CHECK(check(pausing(for_ever), on(Processor::hsa)).verdict() == Verdict::violation);
  CHECK(answer(pausing(1000)) == "clean");
}

} // namespace
} // namespace aqlsim::test

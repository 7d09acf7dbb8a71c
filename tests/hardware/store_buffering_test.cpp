#include "showing.hpp"

using namespace aqlsim;
using namespace aqlsim::test;

TEST_CASE("a load passes a store to ordinary memory, but not to memory that the scenario calls uncached" *
          doctest::skip(has_one_cpu())) {
  check_pair(FindingKind::assertion_failed, [](bool broken) {
    Scenario scenario;
    const MemoryType type = broken ? MemoryType::write_back : MemoryType::uncached;
    const std::array flags{scenario.add_buffer({.type = type}), scenario.add_buffer({.type = type})};
    const BufferId winners = scenario.add_buffer();
    for (const std::size_t own : {0U, 1U}) {
      scenario.add_thread("thread", [=](auto& port) {
        port.store(port[flags.at(own)], 1);
        if (port.template load<int>(port[flags.at(1 - own)]) == 0) {
          port.require(port.fetch_add(port[winners], 1) == 0, "one thread at most is alone");
        }
      });
    }
    return scenario;
  });
}

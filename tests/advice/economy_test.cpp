#include "support.hpp"

#include <algorithm>
#include <bit>
#include <random>

namespace aqlsim::test {
namespace {

const FenceUse& use_of(const Advice& advice, EventKind kind) {
  const auto use = std::ranges::find(advice.fences, kind, [](const FenceUse& each) { return each.removal.event; });
  REQUIRE(use != advice.fences.end());
  return *use;
}

/// Stores to distinct words, some of them non-temporal, and pairs that a reader must see in order.
struct StorePlan {
  static constexpr std::size_t stores = 6;

  std::array<bool, stores> non_temporal{};
  std::vector<std::pair<std::size_t, std::size_t>> in_order;

  explicit StorePlan(std::mt19937& random) {
    std::ranges::generate(non_temporal, [&random] { return random() % 3 != 0; });
    for (int pair = 0; pair < 3; ++pair) {
      const std::size_t later = 1 + random() % (stores - 1);
      in_order.emplace_back(random() % later, later);
    }
  }

  /// Bit i of `fences` puts an sfence in front of store i.
  [[nodiscard]] Scenario with(unsigned fences) const {
    Scenario scenario;
    const BufferId words = scenario.add_buffer();
    scenario.add_thread("writer", [=, weak = non_temporal](EventPort& port) {
      for (std::size_t index = 0; index < stores; ++index) {
        if ((fences >> index & 1U) != 0) {
          port.sfence(at_line(index + 1));
        }
        if (weak[index]) {
          port.store_nt(port[words] + Bytes{8 * index}, 1, at_line(index + 1));
        } else {
          port.store(port[words] + Bytes{8 * index}, 1, at_line(index + 1));
        }
      }
    });
    for (const auto& pair : in_order) {
      scenario.add_thread("reader", [=](EventPort& port) {
        port.wait<int>(port[words] + Bytes{8 * pair.second}, equal_to(1));
        port.require(port.load<int>(port[words] + Bytes{8 * pair.first}) == 1, "the earlier store has landed");
      });
    }
    return scenario;
  }

  [[nodiscard]] std::size_t fewest_fences() const {
    int fewest = stores;
    for (unsigned fences = 0; fences < 1U << stores; fences += 2) {
      if (std::popcount(fences) < fewest && check(with(fences), only_amd).clean()) {
        fewest = std::popcount(fences);
      }
    }
    return static_cast<std::size_t>(fewest);
  }
};

} // namespace

TEST_CASE("adding fences and removing them both end at the minimum that trying every set gives") {
  std::mt19937 random{6};
  std::size_t most = 0;
  for (int round = 0; round < 40; ++round) {
    const StorePlan plan{random};
    const std::size_t fewest = plan.fewest_fences();
    most = std::max(most, fewest);
    INFO("round ", round);
    const Advice adding = advise(plan.with(0), only_amd);
    CHECK((adding.repair ? adding.repair->changes.size() : 0) == fewest);
    const Scenario fenced = plan.with(~0U);
    const Advice removing = advise(fenced, only_amd);
    REQUIRE(removing.economy);
    CHECK(StorePlan::stores - removing.economy->changes.size() == fewest);
    CHECK(check(with_changes(fenced, removing.economy->changes), only_amd).clean());
  }
  CHECK(most >= 3);
}

TEST_CASE("two fences that can each go cannot both go") {
  Scenario scenario;
  const BufferId words = scenario.add_buffer();
  scenario.add_thread("writer", [=](EventPort& port) {
    port.store_nt(port[words], 1);
    port.mfence();
    port.sfence();
    port.store(port[words] + Bytes{8}, 1);
  });
  scenario.add_thread("reader", [=](EventPort& port) {
    port.wait<int>(port[words] + Bytes{8}, equal_to(1));
    port.require(port.load<int>(port[words]) == 1, "the data has arrived");
  });
  const Advice advice = advise(scenario);
  CHECK(use_of(advice, EventKind::mfence).without.verdict == Verdict::clean);
  CHECK(use_of(advice, EventKind::sfence).without.verdict == Verdict::clean);
  REQUIRE(advice.economy);
  REQUIRE(advice.economy->changes.size() == 1);
  CHECK(advice.economy->changes[0].event == EventKind::mfence);

  const Advice lone = advise(with_changes(scenario, {&use_of(advice, EventKind::sfence).removal, 1}));
  REQUIRE(use_of(lone, EventKind::mfence).weaker);
  CHECK(use_of(lone, EventKind::mfence).weaker->event == EventKind::sfence);
}

TEST_CASE("a writer whose fences are all needed is left alone") {
  const Advice advice = advise(named("movdir64b-ordered"));
  CHECK(advice.fences.size() == 3);
  for (const FenceUse& use : advice.fences) {
    CHECK(use.without.verdict == Verdict::violation);
  }
  CHECK(!advice.economy);
}

TEST_CASE("the acquire before peer memory can go if that is uncached, and not if it is cached") {
  const Advice uncached = advise(named("epoch-needless-acquire"), only_amd);
  CHECK(use_of(uncached, EventKind::acquire).without.verdict == Verdict::clean);
  CHECK(use_of(uncached, EventKind::acquire).saved->run.count() > 0);

  const Advice cached = advise(named("epoch-cached-acquire"), only_amd);
  REQUIRE(use_of(cached, EventKind::acquire).without.finding);
  CHECK(use_of(cached, EventKind::acquire).without.finding->kind == FindingKind::stale_read);
}

TEST_CASE("an HDP flush can go over xGMI, and not over PCIe") {
  Scenario scenario = named("device-kernargs-hdp-flush");
  CHECK(use_of(advise(scenario), EventKind::load).without.verdict == Verdict::violation);
  scenario.layout.gpus.front().link = HostLink::xgmi;
  const Advice advice = advise(scenario);
  CHECK(use_of(advice, EventKind::load).without.verdict == Verdict::clean);
  CHECK(use_of(advice, EventKind::load).saved->host.count() > 0);
}

TEST_CASE("a fence whose removal is inconclusive is not said to be spare") {
  Scenario scenario;
  const QueueId queue = scenario.add_queue();
  const BufferId flag = scenario.add_buffer();
  const BufferId data = scenario.add_buffer();
  scenario.add_thread("writer", [=](EventPort& port) {
    port.store_nt(port[data], 1);
    port.sfence();
    port.store(port[flag], 1);
  });
  scenario.add_thread("reader", [=](EventPort& port) {
    port.wait<int>(port[flag], equal_to(1));
    if (port.load<int>(port[data]) == 0) {
      port.load(port[queue].doorbell); // not modelled
    }
  });
  const Advice advice = advise(scenario);
  CHECK(use_of(advice, EventKind::sfence).without.verdict == Verdict::inconclusive);
  CHECK(!advice.economy);
}

} // namespace aqlsim::test

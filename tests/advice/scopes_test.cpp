#include "support.hpp"

#include <set>

namespace aqlsim::test {
namespace {

constexpr std::array tried_scopes{Scope::single_thread, Scope::workgroup, Scope::agent, Scope::system};

/// Everything that a programmer could do around the data. A single-thread fence is none.
struct Remedy {
  Scope store{};
  bool wait = false;
  Scope release{};
  Scope acquire{};
  Scope load{};
};

Nanoseconds wave_price(EventKind kind, Scope scope) {
  return cost_of({.kind = kind, .scope = scope}, default_profile(), Issuer::wavefront);
}

Nanoseconds price_of(const Remedy& remedy) {
  using enum EventKind;
  return wave_price(store, remedy.store) - wave_price(store, {}) + wave_price(load, remedy.load) -
         wave_price(load, {}) + wave_price(release, remedy.release) + wave_price(acquire, remedy.acquire) +
         (remedy.wait ? wave_price(wait_for_memory, {}) : Nanoseconds{});
}

Nanoseconds price_of(const std::vector<FenceChange>& changes) {
  Nanoseconds total{};
  for (const FenceChange& change : changes) {
    total += wave_price(change.event, change.scope);
    total -= change.kind == ChangeKind::replace ? wave_price(change.at->kind, change.at->scope) : Nanoseconds{};
  }
  return total;
}

struct Channel {
  Architecture architecture;
  Coherence coherence;
  GpuId receiver;

  [[nodiscard]] Scenario with(Remedy remedy) const {
    Scenario scenario;
    scenario.layout.gpus.assign(receiver.value + 1, {architecture});
    const std::array queues{scenario.add_queue(), scenario.add_queue({.gpu = receiver})};
    const BufferId data = scenario.add_buffer({.coherence = coherence, .home = GpuId{0}});
    const BufferId flag = scenario.add_buffer({.coherence = Coherence::uncached});
    const KernelId send = scenario.add_kernel("sender", [=](WavePort& wave) {
      wave.store(wave[data], 1, {remedy.store});
      if (remedy.wait) {
        wave.wait_for_memory();
      }
      wave.release(remedy.release);
      wave.store(wave[flag], 1, bypass_caches);
    });
    const KernelId receive = scenario.add_kernel("receiver", [=](WavePort& wave) {
      wave.wait<int>(wave[flag], equal_to(1), bypass_caches);
      wave.acquire(remedy.acquire);
      wave.require(wave.load<int>(wave[data], {remedy.load}) == 1, "the data has arrived");
    });
    scenario.add_thread("host", [=](EventPort& port) {
      submit(port, port[queues[0]], {.reservation = Reservation::ordered}, kernel_dispatch(port[send]));
      submit(port, port[queues[1]], {.reservation = Reservation::ordered}, kernel_dispatch(port[receive]));
    });
    return scenario;
  }

  [[nodiscard]] Nanoseconds least_price() const {
    Nanoseconds least = Nanoseconds::max();
    for (std::size_t code = 0; code < 512; ++code) {
      const auto scope = [code](unsigned digit) { return tried_scopes.at(code >> 2 * digit & 3U); };
      const Remedy remedy{scope(0), code >= 256, scope(1), scope(2), scope(3)};
      if (price_of(remedy) < least && check(with(remedy), only_amd).clean()) {
        least = price_of(remedy);
      }
    }
    return least;
  }
};

} // namespace

TEST_CASE("between kernels, the repair costs what the cheapest of all remedies does") {
  for (const Architecture architecture : {Architecture::gfx90a, Architecture::gfx942}) {
    for (const Coherence coherence : {Coherence::fine_grained, Coherence::coarse_grained, Coherence::uncached}) {
      for (const GpuId receiver : {GpuId{0}, GpuId{1}}) {
        const Channel channel{architecture, coherence, receiver};
        const Scenario bare = channel.with({});
        const Advice advice = advise(bare, only_amd);
        INFO(name(architecture), " ", name(coherence), " to GPU ", receiver.value, "\n", advice.report());
        CHECK(price_of(proved_repair(advice, bare)).count() == doctest::Approx(channel.least_price().count()));
      }
    }
  }
}

TEST_CASE("on gfx90a no access passes the L2, so coarse-grained data for a peer needs both system fences") {
  const Scenario bypassing = Channel{Architecture::gfx90a, Coherence::coarse_grained, GpuId{1}}.with(
      {Scope::system, true, {}, {}, Scope::system});
  std::set<EventKind> fences;
  for (const FenceChange& change : proved_repair(advise(bypassing, only_amd), bypassing)) {
    CHECK(change.scope == Scope::system);
    fences.insert(change.event);
  }
  CHECK(fences == std::set{EventKind::release, EventKind::acquire});
}

} // namespace aqlsim::test

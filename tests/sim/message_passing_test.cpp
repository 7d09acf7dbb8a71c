// A writer stores data and then a flag; a reader waits for the flag and then loads the data.
#include "support.hpp"

namespace aqlsim::test {
namespace {

enum class Placement : std::uint8_t { same_workgroup, same_gpu, peer_gpu, to_host, from_host };

struct Passing {
  Placement placement;
  Coherence memory;
  Architecture architecture;
  Scope release = Scope::single_thread;
  Scope acquire = Scope::single_thread;
  /// For the data.
  Access store;
  Access load;
  bool waits_for_memory = false;
  HostLink link = HostLink::pcie;
};

/// The data lives on the writer's GPU, or on the host where that takes part. The flag is always uncached.
Scenario scenario_of(const Passing& row) {
  using enum Placement;
  Scenario scenario;
  scenario.layout.gpus.assign(2, {row.architecture, row.link});
  const bool with_host = row.placement == to_host || row.placement == from_host;
  const BufferId data = scenario.add_buffer(
      {.name = "data", .coherence = row.memory, .home = with_host ? std::nullopt : std::optional{GpuId{}}});
  const BufferId flag = scenario.add_buffer({.name = "flag", .coherence = Coherence::uncached});
  const auto write = [=](WavePort& port) {
    port.store(port[data], one, row.store);
    if (row.waits_for_memory) {
      port.wait_for_memory();
    }
    port.release(row.release);
    port.store(port[flag], one, bypass_caches);
  };
  const auto read = [=](WavePort& port) {
    port.wait(port[flag], equal_to(1), bypass_caches);
    port.acquire(row.acquire);
    port.require(port.load(port[data], row.load) == 1, "the data has arrived");
  };
  const KernelId writer = scenario.add_kernel(
      "writer", [=](WavePort& port) { port.workgroup() + port.wavefront() == 0 ? write(port) : read(port); });
  const KernelId reader = scenario.add_kernel("reader", read);
  const std::array queues{scenario.add_queue(), scenario.add_queue({.gpu = GpuId{1}})};
  scenario.add_thread("host", [=](EventPort& port) {
    const Writer ordered{WriterKind::plain, Reservation::ordered};
    if (row.placement != from_host) {
      submit(port, port[queues[0]], ordered,
             kernel_dispatch(port[writer], row.placement == same_gpu ? 2 : 1, row.placement == same_workgroup ? 2 : 1));
    }
    if (row.placement == peer_gpu || row.placement == from_host) {
      submit(port, port[queues[1]], ordered, kernel_dispatch(port[reader]));
    }
    if (row.placement == from_host) {
      port.store(port[data], one);
      port.store(port[flag], one);
    } else if (row.placement == to_host) {
      port.wait(port[flag], equal_to(1));
      port.require(port.load(port[data]) == 1, "the data has arrived");
    }
  });
  return scenario;
}

/// The rule that lets the reader miss the data, if one does.
std::optional<Rule> hazard_of(const Passing& row) {
  const Scenario scenario = scenario_of(row);
  const std::string verdict = answer(scenario);
  if (verdict == "clean") {
    return std::nullopt;
  }
  REQUIRE(verdict == "stale-read");
  return check(scenario, on(Processor::hsa)).results.front().finding->rule;
}

struct NarrowestScopes {
  Placement placement;
  Coherence memory;
  Scope release_on_gfx90a;
  Scope acquire_on_gfx90a;
  Scope release_on_gfx942;
  Scope acquire_on_gfx942;
  /// What sets the acquire's scope. The release's is always set by release-writes-back.
  Rule rule;
};

constexpr Scope no_fence = Scope::single_thread;

constexpr auto narrowest_scopes = [] {
  using enum Placement;
  using enum Coherence;
  using enum Scope;
  using enum Rule;
  return std::to_array<NarrowestScopes>({
      {same_workgroup, coarse_grained, workgroup, workgroup, workgroup, workgroup, acquire_invalidates},
      {same_workgroup, fine_grained, workgroup, workgroup, workgroup, workgroup, acquire_invalidates},
      {same_workgroup, uncached, workgroup, no_fence, workgroup, no_fence, scoped_access},
      {same_gpu, coarse_grained, agent, agent, agent, agent, acquire_invalidates},
      {same_gpu, fine_grained, agent, agent, agent, agent, acquire_invalidates},
      {same_gpu, uncached, agent, no_fence, agent, no_fence, scoped_access},
      {peer_gpu, coarse_grained, system, system, system, system, acquire_invalidates},
      // gfx90a's L2 neither holds back nor keeps fine-grained memory.
      {peer_gpu, fine_grained, agent, agent, system, system, acquire_invalidates},
      {peer_gpu, uncached, agent, no_fence, agent, no_fence, scoped_access},
      {to_host, coarse_grained, system, no_fence, system, no_fence, store_order},
      // Fine-grained host memory bypasses the L2.
      {to_host, fine_grained, agent, no_fence, agent, no_fence, store_order},
      {to_host, uncached, agent, no_fence, agent, no_fence, store_order},
      {from_host, coarse_grained, no_fence, system, no_fence, system, acquire_invalidates},
      {from_host, fine_grained, no_fence, agent, no_fence, agent, acquire_invalidates},
      {from_host, uncached, no_fence, no_fence, no_fence, no_fence, scoped_access},
  });
}();

void check_every_scope(NarrowestScopes row, GpuSpec gpu) {
  const Architecture architecture = gpu.architecture;
  // These may cache fine-grained host memory in the L2.
  if ((architecture == Architecture::gfx950 || gpu.link == HostLink::apu) && row.memory == Coherence::fine_grained) {
    row.release_on_gfx942 = row.placement == Placement::to_host ? Scope::system : row.release_on_gfx942;
    row.acquire_on_gfx942 = row.placement == Placement::from_host ? Scope::system : row.acquire_on_gfx942;
  }
  const bool older = architecture == Architecture::gfx90a;
  constexpr std::array scopes{Scope::single_thread, Scope::wavefront, Scope::workgroup, Scope::agent, Scope::system};
  for (const Scope release : scopes) {
    for (const Scope acquire : scopes) {
      INFO("placement ", static_cast<int>(row.placement), ", ", name(row.memory), " (", text_of(row.rule).name, ") on ",
           name(architecture), " ", name(gpu.link), ", release ", name(release), ", acquire ", name(acquire));
      const bool released = release >= (older ? row.release_on_gfx90a : row.release_on_gfx942);
      const bool acquired = acquire >= (older ? row.acquire_on_gfx90a : row.acquire_on_gfx942);
      const std::optional<Rule> hazard =
          hazard_of({row.placement, row.memory, architecture, release, acquire, {}, {}, false, gpu.link});
      CHECK(hazard.has_value() == !(released && acquired));
      if (released != acquired) {
        CHECK((released ? hazard == Rule::stale_cache
                        : hazard == Rule::dirty_l2 || hazard == Rule::unordered_wave_stores));
      }
    }
  }
}

TEST_CASE("message passing needs the scopes in the table, and no wider ones") {
  for (const NarrowestScopes& row : narrowest_scopes) {
    check_every_scope(row, {Architecture::gfx90a});
    check_every_scope(row, {Architecture::gfx942});
    check_every_scope(row, {Architecture::gfx950});
    check_every_scope(row, {Architecture::gfx942, HostLink::apu});
  }
}

TEST_CASE("accesses that bypass the caches need a wait and no fence, from gfx942 on") {
  constexpr Access hint{.non_temporal = true};
  constexpr Access flat{.scope = Scope::system, .flat = true};
  constexpr Access agent{.scope = Scope::agent};
  struct Row {
    Placement placement;
    Access store;
    Access load;
    bool waits;
    std::optional<Rule> hazard;
  };
  for (const Architecture architecture : {Architecture::gfx942, Architecture::gfx950}) {
    for (std::size_t index = 0;
         const Row& row : std::initializer_list<Row>{
             {Placement::peer_gpu, bypass_caches, bypass_caches, true, {}},
             {Placement::peer_gpu, flat, flat, true, {}},
             {Placement::peer_gpu, bypass_caches, bypass_caches, false, Rule::unordered_wave_stores},
             {Placement::peer_gpu, {}, bypass_caches, true, Rule::dirty_l2},
             {Placement::peer_gpu, hint, bypass_caches, true, Rule::dirty_l2},
             {Placement::peer_gpu, bypass_caches, {}, true, Rule::stale_cache},
             {Placement::peer_gpu, bypass_caches, hint, true, Rule::stale_cache},
             {Placement::peer_gpu, bypass_caches, agent, true, Rule::stale_cache},
             {Placement::same_gpu, agent, agent, true, {}},
         }) {
      INFO("row ", index, " on ", name(architecture));
      CHECK(hazard_of({row.placement, Coherence::coarse_grained, architecture, no_fence, no_fence, row.store, row.load,
                       row.waits}) == row.hazard);
      ++index;
    }
  }
}

TEST_CASE("on gfx90a no access passes the L2") {
  const auto bypassing = [](Placement placement, Coherence memory, Scope release, Scope acquire) {
    return hazard_of({placement, memory, Architecture::gfx90a, release, acquire, bypass_caches, bypass_caches, true});
  };
  using enum Coherence;
  CHECK(bypassing(Placement::peer_gpu, coarse_grained, no_fence, Scope::system) == Rule::no_l2_bypass);
  CHECK(bypassing(Placement::peer_gpu, coarse_grained, Scope::system, no_fence) == Rule::no_l2_bypass);
  CHECK(!bypassing(Placement::peer_gpu, coarse_grained, Scope::system, Scope::system));
  CHECK(!bypassing(Placement::same_gpu, coarse_grained, no_fence, no_fence));
  CHECK(!bypassing(Placement::peer_gpu, fine_grained, no_fence, no_fence));
}

TEST_CASE("a verdict that needs uncached memory to bypass the L1 says so") {
  const auto assumptions = [](Access load) {
    const Passing row{Placement::peer_gpu, Coherence::uncached, Architecture::gfx942, Scope::agent, no_fence, {}, load};
    const CheckResult result = check(scenario_of(row), on(Processor::hsa));
    REQUIRE(result.clean());
    return result.report();
  };
  CHECK(mentions(assumptions({}), "L1"));
  CHECK(!mentions(assumptions(bypass_caches), "L1"));
}

} // namespace
} // namespace aqlsim::test

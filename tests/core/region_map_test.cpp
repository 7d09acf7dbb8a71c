#include <aqlsim/core/error.hpp>
#include <aqlsim/core/region_map.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <utility>

namespace aqlsim::test {
namespace {

Layout layout_of_every_kind() {
  return {.gpus = {{}, {}},
          .queues = {{.ring = MemoryType::write_combining, .gpu = GpuId{1}, .ring_in_device_memory = true}},
          .buffers = {{.name = "kernargs", .size = Bytes{100}, .coherence = Coherence::coarse_grained}},
          .signals = {{.name = "done"}},
          .kernels = {{.name = "scale"}}};
}

/// Downwards from a high address, which is an order that the simulator would not choose.
Bindings descending_bindings(const Layout& layout) {
  return bind_regions(
      layout, [next = std::uint64_t{0x7F00'0000'0000}](const Region&) mutable { return Address{next -= 0x10000}; });
}

std::string refusal_after(const std::function<void(Bindings&)>& change) {
  const Layout layout = layout_of_every_kind();
  Bindings bindings = descending_bindings(layout);
  change(bindings);
  try {
    const RegionMap regions{layout, bindings};
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

} // namespace

TEST_CASE("a region map knows each object's bytes, and none beside them") {
  const Layout layout = layout_of_every_kind();
  for (const Bindings& bindings : {model_bindings(layout), descending_bindings(layout)}) {
    const RegionMap regions{layout, bindings};
    REQUIRE(regions.regions().size() == 12);
    for (const Region& region : regions.regions()) {
      const Address last = region.base + Bytes{std::max<std::uint64_t>(region.size.value, 1) - 1};
      CHECK(regions.find(region.base) == &region);
      CHECK(regions.find(last, region.kind) == &region);
      CHECK(regions.find(last + Bytes{1}) == nullptr);
      CHECK(regions.find(Address{region.base.value - 1}) == nullptr);
      CHECK(address_in(bindings, region.offset_of(last)) == last);
    }
    CHECK(regions.find(Address{}) == nullptr);
    CHECK(regions.find(Address{UINT64_MAX}) == nullptr);
    CHECK(regions.find(bindings.buffers[0], RegionKind::signal) == nullptr);
  }
}

TEST_CASE("a region has the memory type and home of its object") {
  const Layout layout = layout_of_every_kind();
  const Bindings bindings = descending_bindings(layout);
  const RegionMap regions{layout, bindings};
  const Region& ring = *regions.find(bindings.queues[0].ring);
  CHECK(ring.size == Bytes{256});
  CHECK(ring.type == MemoryType::write_combining);
  CHECK(ring.home == GpuId{1});
  const Region& buffer = *regions.find(bindings.buffers[0]);
  CHECK(buffer.coherence == Coherence::coarse_grained);
  CHECK_FALSE(buffer.home);
  CHECK(buffer.holds(buffer.base + Bytes{96}, Bytes{4}));
  CHECK_FALSE(buffer.holds(buffer.base + Bytes{96}, Bytes{5}));
  CHECK_FALSE(buffer.holds(buffer.base, Bytes{UINT64_MAX}));
  CHECK(regions.find(bindings.hdp_flush_registers[1])->type == MemoryType::uncached);
}

TEST_CASE("a region map puts addresses into words") {
  const Layout layout = layout_of_every_kind();
  const Bindings bindings = descending_bindings(layout);
  const RegionMap regions{layout, bindings};
  CHECK(regions.describe(bindings.queues[0].ring + Bytes{72}) == "slot 1 +8");
  CHECK(regions.describe(bindings.queues[0].write_index) == "write index");
  CHECK(regions.describe(bindings.signals[0].value()) == "done");
  CHECK(regions.describe(bindings.kernels[0]) == "scale");
  CHECK(regions.describe(bindings.buffers[0] + Bytes{104}) == "kernargs +104");
  CHECK(regions.describe(Address{0x40}) == "0x40");
}

TEST_CASE("objects may touch, but a missing, misaligned or shared address is refused") {
  CHECK(refusal_after([](Bindings& bound) { bound.signals[0].handle = bound.buffers[0] + Bytes{104}; }) == "accepted");
  CHECK(refusal_after([](Bindings& bound) {
          bound.signals[0].handle = bound.buffers[0] + Bytes{96};
        }).starts_with("'kernargs' and 'done' overlap"));
  CHECK(refusal_after([](Bindings& bound) { bound.kernels[0] = bound.probe.kernel_object; }).find("overlap") !=
        std::string::npos);
  CHECK(refusal_after([](Bindings& bound) { bound.buffers.clear(); }) ==
        "buffers: the layout has 1, and there are addresses for 0");
  CHECK(refusal_after([](Bindings& bound) { bound.queues[0].ring.value += 8; }).starts_with("'slot 0' cannot start"));
  for (const std::uint64_t base : {std::uint64_t{0}, std::uint64_t{0x1004}, UINT64_MAX - 7}) {
    CHECK(refusal_after([base](Bindings& bound) { bound.buffers[0].value = base; }).starts_with("'kernargs' cannot"));
  }
}

TEST_CASE("the simulator's addresses are canonical, and an overrun reaches no object, even in the largest layout") {
  Layout layout{.gpus = std::vector<GpuSpec>(limits::gpus),
                .queues = std::vector<QueueSpec>(limits::queues),
                .buffers = std::vector<BufferSpec>(limits::objects),
                .signals = std::vector<SignalSpec>(limits::objects),
                .kernels = std::vector<KernelSpec>(limits::objects)};
  layout.buffers.front().size = Bytes{limits::memory.value * 3 / 4};
  require_valid(layout);
  const RegionMap map{layout, model_bindings(layout)};
  const std::span<const Region> regions = map.regions();
  CHECK(std::ranges::adjacent_find(regions, [](const Region& low, const Region& high) {
          return high.base - low.end() < limits::memory;
        }) == regions.end());
  // Linux loads a program from 0x5555'5555'4000, and the legacy layout maps files upwards from 0x2AAA'AAAA'B000.
  CHECK(regions.front().base > Address{0x3000'0000'0000});
  CHECK(regions.back().end() < Address{0x5000'0000'0000});
}

TEST_CASE("adding objects to a layout moves none that it had") {
  const Layout layout = layout_of_every_kind();
  Layout larger = layout;
  larger.gpus.emplace_back();
  larger.queues.emplace_back();
  larger.buffers.emplace_back();
  larger.signals.emplace_back();
  larger.kernels.emplace_back();
  const RegionMap regions{layout, model_bindings(layout)};
  for (const Region& region : regions.regions()) {
    CHECK(address_in(model_bindings(larger), region.offset_of(region.base)) == region.base);
  }
}

} // namespace aqlsim::test

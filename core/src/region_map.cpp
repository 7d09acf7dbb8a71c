#include <aqlsim/core/error.hpp>
#include <aqlsim/core/finding.hpp>
#include <aqlsim/core/region_map.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim {
namespace {

constexpr Bytes index_size{8};
/// A signal's kind, then its value.
constexpr Bytes signal_record_size{16};
constexpr Bytes hdp_register_size{4};

void add_queue_regions(std::vector<Region>& regions, std::uint32_t index, const QueueSpec& spec) {
  regions.push_back({.kind = RegionKind::ring,
                     .object = index,
                     .size = Bytes{spec.slots.value * packet_size.value},
                     .type = spec.ring,
                     .home = spec.ring_in_device_memory ? std::optional{spec.gpu} : std::nullopt});
  for (const RegionKind counter :
       {RegionKind::write_index, RegionKind::read_index, RegionKind::reserved, RegionKind::committed}) {
    regions.push_back({.kind = counter, .object = index, .size = index_size});
  }
  regions.push_back({.kind = RegionKind::doorbell, .object = index, .size = index_size, .type = spec.doorbell});
}

auto& base_in(auto& bindings, RegionKind kind, std::uint32_t object) {
  switch (kind) {
  case RegionKind::ring: return bindings.queues.at(object).ring;
  case RegionKind::write_index: return bindings.queues.at(object).write_index;
  case RegionKind::read_index: return bindings.queues.at(object).read_index;
  case RegionKind::doorbell: return bindings.queues.at(object).doorbell;
  case RegionKind::reserved: return bindings.queues.at(object).reserved;
  case RegionKind::committed: return bindings.queues.at(object).committed;
  case RegionKind::buffer: return bindings.buffers.at(object);
  case RegionKind::signal: return bindings.signals.at(object).handle;
  case RegionKind::kernel: return bindings.kernels.at(object);
  case RegionKind::hdp_flush: return bindings.hdp_flush_registers.at(object);
  case RegionKind::probe_kernel: break;
  }
  return bindings.probe.kernel_object;
}

void require_one_each(std::size_t addresses, std::size_t objects, std::string_view what) {
  if (addresses != objects) {
    throw InputError(fmt::format("{}: the layout has {}, and there are addresses for {}", what, objects, addresses));
  }
}

std::string name_of(const Region& region, const Layout& layout) {
  const std::string queue = layout.queues.size() > 1 ? fmt::format("queue {} ", region.object) : "";
  switch (region.kind) {
  case RegionKind::ring: return queue + "slot";
  case RegionKind::write_index: return queue + "write index";
  case RegionKind::read_index: return queue + "read index";
  case RegionKind::doorbell: return queue + "doorbell";
  case RegionKind::reserved: return queue + "reservation counter";
  case RegionKind::committed: return queue + "commit counter";
  case RegionKind::buffer: return layout.buffers[region.object].name;
  case RegionKind::signal: return layout.signals[region.object].name;
  case RegionKind::kernel: return layout.kernels[region.object].name;
  case RegionKind::hdp_flush: return fmt::format("HDP flush register of GPU {}", region.object);
  case RegionKind::probe_kernel: break;
  }
  return "probe kernel";
}

std::string words_for(const Region& region, Bytes offset, const Layout& layout) {
  std::string words = name_of(region, layout);
  if (region.kind == RegionKind::ring) {
    words += fmt::format(" {}", offset.value / packet_size.value);
    offset.value %= packet_size.value;
  }
  // A signal's name stands for its value.
  const bool bare = offset.value == 0 || (region.kind == RegionKind::signal && offset < region.size);
  return bare ? words : fmt::format("{} +{}", words, offset.value);
}

} // namespace

std::vector<Region> unplaced_regions(const Layout& layout) {
  std::vector<Region> regions;
  for (std::uint32_t index = 0; index < layout.buffers.size(); ++index) {
    const BufferSpec& spec = layout.buffers[index];
    regions.push_back({RegionKind::buffer, index, {}, spec.size, spec.type, spec.coherence, spec.home});
  }
  for (std::uint32_t index = 0; index < layout.signals.size(); ++index) {
    regions.push_back({RegionKind::signal, index, {}, signal_record_size});
  }
  for (std::uint32_t index = 0; index < layout.queues.size(); ++index) {
    add_queue_regions(regions, index, layout.queues[index]);
  }
  for (std::uint32_t index = 0; index < layout.gpus.size(); ++index) {
    regions.push_back({RegionKind::hdp_flush, index, {}, hdp_register_size, MemoryType::uncached});
  }
  regions.push_back({RegionKind::probe_kernel});
  for (std::uint32_t index = 0; index < layout.kernels.size(); ++index) {
    regions.push_back({RegionKind::kernel, index});
  }
  return regions;
}

Bindings bind_regions(const Layout& layout, const std::function<Address(const Region&)>& place) {
  Bindings bindings;
  for (const QueueSpec& spec : layout.queues) {
    bindings.queues.push_back({.slots = spec.slots, .ring_type = spec.ring});
  }
  bindings.buffers.resize(layout.buffers.size());
  bindings.signals.resize(layout.signals.size());
  bindings.kernels.resize(layout.kernels.size());
  bindings.hdp_flush_registers.resize(layout.gpus.size());
  for (const Region& region : unplaced_regions(layout)) {
    base_in(bindings, region.kind, region.object) = place(region);
  }
  return bindings;
}

Address address_in(const Bindings& bindings, RegionOffset place) {
  return base_in(bindings, place.kind, place.object) + place.offset;
}

RegionMap::RegionMap(const Layout& layout, const Bindings& bindings)
    : layout_(&layout), regions_(unplaced_regions(layout)) {
  require_one_each(bindings.queues.size(), layout.queues.size(), "queues");
  require_one_each(bindings.buffers.size(), layout.buffers.size(), "buffers");
  require_one_each(bindings.signals.size(), layout.signals.size(), "signals");
  require_one_each(bindings.kernels.size(), layout.kernels.size(), "kernels");
  require_one_each(bindings.hdp_flush_registers.size(), layout.gpus.size(), "GPUs");
  for (Region& region : regions_) {
    region.base = base_in(bindings, region.kind, region.object);
  }
  std::ranges::sort(regions_, {}, &Region::base);
  const auto called = [&layout](const Region& region) { return words_for(region, Bytes{}, layout); };
  for (const Region* previous = nullptr; const Region& region : regions_) {
    // Whole words, so that no two objects share one.
    const std::uint64_t alignment = region.kind == RegionKind::ring ? packet_size.value : 8;
    if (region.base.value == 0 || region.base.value % alignment != 0 || region.end() < region.base) {
      throw InputError(fmt::format("'{:.80}' cannot start at {:#x}: it needs {} bytes at a multiple of {} above zero",
                                   printable(called(region)), region.base.value, region.size.value, alignment));
    }
    if (previous != nullptr && (region.base < previous->end() || region.base == previous->base)) {
      throw InputError(fmt::format("'{:.80}' and '{:.80}' overlap at {:#x}", printable(called(*previous)),
                                   printable(called(region)), region.base.value));
    }
    previous = &region;
  }
}

const Region* RegionMap::find(Address address) const {
  const auto after = std::ranges::upper_bound(regions_, address, {}, &Region::base);
  if (after == regions_.begin()) {
    return nullptr;
  }
  const Region& region = *std::prev(after);
  return address < region.end() || address == region.base ? &region : nullptr;
}

const Region* RegionMap::find_near(Address address) const {
  constexpr Bytes near{std::uint64_t{1} << 20U};
  const auto after = std::ranges::upper_bound(regions_, address, {}, &Region::base);
  if (after != regions_.begin() &&
      (address - std::prev(after)->base).value < std::prev(after)->size.value + near.value) {
    return &*std::prev(after);
  }
  return after != regions_.end() && after->base - address < near ? &*after : nullptr;
}

std::string RegionMap::describe(Address address) const {
  // An overrun is easier to read as an offset.
  const Region* region = find_near(address);
  if (region == nullptr || address < region->base) {
    return fmt::format("{:#x}", address.value);
  }
  return words_for(*region, address - region->base, *layout_);
}

} // namespace aqlsim

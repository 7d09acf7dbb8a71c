#include <aqlsim/core/error.hpp>
#include <aqlsim/core/region_map.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim {
namespace {

constexpr Bytes index_size{8};
/// A signal's kind, then its value.
constexpr Bytes signal_record_size{16};
constexpr Bytes hdp_register_size{4};

void add_queue_regions(std::vector<Region>& regions, std::uint32_t index, const QueueSpec& spec, const Queue& queue) {
  regions.push_back({.kind = RegionKind::ring,
                     .object = index,
                     .base = queue.ring,
                     .size = Bytes{spec.slots.value * packet_size.value},
                     .type = spec.ring,
                     .home = spec.ring_in_device_memory ? std::optional{spec.gpu} : std::nullopt});
  regions.push_back({RegionKind::write_index, index, queue.write_index, index_size});
  regions.push_back({RegionKind::read_index, index, queue.read_index, index_size});
  regions.push_back({RegionKind::doorbell, index, queue.doorbell, index_size, spec.doorbell});
  regions.push_back({RegionKind::reserved, index, queue.reserved, index_size});
  regions.push_back({RegionKind::committed, index, queue.committed, index_size});
}

std::vector<Region> regions_of(const Layout& layout, const Bindings& bindings) {
  if (bindings.queues.size() != layout.queues.size() || bindings.buffers.size() != layout.buffers.size() ||
      bindings.signals.size() != layout.signals.size() || bindings.kernels.size() != layout.kernels.size() ||
      bindings.hdp_flush_registers.size() != layout.gpus.size()) {
    throw InputError("the addresses do not match the layout: each queue, buffer, signal, kernel and GPU needs one");
  }
  std::vector<Region> regions{{RegionKind::probe_kernel, 0, bindings.probe.kernel_object}};
  for (std::uint32_t index = 0; index < layout.queues.size(); ++index) {
    add_queue_regions(regions, index, layout.queues[index], bindings.queues[index]);
  }
  for (std::uint32_t index = 0; index < layout.buffers.size(); ++index) {
    const BufferSpec& spec = layout.buffers[index];
    regions.push_back(
        {RegionKind::buffer, index, bindings.buffers[index], spec.size, spec.type, spec.coherence, spec.home});
  }
  for (std::uint32_t index = 0; index < layout.signals.size(); ++index) {
    regions.push_back({RegionKind::signal, index, bindings.signals[index].handle, signal_record_size});
  }
  for (std::uint32_t index = 0; index < layout.kernels.size(); ++index) {
    regions.push_back({RegionKind::kernel, index, bindings.kernels[index]});
  }
  for (std::uint32_t index = 0; index < layout.gpus.size(); ++index) {
    regions.push_back(
        {RegionKind::hdp_flush, index, bindings.hdp_flush_registers[index], hdp_register_size, MemoryType::uncached});
  }
  return regions;
}

} // namespace

RegionMap::RegionMap(const Layout& layout, const Bindings& bindings)
    : layout_(&layout), regions_(regions_of(layout, bindings)) {
  std::ranges::sort(regions_, {}, &Region::base);
  for (const Region* previous = nullptr; const Region& region : regions_) {
    // Whole words, so that no two objects share one.
    const std::uint64_t alignment = region.kind == RegionKind::ring ? packet_size.value : 8;
    if (region.base.value == 0 || region.base.value % alignment != 0 || region.end() < region.base) {
      throw InputError(fmt::format("{:#x} is no place for an object of {} bytes that is aligned to {}",
                                   region.base.value, region.size.value, alignment));
    }
    if (previous != nullptr && (region.base < previous->end() || region.base == previous->base)) {
      throw InputError(fmt::format("two objects overlap at {:#x}", region.base.value));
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

std::string RegionMap::describe(Address address) const {
  const auto plus = [](std::uint64_t offset) { return offset == 0 ? "" : fmt::format(" +{}", offset); };
  const auto after = std::ranges::upper_bound(regions_, address, {}, &Region::base);
  const Region* region = after != regions_.begin() ? &*std::prev(after) : nullptr;
  // An overrun is easier to read as an offset.
  constexpr Bytes near{4096};
  if (region == nullptr || (address - region->base).value >= region->size.value + near.value) {
    return fmt::format("{:#x}", address.value);
  }
  const std::uint64_t offset = (address - region->base).value;
  const std::string queue = layout_->queues.size() > 1 ? fmt::format("queue {} ", region->object) : "";
  switch (region->kind) {
  case RegionKind::ring:
    return fmt::format("{}slot {}{}", queue, offset / packet_size.value, plus(offset % packet_size.value));
  case RegionKind::write_index: return queue + "write index" + plus(offset);
  case RegionKind::read_index: return queue + "read index" + plus(offset);
  case RegionKind::doorbell: return queue + "doorbell" + plus(offset);
  case RegionKind::reserved: return queue + "reservation counter" + plus(offset);
  case RegionKind::committed: return queue + "commit counter" + plus(offset);
  case RegionKind::buffer: return layout_->buffers[region->object].name + plus(offset);
  case RegionKind::signal: return layout_->signals[region->object].name + plus(address < region->end() ? 0 : offset);
  case RegionKind::kernel: return layout_->kernels[region->object].name + plus(offset);
  case RegionKind::hdp_flush: return fmt::format("HDP flush register of GPU {}{}", region->object, plus(offset));
  case RegionKind::probe_kernel: break;
  }
  return "probe kernel" + plus(offset);
}

} // namespace aqlsim

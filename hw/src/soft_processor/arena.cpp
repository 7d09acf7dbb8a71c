#include "soft_processor/arena.hpp"

#include "soft_processor/fetch_unit.hpp"
#include "soft_processor/poison.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace aqlsim {
namespace {

/// Two lines, since CPUs prefetch a line's neighbour.
constexpr Bytes object_spacing{128};
constexpr Bytes half_a_line{32};
constexpr std::uint32_t arena_sites = 64;

/// A kernel object is only ever named, so it needs none.
Bytes room_for(const Region& region) {
  const bool is_kernel = region.kind == RegionKind::kernel || region.kind == RegionKind::probe_kernel;
  return is_kernel ? Bytes{}
                   : Bytes{((region.size.value + half_a_line.value) / object_spacing.value + 1) * object_spacing.value};
}

Bytes room_for(const Layout& layout, bool uncached) {
  Bytes room;
  for (const Region& region : unplaced_regions(layout)) {
    room.value += (region.type == MemoryType::uncached) == uncached ? room_for(region).value : 0;
  }
  return room;
}

void reset_queue(const Queue& queue, const QueueSpec& spec) {
  Packet free_slot = poisoned_slot();
  if (!spec.headers_initialised) {
    free_slot.words.fill(0);
  }
  std::fill_n(pointer_to<Packet>(queue.ring), spec.slots.value, free_slot);
  for (const Address counter : {queue.write_index, queue.read_index, queue.reserved, queue.committed}) {
    NativePort::store(counter, spec.first_id.value);
  }
  NativePort::store(queue.doorbell, spec.first_id.value - 1);
}

} // namespace

Bytes Arena::size_for(const Layout& layout) {
  return Bytes{(arena_sites + 1) * object_spacing.value + most_fetched_kernargs.value + room_for(layout, false).value +
               room_for(layout, true).value};
}

Arena::Arena(const Layout& layout, Address block)
    : layout_(&layout), block_(block), bindings_(model_bindings(layout)), map_(layout, bindings_) {
  arrange(0, false);
}

void Arena::arrange(std::uint32_t site, bool straddles) {
  const Address start = block_ + Bytes{site % arena_sites * object_spacing.value};
  const AddressRange ordinary{start, room_for(*layout_, false)};
  Address next_ordinary = start;
  Address next_uncached = start + ordinary.size + object_spacing;
  bindings_ = bind_regions(*layout_, [&](const Region& region) {
    const Bytes room = room_for(region);
    if (room == Bytes{}) {
      return address_in(bindings_, {region.kind, region.object});
    }
    Address& next = region.type == MemoryType::uncached ? next_uncached : next_ordinary;
    return std::exchange(next, next + room) + (straddles && region.kind == RegionKind::buffer ? half_a_line : Bytes{});
  });
  range_ = {start, next_uncached - start};
  map_ = MemoryMap{*layout_, bindings_, ordinary};
}

void Arena::reset() const {
  restore_initial_values(*layout_, bindings_);
  for (const Signal signal : bindings_.signals) {
    NativePort::store(signal.handle, std::uint64_t{0});
  }
  for (std::size_t index = 0; index < layout_->queues.size(); ++index) {
    reset_queue(bindings_.queues[index], layout_->queues[index]);
  }
  for (const Address flush_register : bindings_.hdp_flush_registers) {
    NativePort::store(flush_register, std::uint32_t{0});
  }
}

} // namespace aqlsim

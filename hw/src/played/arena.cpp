#include "played/arena.hpp"

#include "played/fetch_unit.hpp"
#include "played/poison.hpp"

#include <algorithm>
#include <cstring>

namespace aqlsim {
namespace {

/// Two lines, since CPUs prefetch a line's neighbour.
constexpr Bytes object_spacing{128};
constexpr Bytes half_a_line{32};
constexpr std::uint32_t arena_sites = 64;

Bytes room_for(const Layout& layout, Place place) {
  return Bytes{((extent_of(layout, place)->value + half_a_line.value) / object_spacing.value + 1) *
               object_spacing.value};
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
  Bytes size{(arena_sites + 1) * object_spacing.value + most_fetched_kernargs.value};
  for (const Place place : objects_of(layout)) {
    size.value += room_for(layout, place).value;
  }
  return size;
}

Arena::Arena(const Layout& layout, Address block)
    : layout_(&layout), block_(block), bindings_(model_bindings(layout)), map_(layout, bindings_) {
  arrange(0, false);
}

void Arena::arrange(std::uint32_t site, bool straddles) {
  const Address start = block_ + Bytes{site % arena_sites * object_spacing.value};
  Address next = start;
  const std::vector<Place> objects = objects_of(*layout_);
  const auto lay_out = [&](bool uncached) {
    for (const Place place : objects) {
      if (is_uncached(*layout_, place) == uncached) {
        start_of_object(bindings_, place) = next + (straddles && place.space == Space::buffer ? half_a_line : Bytes{});
        next = next + room_for(*layout_, place);
      }
    }
  };
  lay_out(false);
  const AddressRange ordinary{start, next - start};
  next = next + object_spacing;
  lay_out(true);
  range_ = {start, next - start};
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

#include "harness/memory_map.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim {
namespace {

template <class AnyBindings> auto& bound_address(AnyBindings& bindings, Place place) {
  switch (place.space) {
  case Space::ring: return bindings.queues.at(place.index).ring;
  case Space::write_index: return bindings.queues.at(place.index).write_index;
  case Space::read_index: return bindings.queues.at(place.index).read_index;
  case Space::doorbell: return bindings.queues.at(place.index).doorbell;
  case Space::reserved: return bindings.queues.at(place.index).reserved;
  case Space::committed: return bindings.queues.at(place.index).committed;
  case Space::buffer: return bindings.buffers.at(place.index);
  case Space::signal: return bindings.signals.at(place.index).handle;
  case Space::kernel: return bindings.kernels.at(place.index);
  case Space::hdp_flush: return bindings.hdp_flush_registers.at(place.index);
  case Space::probe_kernel: break;
  }
  return bindings.probe.kernel_object;
}

} // namespace

Address& start_of_object(Bindings& bindings, Place place) { return bound_address(bindings, place); }

Address real_address(const Bindings& bindings, Place place) {
  if (place.space == Space::hdp_flush && place.index >= bindings.hdp_flush_registers.size()) {
    return {};
  }
  return bound_address(bindings, place) + place.offset;
}

std::vector<Place> objects_of(const Layout& layout) {
  std::vector<Place> places;
  const auto add = [&places](Space space, std::size_t count) {
    for (std::uint32_t index = 0; index < count; ++index) {
      places.push_back({space, index, Bytes{0}});
    }
  };
  add(Space::buffer, layout.buffers.size());
  add(Space::signal, layout.signals.size());
  for (const Space space :
       {Space::ring, Space::write_index, Space::read_index, Space::reserved, Space::committed, Space::doorbell}) {
    add(space, layout.queues.size());
  }
  add(Space::hdp_flush, layout.gpus.size());
  return places;
}

bool is_uncached(const Layout& layout, Place place) {
  switch (place.space) {
  case Space::ring: return layout.queues[place.index].ring == MemoryType::uncached;
  case Space::doorbell: return layout.queues[place.index].doorbell == MemoryType::uncached;
  case Space::buffer: return layout.buffers[place.index].type == MemoryType::uncached;
  default: return place.space == Space::hdp_flush;
  }
}

void restore_initial_values(const Layout& layout, const Bindings& bindings) {
  for (std::size_t index = 0; index < layout.buffers.size(); ++index) {
    const BufferSpec& spec = layout.buffers[index];
    auto* words = pointer_to<std::uint64_t>(bindings.buffers[index]);
    std::fill(std::ranges::copy(spec.initial, words).out, words + (spec.size.value + 7) / 8, 0);
  }
  for (std::size_t index = 0; index < layout.signals.size(); ++index) {
    NativePort::store(bindings.signals[index].value(), layout.signals[index].initial);
  }
}

MemoryMap::MemoryMap(const Layout& layout, const Bindings& bindings, AddressRange ordinary)
    : layout_(&layout), ordinary_(ordinary) {
  for (const Place place : objects_of(layout)) {
    if (const Address start = real_address(bindings, place); start.value != 0) {
      objects_.push_back({{start, *extent_of(layout, place)}, place, is_uncached(layout, place)});
    }
  }
  std::ranges::sort(objects_, {}, [](const Object& object) { return object.range.start; });
  for (const Object& object : objects_) {
    if (object.uncached || object.place.space == Space::doorbell) {
      watched_.start = watched_.start.value == 0 ? object.range.start : watched_.start;
      watched_.size = object.range.start + object.range.size - watched_.start;
    }
  }
}

const MemoryMap::Object* MemoryMap::find(Address at, Bytes size) const {
  const auto after = std::ranges::upper_bound(objects_, at, {}, [](const Object& each) { return each.range.start; });
  if (after == objects_.begin()) {
    return nullptr;
  }
  const Object& object = *std::prev(after);
  return object.range.contains(at) && object.range.contains(at + Bytes{size.value - 1}) ? &object : nullptr;
}

std::string MemoryMap::describe(Address at) const {
  const Object* object = find(at, Bytes{1});
  if (object == nullptr) {
    return fmt::format("{:#x}", at.value);
  }
  return aqlsim::describe(*layout_, model_address(object->place) + (at - object->range.start));
}

} // namespace aqlsim

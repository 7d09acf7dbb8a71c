#include <aqlsim/core/place.hpp>
#include <aqlsim/core/region_map.hpp>

#include <fmt/core.h>

namespace aqlsim {

std::optional<Bytes> extent_of(const Layout& layout, Place place) {
  const auto if_among = [&place](const auto& list, Bytes size) {
    return place.index < list.size() ? std::optional{size} : std::nullopt;
  };
  switch (place.space) {
  case Space::ring:
    if (place.index < layout.queues.size()) {
      return Bytes{layout.queues[place.index].slots.value * packet_size.value};
    }
    break;
  case Space::buffer:
    if (place.index < layout.buffers.size()) {
      return layout.buffers[place.index].size;
    }
    break;
  case Space::write_index:
  case Space::read_index:
  case Space::doorbell:
  case Space::reserved:
  case Space::committed: return if_among(layout.queues, Bytes{8});
  case Space::signal: return if_among(layout.signals, Bytes{16});
  case Space::kernel: return if_among(layout.kernels, Bytes{0});
  case Space::hdp_flush: return if_among(layout.gpus, Bytes{4});
  case Space::probe_kernel: return if_among(layout.gpus, Bytes{0});
  }
  return std::nullopt;
}

std::string describe(const Layout& layout, Address address) {
  const Place place = place_of(address);
  if (!extent_of(layout, place)) {
    return fmt::format("{:#x}", address.value);
  }
  const std::string queue = layout.queues.size() > 1 ? fmt::format("queue {} ", place.index) : "";
  const auto plus = [](std::uint64_t offset) { return offset == 0 ? "" : fmt::format(" +{}", offset); };
  switch (place.space) {
  case Space::ring:
    return fmt::format("{}slot {}{}", queue, place.offset.value / packet_size.value,
                       plus(place.offset.value % packet_size.value));
  case Space::write_index: return queue + "write index";
  case Space::read_index: return queue + "read index";
  case Space::doorbell: return queue + "doorbell";
  case Space::reserved: return queue + "reservation counter";
  case Space::committed: return queue + "commit counter";
  case Space::buffer: return layout.buffers[place.index].name + plus(place.offset.value);
  case Space::signal: return layout.signals[place.index].name;
  case Space::kernel: return layout.kernels[place.index].name;
  case Space::hdp_flush: return fmt::format("HDP flush register of GPU {}", place.index);
  case Space::probe_kernel: break;
  }
  return "probe kernel";
}

Bindings model_bindings(const Layout& layout) {
  return bind_regions(layout, [](const Region& region) {
    return model_address({static_cast<Space>(static_cast<int>(region.kind) + 1), region.object, Bytes{0}});
  });
}

} // namespace aqlsim

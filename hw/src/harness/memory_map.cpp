#include "harness/memory_map.hpp"

#include <algorithm>

namespace aqlsim {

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
    : RegionMap(layout, bindings), ordinary_(ordinary) {
  for (const Region& region : regions()) {
    if (region.type == MemoryType::uncached || region.kind == RegionKind::doorbell) {
      watched_.start = watched_.start.value == 0 ? region.base : watched_.start;
      watched_.size = region.end() - watched_.start;
    }
  }
}

} // namespace aqlsim

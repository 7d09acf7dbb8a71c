#include <aqlsim/core/bindings.hpp>
#include <aqlsim/core/region_map.hpp>

#include <array>

namespace aqlsim {
namespace {

/// A user-space address, but far from those that Linux gives to programs, heaps and mappings, and from the small
/// numbers that people make up. So a pointer that leaks into a scenario is a bad address.
constexpr Address first_model_address{0x3100'0000'0000};
constexpr Bytes model_page{4096};
/// No object is larger, so an offset that is right for any object reaches no other.
constexpr Bytes model_gap = limits::memory;
constexpr Bytes room_for_a_list{(limits::objects + 2) * (model_gap.value + model_page.value)};

/// Each list of a layout has its own stretch of addresses, so that a longer one moves no other.
std::size_t list_of(RegionKind kind) {
  switch (kind) {
  case RegionKind::buffer: return 0;
  case RegionKind::signal: return 1;
  case RegionKind::probe_kernel:
  case RegionKind::kernel: return 2;
  case RegionKind::hdp_flush: return 3;
  default: return 4;
  }
}

} // namespace

Bindings model_bindings(const Layout& layout) {
  std::array<Bytes, 5> used{};
  return bind_regions(layout, [&used](const Region& region) {
    const std::size_t list = list_of(region.kind);
    const Address base = first_model_address + Bytes{list * room_for_a_list.value} + used.at(list);
    used.at(list).value += (region.size.value / model_page.value + 1) * model_page.value + model_gap.value;
    return base;
  });
}

} // namespace aqlsim

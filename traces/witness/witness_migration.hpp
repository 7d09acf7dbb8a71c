// What a witness of an earlier version left unsaid.
#pragma once

#include <aqlsim/core/region_map.hpp>
#include <aqlsim/core/witness.hpp>

#include <algorithm>

namespace aqlsim::witness_format {

/// Version 1 listed no addresses. An object's address held its position in the layout from bit 32, and its kind,
/// counted from 1 in this order, from bit 56.
inline Address address_in_version_1(const Region& region) {
  constexpr std::array kinds{RegionKind::ring,      RegionKind::write_index, RegionKind::read_index,
                             RegionKind::doorbell,  RegionKind::reserved,    RegionKind::committed,
                             RegionKind::buffer,    RegionKind::signal,      RegionKind::kernel,
                             RegionKind::hdp_flush, RegionKind::probe_kernel};
  const auto kind = static_cast<std::uint64_t>(std::ranges::find(kinds, region.kind) - kinds.begin()) + 1;
  return Address{kind << 56U | std::uint64_t{region.object} << 32U};
}

inline void migrate_from_version_1(Witness& witness) {
  witness.bindings = bind_regions(witness.layout, address_in_version_1);
  // The model of that time let an access of system scope pass gfx90a's L2 cache.
  witness.rules_left_out = {Rule::no_l2_bypass};
}

} // namespace aqlsim::witness_format

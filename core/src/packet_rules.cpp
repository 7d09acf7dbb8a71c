#include <aqlsim/core/packet_rules.hpp>

#include <algorithm>

namespace aqlsim {
namespace {

using Field = PacketField;
constexpr Field header_field{"header", 0, 2};
constexpr Field completion_field{"completion_signal", 56, 8};

constexpr std::array dispatch_fields{header_field,
                                     Field{"setup", 2, 2},
                                     Field{"workgroup_size", 4, 6},
                                     Field{"reserved0", 10, 2, true},
                                     Field{"grid_size", 12, 12},
                                     Field{"private_segment_size", 24, 4},
                                     Field{"group_segment_size", 28, 4},
                                     Field{"kernel_object", 32, 8},
                                     Field{"kernarg_address", 40, 8},
                                     Field{"reserved2", 48, 8, true},
                                     completion_field};
constexpr std::array barrier_fields{header_field, Field{"reserved0", 2, 6, true}, Field{"dep_signal", 8, 40},
                                    Field{"reserved2", 48, 8, true}, completion_field};
constexpr std::array barrier_value_fields{
    header_field,          Field{"format", 2, 1}, Field{"reserved0", 3, 5, true}, Field{"signal", 8, 8},
    Field{"value", 16, 8}, Field{"mask", 24, 8},  Field{"condition", 32, 4},      Field{"reserved1", 36, 20, true},
    completion_field};
constexpr std::array agent_fields{header_field,
                                  Field{"function", 2, 2},
                                  Field{"reserved0", 4, 4, true},
                                  Field{"return_address", 8, 8},
                                  Field{"arg", 16, 32},
                                  Field{"reserved2", 48, 8, true},
                                  completion_field};
constexpr std::array pm4_fields{header_field,
                                Field{"format", 2, 1},
                                Field{"reserved0", 3, 1, true},
                                Field{"ib_jump", 4, 16},
                                Field{"dwords_left", 20, 4},
                                Field{"reserved1", 24, 32, true},
                                completion_field};
constexpr std::array extended_fields{header_field,
                                     Field{"format", 2, 1},
                                     Field{"setup", 3, 1},
                                     Field{"workgroup_size", 4, 6},
                                     Field{"reserved0", 10, 2, true},
                                     Field{"cluster_count", 12, 8},
                                     Field{"cluster_size", 20, 3},
                                     Field{"hint", 23, 1},
                                     Field{"private_segment_size", 24, 4},
                                     Field{"group_segment_size", 28, 4},
                                     Field{"kernel_object", 32, 8},
                                     Field{"kernarg_address", 40, 8},
                                     Field{"dep_signal", 48, 8},
                                     completion_field};
constexpr std::array opaque_fields{header_field, Field{"body", 2, 62, true}};

constexpr std::array<std::span<const Field>, names_of(PacketKind{}).size()> fields_by_kind{
    dispatch_fields, barrier_fields,  barrier_fields, barrier_value_fields, agent_fields,
    pm4_fields,      extended_fields, opaque_fields,  opaque_fields};

constexpr auto meaningful_by_kind = [] {
  std::array<ByteMask, fields_by_kind.size()> masks{};
  for (std::size_t kind = 0; kind < masks.size(); ++kind) {
    for (const Field& field : fields_by_kind.at(kind)) {
      masks.at(kind) |= field.reserved ? 0 : field.bytes();
    }
  }
  return masks;
}();

// A grid smaller than its workgroup is left alone: runtimes send partial workgroups.
bool has_valid_dimensions(const KernelDispatch& dispatch) {
  const unsigned dimensions = dispatch.setup & 3U;
  for (unsigned axis = 0; axis < 3; ++axis) {
    const std::uint32_t workgroup = dispatch.workgroup_size[axis];
    const std::uint32_t grid = dispatch.grid_size[axis];
    if (axis < dimensions ? workgroup == 0 || grid == 0 : workgroup != 1 || grid != 1) {
      return false;
    }
  }
  return dimensions != 0;
}

std::optional<PacketDefect> code_defect(const KernelDispatch& dispatch) {
  if (dispatch.kernel_object.value == 0) {
    return PacketDefect::null_kernel;
  }
  if (dispatch.kernarg_address.value % kernarg_alignment.value != 0) {
    return PacketDefect::misaligned_kernarg;
  }
  return std::nullopt;
}

std::optional<PacketDefect> unless_zero(std::uint64_t reserved) {
  return reserved == 0 ? std::nullopt : std::optional{PacketDefect::reserved_not_zero};
}

} // namespace

std::optional<PacketDefect> defect_of(const Packet& packet) {
  const Header header = packet.header();
  const PacketKind kind = kind_of(packet);
  if (kind == PacketKind::unknown) {
    return header.type() == PacketType::vendor ? PacketDefect::unknown_vendor_format : PacketDefect::unknown_type;
  }
  if (header.bits >> 13U != 0 || std::max(header.acquire(), header.release()) > FenceScope::system) {
    return PacketDefect::bad_header;
  }
  // Bytes 48 to 55 are never checked: profilers keep ids there.
  switch (kind) {
  case PacketKind::kernel_dispatch: {
    const auto dispatch = packet.as<KernelDispatch>();
    if (!has_valid_dimensions(dispatch)) {
      return PacketDefect::bad_dimensions;
    }
    return dispatch.reserved0 != 0 ? PacketDefect::reserved_not_zero : code_defect(dispatch);
  }
  case PacketKind::extended_dispatch: return code_defect(packet.as<KernelDispatch>());
  case PacketKind::barrier_and:
  case PacketKind::barrier_or: return unless_zero(packet.words[0] >> 16U);
  case PacketKind::barrier_value: {
    const auto barrier = packet.as<BarrierValue>();
    if (barrier.condition > static_cast<std::uint32_t>(Comparison::at_least)) {
      return PacketDefect::bad_condition;
    }
    return std::nullopt; // HIP leaves its reserved fields uninitialised
  }
  case PacketKind::agent_dispatch: return unless_zero(packet.second_dword());
  default: return std::nullopt;
  }
}

Dependencies dependencies_of(const Packet& packet) {
  const PacketKind kind = kind_of(packet);
  Dependencies found{.any = kind == PacketKind::barrier_or};
  const auto add = [&found](Signal signal, Condition condition) {
    if (!signal.null()) {
      found.entries.at(found.count++) = {signal, condition};
    }
  };
  if (kind == PacketKind::barrier_and || kind == PacketKind::barrier_or) {
    for (const Signal signal : packet.as<BarrierAnd>().dep_signal) {
      add(signal, equal_to(0));
    }
  } else if (kind == PacketKind::barrier_value) {
    const auto barrier = packet.as<BarrierValue>();
    add(barrier.signal, {static_cast<Comparison>(barrier.condition & 3U), barrier.value, barrier.mask});
  } else if (kind == PacketKind::extended_dispatch) {
    add(Signal{Address{packet.words[6]}}, equal_to(0));
  }
  return found;
}

std::span<const PacketField> fields_of(PacketKind kind) { return fields_by_kind.at(static_cast<std::size_t>(kind)); }

ByteMask meaningful_bytes(PacketKind kind) { return meaningful_by_kind.at(static_cast<std::size_t>(kind)); }

} // namespace aqlsim

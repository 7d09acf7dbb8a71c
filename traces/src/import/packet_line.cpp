#include "import/packet_line.hpp"

#include "import/cursor.hpp"

#include <algorithm>

namespace aqlsim::trace {
namespace {

constexpr std::string_view header_word = "Header";

enum class PacketLabel : std::uint8_t { dispatch, barrier, barrier_value };

std::optional<PacketLabel> label_before(std::string_view text) {
  using enum PacketLabel;
  static constexpr std::array<std::pair<std::string_view, PacketLabel>, 8> labels{{{"Dispatch", dispatch},
                                                                                   {"BarrierAND", barrier},
                                                                                   {"BarrierValue", barrier_value},
                                                                                   {"Barrier-AND", barrier},
                                                                                   {"Barrier-OR", barrier},
                                                                                   {"BarrierOR", barrier},
                                                                                   {"Barrier", barrier},
                                                                                   {"Buffer", dispatch}}};
  text = trimmed(text);
  for (const auto& [word, label] : labels) {
    if (text.ends_with(word) && (word != "Buffer" || contains(text, "AQL"))) {
      return label;
    }
  }
  return std::nullopt;
}

std::optional<Packet> logged_dispatch(const LogFields& fields, Header logged) {
  using enum LogKey;
  const bool extended = fields.count(cluster_count) == 3 && fields.count(cluster_size) == 3;
  if (!fields.has(setup, private_size, group_size, kernel, kernargs, completion) || fields.count(workgroup) != 3 ||
      (fields.count(grid) != 3 && !extended)) {
    return std::nullopt;
  }
  Packet packet{KernelDispatch{.header = logged,
                               .setup = fields.get<std::uint16_t>(setup),
                               .workgroup_size = fields.triple<std::uint16_t>(workgroup),
                               .grid_size = fields.triple<std::uint32_t>(grid),
                               .private_segment_size = fields.get<std::uint32_t>(private_size),
                               .group_segment_size = fields.get<std::uint32_t>(group_size),
                               .kernel_object = fields.get<Address>(kernel),
                               .kernarg_address = fields.get<Address>(kernargs),
                               .reserved2 = fields.get(extended ? dependencies : correlation),
                               .completion_signal = fields.signal(completion)}};
  const auto make_vendor = [&packet](VendorFormat vendor_format, std::uint64_t next_byte) {
    packet.words[0] = (packet.words[0] & ~std::uint64_t{0xFFFF00FF}) |
                      static_cast<std::uint64_t>(vendor_format) << 16U | next_byte << 24U;
  };
  // Performance counters' PM4 packets are printed as dispatches with a header of zero.
  constexpr std::uint32_t pm4_indirect_buffer = 0xC0023F00;
  if (logged.bits == 0 && packet.second_dword() == pm4_indirect_buffer) {
    make_vendor(VendorFormat::pm4_indirect_buffer, 0);
  } else if (extended) {
    const auto counts = fields.triple<std::uint32_t>(cluster_count);
    const auto sizes = fields.triple<std::uint8_t>(cluster_size);
    make_vendor(VendorFormat::extended_dispatch, fields.get<std::uint8_t>(setup));
    packet.words[1] |= std::uint64_t{counts[0]} << 32U;
    packet.words[2] = (counts[1] & 0xFFFFU) | counts[2] << 16U | std::uint64_t{sizes[0]} << 32U |
                      std::uint64_t{sizes[1]} << 40U | std::uint64_t{sizes[2]} << 48U;
  }
  return packet;
}

std::optional<Packet> logged_barrier(const LogFields& fields, Header logged) {
  BarrierAnd barrier{.header = logged, .completion_signal = fields.signal(LogKey::completion)};
  if (!fields.has(LogKey::completion) || fields.count(LogKey::dependencies) != barrier.dep_signal.size()) {
    return std::nullopt;
  }
  for (std::size_t index = 0; index < barrier.dep_signal.size(); ++index) {
    barrier.dep_signal[index] = fields.signal(LogKey::dependencies, index);
  }
  return barrier;
}

std::optional<Packet> logged_barrier_value(const LogFields& fields, Header logged) {
  using enum LogKey;
  if (!fields.has(format) || (fields.has(type) && !fields.has(signal, value, mask, condition, completion))) {
    return std::nullopt;
  }
  return BarrierValue{.header = logged,
                      .format = static_cast<VendorFormat>(fields.get<std::uint8_t>(format)),
                      .signal = fields.signal(signal),
                      .value = fields.get<std::int64_t>(value),
                      .mask = fields.get(mask),
                      .condition = fields.get<std::uint32_t>(condition),
                      .completion_signal = fields.signal(completion)};
}

} // namespace

[[gnu::flatten]] std::size_t find_packet(std::string_view text) {
  std::size_t at = text.find(header_word);
  // An unknown label counts if it names a queue, so that a new kind of packet is reported, not dropped.
  constexpr std::size_t reach = 160;
  for (; at != text.npos; at = text.find(header_word, at + 1)) {
    const std::string_view before = text.substr(at - std::min(at, reach), std::min(at, reach));
    if (label_before(before) || (contains(before, "HWq=") && Cursor{text.substr(at)}.take("Header = 0x"))) {
      break;
    }
  }
  return at;
}

[[gnu::flatten]] std::optional<PacketLine> PacketParser::parse(std::string_view text, std::size_t header) {
  const std::optional<PacketLabel> label = label_before(text.substr(0, header));
  Cursor before{text.substr(0, header)};
  const auto queue = before.find("HWq=") ? before.hex() : std::nullopt;
  if (!label || !queue) {
    return std::nullopt;
  }
  LogFields& fields = fields_[static_cast<std::size_t>(*label)];
  fields.read(text.substr(header));
  if (!fields.has(LogKey::header)) {
    return std::nullopt;
  }
  const Header logged{fields.get<std::uint16_t>(LogKey::header)};
  const std::optional<Packet> packet = label == PacketLabel::dispatch  ? logged_dispatch(fields, logged)
                                       : label == PacketLabel::barrier ? logged_barrier(fields, logged)
                                                                       : logged_barrier_value(fields, logged);
  if (!packet) {
    return std::nullopt;
  }
  return PacketLine{*packet, Address{*queue}, fields.id(LogKey::read_index), fields.id(LogKey::write_index),
                    fields.has(LogKey::completion)};
}

} // namespace aqlsim::trace

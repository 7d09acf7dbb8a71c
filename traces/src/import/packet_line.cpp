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

enum class LogKey : std::uint8_t {
  header,
  type,
  barrier,
  acquire,
  release,
  setup,
  grid,
  workgroup,
  private_size,
  group_size,
  kernel,
  kernargs,
  completion,
  correlation,
  read_index,
  write_index,
  dependencies,
  format,
  signal,
  value,
  mask,
  condition,
  cluster_count,
  cluster_size
};
constexpr auto names_of(LogKey) {
  return name_list("Header", "type", "barrier", "acquire", "release", "setup", "grid", "workgroup", "private_seg_size",
                   "group_seg_size", "kernel_obj", "kernarg_address", "completion_signal", "correlation_id", "rptr",
                   "wptr", "dep_signal", "AmdFormat", "signal", "value", "mask", "cond", "cluster_count",
                   "cluster_size");
}

} // namespace

/// The `key=value` and `key=[values]` fields at the start of a text.
class LogFields {
public:
  void read(std::string_view text) {
    counts_ = {};
    Cursor cursor{text};
    // Most fields follow the same field as last time, and read the same, so one comparison is enough.
    for (std::size_t before = keys.size(), key = 0;; before = key, key = known_[key].next) {
      if (const Known& known = known_[key];
          known.count != 0 && counts_[key] == 0 && cursor.rest().starts_with(known.text)) {
        counts_[key] = known.count;
        cursor.skip(known.text.size());
      } else if (!cursor.rest().empty() && read_field(cursor, key)) {
        known_[before].next = key;
      } else {
        return;
      }
    }
  }

  template <class... Keys> [[nodiscard]] bool has(Keys... keys) const { return ((count(keys) == 1) && ...); }
  [[nodiscard]] std::size_t count(LogKey key) const { return counts_[static_cast<std::size_t>(key)]; }

  /// Lines print 32-bit fields as 64-bit ones, with whatever was above them on the stack; the cast drops that.
  template <class T = std::uint64_t> [[nodiscard]] T get(LogKey key, std::size_t index = 0) const {
    return index < count(key) ? static_cast<T>(values_[static_cast<std::size_t>(key)][index]) : T{};
  }
  template <class T> [[nodiscard]] std::array<T, 3> triple(LogKey key) const {
    return {get<T>(key, 0), get<T>(key, 1), get<T>(key, 2)};
  }
  [[nodiscard]] Signal signal(LogKey key, std::size_t index = 0) const { return {get<Address>(key, index)}; }
  [[nodiscard]] std::optional<PacketId> id(LogKey key) const {
    return has(key) ? std::optional{get<PacketId>(key)} : std::nullopt;
  }

private:
  static constexpr auto keys = names_of(LogKey{});
  using Values = std::array<std::uint64_t, 5>;

  struct Known {
    /// With its separator, so that no longer number can match it.
    std::string text;
    /// Zero if `text` does not stand for the field's values.
    std::uint8_t count = 0;
    std::size_t next = 0;
  };

  /// `key` comes in as a guess, and is past the last key for a field from a later version.
  bool read_field(Cursor& cursor, std::size_t& key) {
    skip_separators(cursor);
    const std::string_view start = cursor.rest();
    if (key < keys.size() && start.starts_with(keys[key]) && start.substr(keys[key].size()).starts_with('=')) {
      cursor.skip(keys[key].size());
    } else {
      const std::string_view word = cursor.take_while([](char letter) { return is_word_letter(letter); });
      key = static_cast<std::size_t>(std::ranges::find(keys, word) - keys.begin());
    }
    if ((!cursor.take('=') && !cursor.take(':')) || counts_[key] != 0) {
      return false;
    }
    Known& known = known_[key];
    known.count = 0;
    const std::uint8_t count = static_cast<LogKey>(key) == LogKey::condition ? read_comparison(cursor, values_[key])
                                                                             : read_values(cursor, values_[key]);
    if (key < keys.size()) {
      counts_[key] = count;
      known.count = skip_separators(cursor) ? count : 0;
      known.text = start.substr(0, start.size() - cursor.rest().size());
    }
    return count != 0;
  }

  static bool skip_separators(Cursor& cursor) {
    return !cursor
                .take_while(
                    [](char letter) { return letter == ',' || is_blank(letter) || letter == '(' || letter == ')'; })
                .empty();
  }

  static std::uint8_t read_values(Cursor& cursor, Values& values) {
    const bool list = cursor.take('[');
    for (std::uint8_t count = 0; count < values.size(); cursor.take(',')) {
      const auto number = cursor.number();
      if (!number) {
        break;
      }
      values[count++] = *number;
      if (!list || cursor.take(']')) {
        return count;
      }
    }
    return 0;
  }

  static std::uint8_t read_comparison(Cursor& cursor, Values& values) {
    values[0] = 0;
    for (const std::string_view word : {"EQ", "NE", "LT", "GTE"}) {
      if (cursor.take(word)) {
        return 1;
      }
      ++values[0];
    }
    return 0;
  }

  std::array<Values, keys.size() + 1> values_{};
  std::array<std::uint8_t, keys.size() + 1> counts_{};
  std::array<Known, keys.size() + 1> known_;
};

namespace {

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

PacketParser::PacketParser() : fields_(std::make_unique<LogFields>()) {}

PacketParser::~PacketParser() = default;

[[gnu::flatten]] std::optional<PacketLine> PacketParser::parse(std::string_view text, std::size_t header) {
  const std::optional<PacketLabel> label = label_before(text.substr(0, header));
  Cursor before{text.substr(0, header)};
  const auto queue = before.find("HWq=") ? before.hex() : std::nullopt;
  fields_->read(text.substr(header));
  const LogFields& fields = *fields_;
  if (!label || !queue || !fields.has(LogKey::header)) {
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

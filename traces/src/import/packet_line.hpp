// The packet lines of HIP's and ROCr's logs.
#pragma once

#include "import/log_fields.hpp"

namespace aqlsim::trace {

struct PacketLine {
  Packet packet;
  /// The line's HWq.
  Address queue;
  std::optional<PacketId> read_index;
  std::optional<PacketId> write_index;
  /// A few versions print only the header of a barrier-value packet.
  bool body_shown = true;
};

/// Where the word "Header" of the first packet in `text` is, or npos.
std::size_t find_packet(std::string_view text);

class PacketParser {
public:
  /// Reads the packet that find_packet found at `header`. Empty if a field is missing or garbled.
  std::optional<PacketLine> parse(std::string_view text, std::size_t header);

private:
  /// For dispatches, barriers and barrier-value packets, which are each worded in their own way.
  std::array<LogFields, 3> fields_;
};

} // namespace aqlsim::trace

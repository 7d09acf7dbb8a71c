#include <aqlsim/core/finding.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace aqlsim {
namespace {

std::string draw(const PacketPicture& picture) {
  Packet packet;
  packet.words = picture.words;
  const auto bytes = std::bit_cast<std::array<std::uint8_t, packet_size.value>>(picture.words);
  constexpr unsigned row_bytes = 16;
  std::string text = fmt::format("\n  packet {} of queue {}, as the processor read it{}:\n", picture.id.value,
                                 picture.queue.value, picture.stale != 0 ? " (* = stale)" : "");
  for (unsigned row = 0; row < bytes.size(); row += row_bytes) {
    std::string line = fmt::format("    +{:<3}", row);
    for (unsigned byte = row; byte < row + row_bytes; ++byte) {
      line += fmt::format("{}{:02x}{}", byte % 8 == 0 ? " " : "", bytes.at(byte),
                          (picture.stale >> byte & 1U) != 0 ? '*' : ' ');
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  std::vector<std::string_view> stale;
  for (const PacketField& field : fields_of(kind_of(packet))) {
    if ((field.bytes() & picture.stale) != 0 && !field.reserved) {
      stale.push_back(field.name);
    }
  }
  return stale.empty() ? text : text + fmt::format("    stale: {}\n", fmt::join(stale, ", "));
}

std::string list(const std::vector<Cause>& causes) {
  std::size_t actor_width = 0;
  for (const Cause& cause : causes) {
    actor_width = std::max(actor_width, cause.actor.size());
  }
  std::string text = "\n";
  for (std::size_t index = 0; const Cause& cause : causes) {
    text += fmt::format("  {:>2}. {:<{}}  {}{}\n", ++index, printable(cause.actor), actor_width,
                        printable(cause.action), cause.where.empty() ? "" : "  [" + printable(cause.where) + "]");
  }
  return text;
}

} // namespace

std::string report(const Finding& finding) {
  std::string text = fmt::format("{}: {}\n", name(finding.kind), printable(finding.summary));
  if (finding.packet) {
    text += draw(*finding.packet);
  }
  if (!finding.causes.empty()) {
    text += list(finding.causes);
  }
  if (finding.rule) {
    const RuleText& rule = text_of(*finding.rule);
    text += fmt::format("\n  rule {}: {}\n  ({})\n", rule.name, rule.statement, rule.source);
  }
  return text;
}

std::string printable(std::string_view text) {
  std::string shown;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const auto byte = static_cast<unsigned char>(text[index]);
    // U+0080 to U+009F are control characters too.
    const bool c1 = byte == 0xC2 && index + 1 < text.size() && (text[index + 1] & 0xE0) == 0x80;
    if (byte < 0x20 || byte == 0x7F || c1) {
      shown += fmt::format("\\x{:02x}", c1 ? static_cast<unsigned char>(text[++index]) : byte);
    } else {
      shown += text[index];
    }
  }
  return shown;
}

std::string to_string(const Site& site) {
  const std::string_view file = site.file;
  if (site.line == 0) {
    return site.function;
  }
  const std::string place = fmt::format("{}:{}", file.substr(file.find_last_of('/') + 1), site.line);
  return std::string_view{site.function}.starts_with("in ") ? place + " " + site.function : place;
}

} // namespace aqlsim

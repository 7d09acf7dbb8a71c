#include "recording/fields.hpp"
#include "json/json_text.hpp"

#include <aqlsim/traces/recording.hpp>

#include <fmt/format.h>

#include <cstring>

namespace aqlsim::trace {
namespace {

/// Addresses, handles and masks are hexadecimal strings: many JSON readers keep only 53 bits of a number.
class JsonFields {
public:
  explicit JsonFields(std::string& text) : text_(&text) {}

  template <class T> void operator()(std::string_view key, const T& value) {
    text_->append(",\"").append(key).append("\":");
    put(value);
  }
  template <class T> void operator()(std::string_view key, const std::optional<T>& value) {
    if (value) {
      (*this)(key, *value);
    }
  }

private:
  void put(std::int64_t number) { text_->append(fmt::format_int{number}.c_str()); }
  void put(std::uint64_t bits) { fmt::format_to(std::back_inserter(*text_), "\"{:#x}\"", bits); }
  void put(bool flag) { text_->append(flag ? "true" : "false"); }
  void put(std::string_view text) { append_json_string(*text_, text); }
  template <NamedEnum Enum> void put(Enum value) { text_->append("\"").append(name(value)).append("\""); }
  template <class Tag, class Rep> void put(Strong<Tag, Rep> number) {
    text_->append(fmt::format_int{number.value}.c_str());
  }
  void put(Address address) { put(address.value); }
  void put(Signal signal) { put(signal.handle); }
  void put(const Interval& interval) {
    put(std::span<const std::int64_t>{{interval.start.count(), interval.end.count()}});
  }
  template <class T> void put(std::span<const T> items) {
    text_->push_back('[');
    for (const T& item : items) {
      text_->append(&item == items.data() ? "" : ",");
      put(item);
    }
    text_->push_back(']');
  }
  void put(const Packet& packet) {
    const PacketKind kind = kind_of(packet);
    text_->append("{\"kind\":");
    put(kind);
    for (const PacketField& field : fields_of(kind)) {
      if (!field.reserved) {
        put_field(packet, field);
      }
    }
    (*this)("words", std::span<const std::uint64_t>{packet.words});
    text_->push_back('}');
  }

  void put_field(const Packet& packet, const PacketField& field) {
    // Sizes come in threes; other long fields are lists of 64-bit words.
    const std::size_t width = field.size % 3 == 0 ? field.size / 3U : std::min<std::size_t>(field.size, 8);
    const std::size_t count = field.size / width;
    std::array<std::uint64_t, 8> values{};
    std::array<std::int64_t, 8> numbers{};
    for (std::size_t index = 0; index < count; ++index) {
      std::memcpy(&values.at(index), reinterpret_cast<const char*>(packet.words.data()) + field.offset + index * width,
                  width);
      numbers.at(index) = static_cast<std::int64_t>(values.at(index));
    }
    if (width == 8 || field.offset == 0) {
      put_one_or_list(field.name, std::span<const std::uint64_t>{values.data(), count});
    } else {
      put_one_or_list(field.name, std::span<const std::int64_t>{numbers.data(), count});
    }
  }
  template <class T> void put_one_or_list(std::string_view key, std::span<const T> items) {
    items.size() == 1 ? (*this)(key, items.front()) : (*this)(key, items);
  }

  std::string* text_;
};

} // namespace

void JsonLinesWriter::accept(const Record& record) {
  text_.append(R"({"record":")").append(record_names.at(record.body.index())).push_back('"');
  JsonFields fields{text_};
  const Origin& origin = record.origin;
  fields("process", origin.process);
  fields("thread", origin.thread.value);
  fields("time_ns", origin.time.count());
  if (origin.line.value != 0) {
    fields("line", origin.line);
  }
  std::visit([&fields](const auto& body) { visit_fields(fields, body); }, record.body);
  text_.append("}\n");
  if (text_.size() >= std::size_t{1} << 16U) {
    flush();
  }
}

void JsonLinesWriter::flush() {
  output_(text_);
  text_.clear();
}

} // namespace aqlsim::trace

// Lays a witness out with one event or step on each line, which a JSON library's own indentation cannot do.
#pragma once

#include <aqlsim/core/region_map.hpp>
#include <aqlsim/traces/witness_file.hpp>

#include "witness_fields.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <map>

namespace aqlsim::witness_format {

class FileWriter {
public:
  std::string write(const Witness& witness) {
    regions_.emplace(witness.layout, witness.bindings);
    field("format", format_name);
    field("version", version());
    fields(*this, witness);
    field("sites", sites_);
    return enclose("{", members_, "}", true) + '\n';
  }

  static std::uint32_t version() { return witness_version; }

  void field(std::string_view key, const auto& value) {
    std::string member = fmt::format("\"{}\": {}", key, text_of(value));
    members_.push_back(std::move(member));
  }
  void optional(std::string_view key, const auto& value, const auto& usual) {
    if (value != usual) {
      field(key, value);
    }
  }
  template <class Word> void optional(std::string_view key, Hex<Word> value, const auto& usual) {
    if (value.word != usual) {
      field(key, value);
    }
  }
  void place(std::string_view key, Address address) {
    if (address != Address{}) {
      field(key, regions_->describe(address));
    }
  }
  void site(std::string_view key, const Site& site) {
    if (site != Site{}) {
      const auto [entry, added] = site_numbers_.try_emplace({site.file, site.function, site.line}, sites_.size());
      if (added) {
        sites_.push_back(site);
      }
      field(key, entry->second);
    }
  }

private:
  static std::string enclose(std::string_view open, const std::vector<std::string>& items, std::string_view close,
                             bool on_lines) {
    if (!on_lines || items.empty()) {
      return fmt::format("{}{}{}", open, fmt::join(items, ", "), close);
    }
    std::string text{open};
    for (const char letter : fmt::format("\n{}", fmt::join(items, ",\n"))) {
      text += letter;
      text.append(letter == '\n' ? 2 : 0, ' ');
    }
    return fmt::format("{}\n{}", text, close);
  }

  template <class T> std::string text_of(const T& value) {
    if constexpr (std::integral<T>) {
      return fmt::to_string(value);
    } else if constexpr (NamedEnum<T>) {
      return text_of(name(value));
    } else if constexpr (std::convertible_to<T, std::string_view>) {
      return nlohmann::json(std::string_view{value}).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
    } else {
      std::vector<std::string> outer = std::exchange(members_, {});
      fields(*this, value);
      return enclose("{", std::exchange(members_, std::move(outer)), "}",
                     std::same_as<T, Layout> || std::same_as<T, Bindings> || std::same_as<T, Script>);
    }
  }
  std::string text_of(Address address) { return text_of(Hex{address.value}); }
  std::string text_of(Signal signal) { return text_of(signal.handle); }
  std::string text_of(Rule rule) { return text_of(aqlsim::text_of(rule).name); }
  template <class Tag, class Rep> std::string text_of(const Strong<Tag, Rep>& number) { return text_of(number.value); }
  template <class T> std::string text_of(const std::optional<T>& value) { return text_of(*value); }
  template <class T> std::string text_of(const std::vector<T>& list) {
    std::vector<std::string> items;
    items.reserve(list.size());
    for (const T& item : list) {
      if constexpr (std::integral<T>) {
        items.push_back(text_of(Hex{item}));
      } else {
        items.push_back(text_of(item));
      }
    }
    return enclose("[", items, "]", !items.empty() && items.front().starts_with('{'));
  }
  template <class Word> std::string text_of(const Hex<Word>& hex) {
    if constexpr (std::integral<Word>) {
      return fmt::format("\"{:#x}\"", static_cast<std::uint64_t>(hex.word));
    } else {
      return text_of(hex.word);
    }
  }

  std::optional<RegionMap> regions_;
  /// Of the object being written.
  std::vector<std::string> members_;
  std::vector<Site> sites_;
  std::map<std::tuple<std::string_view, std::string_view, std::uint32_t>, std::size_t> site_numbers_;
};

} // namespace aqlsim::witness_format

// Reads a witness strictly: a field that is missing, unknown or out of range is an error that names it.
#pragma once

#include <aqlsim/core/error.hpp>
#include <aqlsim/traces/witness_file.hpp>

#include "witness_fields.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <charconv>
#include <utility>

namespace aqlsim::witness_format {

class FileReader {
public:
  Witness read(const nlohmann::json& document) {
    if (!document.contains("format") || document["format"] != std::string{format_name}) {
      fail(fmt::format(R"(not a witness: it lacks "format": "{}")", format_name));
    }
    object_ = &document;
    known_ = {"format"};
    field("version", version_);
    if (version_ < 1 || version_ > witness_version) {
      fail(
          fmt::format("the witness has version {}, and this aqlsim reads versions 1 to {}", version_, witness_version));
    }
    Witness witness{.texts = texts_};
    field("sites", sites_);
    fields(*this, witness);
    reject_unknown_fields();
    return witness;
  }

  [[nodiscard]] std::uint32_t version() const { return version_; }

  void field(std::string_view key, auto&& target) {
    if (!read_if_present(key, target)) {
      fail(fmt::format("the field \"{}\" is missing", key));
    }
  }
  template <class T> void optional(std::string_view key, T& target, const T& usual) {
    target = usual;
    read_if_present(key, target);
  }
  template <class Word> void optional(std::string_view key, Hex<Word> target, const Word& usual) {
    target.word = usual;
    read_if_present(key, target);
  }
  void optional(std::string_view key, const char*& target, std::string_view /*usual*/) { read_if_present(key, target); }
  /// A comment for people.
  void place(std::string_view key, Address /*address*/) { known_.push_back(key); }
  void site(std::string_view key, Site& target) {
    if (std::size_t number = 0; read_if_present(key, number)) {
      if (number >= sites_.size()) {
        fail(fmt::format("site {} is not among the {} listed", number, sites_.size()));
      }
      target = sites_[number];
    }
  }

private:
  using Json = nlohmann::json;

  [[noreturn]] void fail(std::string_view what) const {
    throw InputError(path_.empty() ? std::string{what} : fmt::format("{}: {}", path_.substr(1), what));
  }
  void expect(bool holds, std::string_view what) const {
    if (!holds) {
      fail(fmt::format("expected {}", what));
    }
  }

  bool read_if_present(std::string_view key, auto& target) {
    known_.push_back(key);
    const auto found = object_->find(key);
    if (found == object_->end()) {
      return false;
    }
    const std::size_t parent = path_.size();
    path_.append(".").append(key);
    read_value(*found, target);
    path_.resize(parent);
    return true;
  }

  void reject_unknown_fields() const {
    for (const auto& [key, value] : object_->get_ref<const Json::object_t&>()) {
      if (std::ranges::find(known_, key) == known_.end()) {
        fail(fmt::format("unknown field \"{:.80}\"", key));
      }
    }
  }

  [[nodiscard]] const std::string& text_in(const Json& json) const {
    expect(json.is_string(), "text");
    return json.get_ref<const std::string&>();
  }

  template <class T> void read_value(const Json& json, T& target) {
    if constexpr (std::same_as<T, bool>) {
      expect(json.is_boolean(), "true or false");
      target = json.get<bool>();
    } else if constexpr (std::unsigned_integral<T>) {
      expect(json.is_number_unsigned() && std::in_range<T>(json.get<std::uint64_t>()), "a whole number in range");
      target = static_cast<T>(json.get<std::uint64_t>());
    } else if constexpr (NamedEnum<T>) {
      const std::optional<T> named = from_name<T>(text_in(json));
      if (!named) {
        fail(fmt::format("expected one of {}", fmt::join(names_of(T{}), ", ")));
      }
      target = *named;
    } else {
      expect(json.is_object(), "an object");
      const Json* outer = std::exchange(object_, &json);
      std::vector<std::string_view> outer_known = std::exchange(known_, {});
      fields(*this, target);
      reject_unknown_fields();
      object_ = outer;
      known_ = std::move(outer_known);
    }
  }
  void read_value(const Json& json, std::string& target) { target = text_in(json); }
  void read_value(const Json& json, const char*& target) { target = texts_.keep(text_in(json)); }
  void read_value(const Json& json, Address& target) {
    Hex word{target.value};
    read_value(json, word);
  }
  void read_value(const Json& json, Signal& target) { read_value(json, target.handle); }
  void read_value(const Json& json, Rule& target) {
    const std::span<const RuleText> rules = all_rules();
    const auto named = std::ranges::find(rules, text_in(json), &RuleText::name);
    expect(named != rules.end(), "the name of a rule");
    target = static_cast<Rule>(named - rules.begin());
  }
  template <class Tag, class Rep> void read_value(const Json& json, Strong<Tag, Rep>& target) {
    read_value(json, target.value);
  }
  template <class T> void read_value(const Json& json, std::optional<T>& target) { read_value(json, target.emplace()); }
  template <class T> void read_value(const Json& json, std::vector<T>& target) {
    expect(json.is_array(), "a list");
    target.clear();
    const std::size_t parent = path_.size();
    for (const Json& item : json) {
      path_ += fmt::format("[{}]", target.size());
      if constexpr (std::integral<T>) {
        Hex word{target.emplace_back()};
        read_value(item, word);
      } else {
        read_value(item, target.emplace_back());
      }
      path_.resize(parent);
    }
  }
  template <class Word> void read_value(const Json& json, Hex<Word>& target) {
    if constexpr (std::integral<Word>) {
      constexpr std::string_view wanted = R"(up to 16 hexadecimal digits as text, such as "0x1f")";
      expect(json.is_string() && text_in(json).starts_with("0x"), wanted);
      const std::string_view digits = std::string_view{text_in(json)}.substr(2);
      std::uint64_t word = 0;
      const auto [end, error] = std::from_chars(digits.begin(), digits.end(), word, 16);
      expect(error == std::errc{} && end == digits.end(), wanted);
      target.word = static_cast<Word>(word);
    } else {
      read_value(json, target.word);
    }
  }

  std::uint32_t version_ = 0;
  TextPool texts_;
  std::vector<Site> sites_;
  /// The object being read, the keys asked of it so far, and the way to it.
  const Json* object_ = nullptr;
  std::vector<std::string_view> known_;
  std::string path_;
};

} // namespace aqlsim::witness_format

// Values as bytes, between a process and its fork. A type that owns memory lists its members in `wire_fields`.
#pragma once

#include <cstring>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace aqlsim {

class WireWriter {
public:
  template <class... T> void operator()(const T&... values) { (put(values), ...); }

  std::string bytes;

private:
  template <class T> void put(const T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (requires { value.has_value(); }) {
      put(value.has_value());
      if (value) {
        put(*value);
      }
    } else if constexpr (requires { value.size(); }) {
      put(value.size());
      for (const auto& item : value) {
        put(item);
      }
    } else {
      wire_fields(*this, const_cast<T&>(value));
    }
  }
};

class WireReader {
public:
  explicit WireReader(std::string_view bytes) : rest_(bytes) {}

  template <class... T> void operator()(T&... values) { ((values = take<T>()), ...); }

  template <class T> T take() {
    T value{};
    if constexpr (std::is_trivially_copyable_v<T>) {
      if (rest_.size() < sizeof value) {
        throw std::runtime_error("a child process sent a message that is cut short");
      }
      std::memcpy(static_cast<void*>(&value), rest_.data(), sizeof value);
      rest_.remove_prefix(sizeof value);
    } else if constexpr (requires { value.has_value(); }) {
      if (take<bool>()) {
        value = take<typename T::value_type>();
      }
    } else if constexpr (requires { value.size(); }) {
      for (auto left = take<std::size_t>(); left > 0; --left) {
        value.push_back(take<typename T::value_type>());
      }
    } else {
      wire_fields(*this, value);
    }
    return value;
  }

private:
  std::string_view rest_;
};

template <class... T> std::string to_wire(const T&... values) {
  WireWriter writer;
  writer(values...);
  return std::move(writer.bytes);
}

} // namespace aqlsim

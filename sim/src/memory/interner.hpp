// Numbers equal values alike, so that a value of any size takes one word of the state.
#pragma once

#include <aqlsim/core/types.hpp>

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <vector>

namespace aqlsim::sim {

template <class T> std::size_t hash_bytes(const std::vector<T>& items) {
  static_assert(std::has_unique_object_representations_v<T>, "padding would make equal values hash differently");
  return std::hash<std::string_view>{}({reinterpret_cast<const char*>(items.data()), std::span{items}.size_bytes()});
}

template <class T> std::size_t bytes_held(const std::vector<T>& items) { return std::span{items}.size_bytes(); }

struct HashBytes {
  template <class T> std::size_t operator()(const std::vector<T>& items) const { return hash_bytes(items); }
};

/// Number 0 is the default value. References stay valid.
template <class T, class Hash = HashBytes> class Interner {
public:
  Interner() { intern(T{}); }
  Interner(const Interner&) = delete;
  Interner& operator=(const Interner&) = delete;
  ~Interner() = default;

  std::uint32_t intern(const T& value) {
    const auto [entry, added] = ids_.try_emplace(value, static_cast<std::uint32_t>(values_.size()));
    if (added) {
      values_.push_back(&entry->first);
      footprint_.value += sizeof(T) + map_node + bytes_held(value);
    }
    return entry->second;
  }
  const T& operator[](std::uint64_t id) const { return *values_[id]; }
  [[nodiscard]] std::size_t size() const { return values_.size(); }
  [[nodiscard]] Bytes footprint() const { return footprint_; }

private:
  static constexpr std::size_t map_node = 80;

  Bytes footprint_;
  std::unordered_map<T, std::uint32_t, Hash> ids_;
  std::vector<const T*> values_;
};

} // namespace aqlsim::sim

// The `key=value` and `key=[values]` fields of a packet line.
#pragma once

#include "import/cursor.hpp"

#include <aqlsim/core/trace.hpp>

#include <vector>

namespace aqlsim::trace {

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

class LogFields {
public:
  /// Reads the fields at the start of `text`, up to the first thing that is not one.
  void read(std::string_view text);

  template <class... Keys> [[nodiscard]] bool has(Keys... keys) const { return ((count(keys) == 1) && ...); }
  [[nodiscard]] std::size_t count(LogKey key) const { return counts_[static_cast<std::size_t>(key)]; }

  /// Lines print 32-bit fields as 64-bit ones, with whatever was above them on the stack; the cast drops that.
  template <class T = std::uint64_t> [[nodiscard]] T get(LogKey key, std::size_t index = 0) const {
    return index < count(key) ? static_cast<T>(values_[static_cast<std::size_t>(key) * longest_list + index]) : T{};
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
  static constexpr std::size_t longest_list = 5;

  enum class History : std::uint8_t { unseen, steady, varied };

  /// A number that has varied, in the last text that was read word by word.
  struct Blank {
    /// The part of `wording_` since the number before.
    std::size_t start = 0;
    std::size_t length = 0;
    /// Its place in `values_`.
    std::size_t value = 0;
    bool hex = false;
  };

  bool fill_in_blanks(std::string_view text);
  bool read_field(Cursor& cursor);
  std::uint8_t read_values(Cursor& cursor, std::size_t first);
  std::uint8_t read_comparison(Cursor& cursor, std::size_t first);

  /// The last key stands for any field of a later version.
  std::array<std::uint64_t, (keys.size() + 1) * longest_list> values_{};
  std::array<History, (keys.size() + 1) * longest_list> histories_{};
  std::array<std::uint8_t, keys.size() + 1> counts_{};
  std::string wording_;
  std::vector<Blank> blanks_;
  std::size_t after_blanks_ = 0;
};

} // namespace aqlsim::trace

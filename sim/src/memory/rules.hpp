#pragma once

#include <aqlsim/core/rule.hpp>

#include <span>

namespace aqlsim::sim {

/// The rules in force. A test leaves one out to show that some verdict depends on it.
class Rules {
public:
  Rules() = default;
  explicit Rules(std::span<const Rule> left_out) {
    for (const Rule rule : left_out) {
      left_out_ |= bit(rule);
    }
  }

  [[nodiscard]] bool operator()(Rule rule) const { return (left_out_ & bit(rule)) == 0; }

private:
  static_assert(static_cast<unsigned>(Rule::interleaving) < 64);
  static constexpr std::uint64_t bit(Rule rule) { return std::uint64_t{1} << static_cast<unsigned>(rule); }

  std::uint64_t left_out_ = 0;
};

} // namespace aqlsim::sim

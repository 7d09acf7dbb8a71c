// The writing end of the log.
#pragma once

#include "audit/log.hpp"

#include <map>
#include <memory_resource>

namespace aqlsim::stepper {

/// Adds a value to a running hash.
constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  const std::uint64_t product = (hash ^ value ^ value >> 32U) * 0x9E3779B97F4A7C15U + 1;
  return product ^ product >> 29U;
}
template <class... Values> constexpr std::uint64_t hash_of(Values... values) {
  std::uint64_t hash = 0;
  ((hash = mix(hash, static_cast<std::uint64_t>(values))), ...);
  return hash;
}

/// Whether an instruction is the stepper's own.
bool is_our_code(Address code);
/// Whether it is the dynamic loader's.
bool is_loader_code(Address code);

class Journal {
public:
  explicit Journal(capture::Log& log) : log_(&log) {}

  [[nodiscard]] capture::Log& log() const { return *log_; }

  /// Keeps the first place at which each problem arose.
  void note(capture::Problem problem, Address code = {});

  capture::Code name(Address code);

  /// The path with this hash, and whether it is still to be filled in. Null past the limit.
  std::pair<capture::LoggedPath*, bool> path(std::uint64_t hash);

private:
  capture::Log* log_;
  /// By the address of their dynamic section.
  std::pmr::map<Address, capture::ModuleId> modules_;
  std::pmr::map<std::uint64_t, capture::LoggedPath*> paths_;
};

} // namespace aqlsim::stepper

// The places in a scenario's code that its checks have reached so far.
#pragma once

#include <aqlsim/sim/advice.hpp>

#include <map>
#include <mutex>

namespace aqlsim::fencing {

/// An instruction, or the end of a kernel, as reached from one access.
struct Point {
  std::optional<Instruction> at;
  std::optional<Instruction> after;

  friend bool operator==(const Point&, const Point&) = default;
};

/// What could make a change at a point worth trying.
struct PointContext {
  bool in_kernel = false;
  /// A store has been made since the last fence of any kind, and since the last full one.
  bool unfenced_store = false;
  bool undrained_store = false;
  bool device_store = false;
  /// The code judges what this load returns: a `require` has failed directly after it, or it spins on it.
  bool value_judged = false;
  /// Of the packet that it publishes.
  FenceScope acquire = FenceScope::system;
  FenceScope release = FenceScope::system;
};

/// A group of threads, or one wavefront of a kernel.
struct Runner {
  std::size_t body = 0;
  WaveIdentity wave;
  ThreadCount copies{1};

  friend auto operator<=>(const Runner&, const Runner&) = default;
};

struct CoveredPoint : Point {
  /// Over all visits.
  PointContext context;
  /// The most visits in one run. A spin loop counts as one round.
  std::map<Runner, std::uint32_t> visits;

  [[nodiscard]] std::uint64_t visits_per_run() const;
};

/// `visit` and `count` may be called concurrently.
class Coverage {
public:
  explicit Coverage(TextPool texts) : texts_(std::move(texts)) {}

  /// The point's position in `points()`; empty past the limit.
  std::optional<std::size_t> visit(const Point& point, const PointContext& now);
  void count(std::size_t point, const Runner& runner, std::uint32_t visits);

  /// In order of discovery.
  [[nodiscard]] const std::vector<CoveredPoint>& points() const { return points_; }
  [[nodiscard]] bool overflowed() const { return overflowed_; }

private:
  std::mutex lock_;
  std::vector<CoveredPoint> points_;
  TextPool texts_;
  bool overflowed_ = false;
};

/// Makes the instruction's text the pool's.
void keep_text(std::optional<Instruction>& instruction, TextPool& texts);

} // namespace aqlsim::fencing

// What x86 threads do.
#pragma once

#include "agents/surroundings.hpp"

namespace aqlsim::sim {

class HostThreads {
public:
  HostThreads(Surroundings& around, bool observing);

  void start();

  [[nodiscard]] ThreadCount count() const { return around_->thread_words.count(); }
  [[nodiscard]] Position position(ThreadId thread) const {
    return std::bit_cast<Position>(around_->thread_words.get(thread, ThreadField::position));
  }
  [[nodiscard]] bool are_observed() const { return observing_; }
  /// Null when the thread has finished.
  [[nodiscard]] const Op* next_op(ThreadId thread) const { return around_->programs.op_at(position(thread)); }
  [[nodiscard]] const std::vector<std::uint64_t>& observed(ThreadId thread) const {
    return observations_[around_->thread_words.get(thread, ThreadField::observations)];
  }

  /// Whether the next instruction needs no store to land first. `age` chooses among the values of an early load.
  /// How many values the event may yield. A clock may stand still or jump.
  [[nodiscard]] std::size_t choices(ThreadId thread, const Op& op) const;
  bool can_execute(ThreadId thread, std::size_t age);
  /// Lands the stores that the instruction waits for. A wait whose condition then fails stays where it is.
  void execute(ThreadId thread, std::size_t age = 0);
  /// Executes all the stores and store fences that come next.
  void issue_stores(ThreadId thread);

  [[nodiscard]] Bytes footprint() const { return observations_.footprint(); }

private:
  void move_to(ThreadId thread, Position at) {
    around_->thread_words.set(thread, ThreadField::position, std::bit_cast<std::uint64_t>(at));
  }
  void enqueue(ThreadId thread, const Issue& issued);
  void access(ThreadId thread, const Op& op, std::size_t age);
  void observe(ThreadId thread, std::uint64_t value);

  Surroundings* around_;
  bool observing_;
  std::vector<Position> starts_;
  Interner<std::vector<std::uint64_t>> observations_;
  Writes locked_write_;
};

} // namespace aqlsim::sim

// Which moves a state has.
#pragma once

#include "search/demand.hpp"

#include <aqlsim/sim/check.hpp>

namespace aqlsim::sim {

enum class Duty : std::uint8_t {
  /// It happens sooner or later.
  owed,
  /// It may never happen, so a run can end with it left over.
  optional,
  /// Only to be tried for a fault: the states beyond it are reached in other ways.
  probe,
};

/// Without reductions a move is one step. With them it brings along the steps that it needs, and those that follow
/// at once.
struct Move {
  Step step;
  Duty duty = Duty::owed;
};

/// As the index of a drain or an advance: all that are left.
inline constexpr std::uint32_t all_left = UINT32_MAX;

class MoveLister {
public:
  /// `probes` is off for a driver that follows one run at a time.
  MoveLister(Machine& machine, Reductions reductions, bool probes)
      : machine_(&machine), reductions_(reductions), probes_(probes && reductions.eager_processor), demand_(machine) {}

  /// Appends the moves. If none of them gets anything done the run is over: it tells the monitors, and returns false.
  bool list(std::vector<Move>& moves);

private:
  void add(Step step, Duty duty = Duty::owed) { moves_->push_back({step, duty}); }
  bool stays_put(ThreadId thread, const Op& op, std::uint64_t value);
  void list_thread(ThreadId thread);
  void list_drains(ThreadId thread);
  void list_processor(PacketProcessor& processor);
  void list_fetches(PacketProcessor& processor);
  void list_running(PacketProcessor& processor);
  void list_wave(WaveId wave);
  void list_servings(WaveId wave, std::optional<std::size_t> blocker);
  void list_write_backs();
  [[nodiscard]] bool is_awaited(const Op& write, ThreadId by) const;
  std::optional<Step> leftover();

  Machine* machine_;
  Reductions reductions_;
  bool probes_;
  Demand demand_;
  std::vector<Move>* moves_ = nullptr;
};

/// For a driver that takes single steps: whether more has to happen. If not, the monitors judge the end of the run.
inline bool goes_on(Machine& machine) {
  std::vector<Move> moves;
  return MoveLister{machine, no_reductions, false}.list(moves);
}

} // namespace aqlsim::sim

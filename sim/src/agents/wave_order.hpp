// What a wavefront's accesses in flight hold back, and what ends their flight.
//
// A fence of agent or system scope waits. A workgroup fence or barrier does not: one compute unit keeps its own
// accesses in order, so LLVM emits no wait there, and everyone else may still see them late.
#pragma once

#include "agents/wave_table.hpp"

namespace aqlsim::sim {

class WaveOrder {
public:
  WaveOrder(Surroundings& around, WaveTable& table) : around_(&around), table_(&table) {}

  /// Calls `visit(WaveId)` for the wavefront and the rest of its workgroup.
  template <class Visit> void for_each_member(WaveId wave, Visit visit) const {
    const WaveId leader = around_->caches.state().waves[wave.value].leader;
    for (WaveId member = leader;
         member.value < table_->size() && around_->caches.state().waves[member.value].leader == leader;
         ++member.value) {
      visit(member);
    }
  }

  [[nodiscard]] bool has_unserved(WaveId wave) const;
  /// The index of the first unserved access whose result is needed to issue this next.
  [[nodiscard]] std::optional<std::size_t> needed_by(const IssueWindow& window, const Op& next) const;
  [[nodiscard]] bool may_go_on(const IssueWindow& window, const Op& next) const { return !needed_by(window, next); }
  /// Whether a fence, a failure or the end of the body must first see every unserved access of the wavefront served.
  [[nodiscard]] static bool waits_for_all(const Op* next);
  /// Whether the next op, a fence, a wait or a barrier, has to wait for unserved accesses or other wavefronts.
  [[nodiscard]] bool holds_back(WaveId wave, const Op& next) const;

  /// Whether an unserved access to the same bytes comes before entry `index`, or before the next op if there is none.
  [[nodiscard]] bool is_behind_unserved(WaveId wave, const Op& op, std::optional<std::size_t> index = {}) const;
  /// `Issued::turn` for the next op.
  [[nodiscard]] std::uint32_t turn_for(WaveId wave, const Op& op) const;
  /// The word once the unserved writes that the wavefront's next access would follow are served.
  [[nodiscard]] std::uint64_t expected_word(WaveId wave, WordId cell) const;
  /// The next op, if others have already passed a barrier because of it.
  [[nodiscard]] NextOp relied_on(WaveId wave) const;

  /// Ends the flight of the loads that the op waits for or must stay behind, in all of the workgroup.
  void order_before(WaveId wave, const Op& op);
  /// The part of that which concerns the other members.
  void end_fenced_loads(WaveId wave, const Op& op);

  /// Whether the wavefront would have done otherwise, had the access come after some of the others' unserved writes.
  [[nodiscard]] bool depends_on_other_writes(WaveId wave, std::size_t index) const;

private:
  template <class Change> void change_window(WaveId wave, Change change);
  /// Calls `visit(const Issued&)` for the unserved accesses of the other members that a fence has followed.
  template <class Visit> void for_each_fenced_unserved(WaveId wave, Visit visit) const;
  [[nodiscard]] bool has_reached_barrier(WaveId member, WaveId with) const;

  Surroundings* around_;
  WaveTable* table_;
};

} // namespace aqlsim::sim

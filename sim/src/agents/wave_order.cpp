#include "agents/wave_order.hpp"

#include <algorithm>

namespace aqlsim::sim {
namespace {

bool is_unserved(const Issued& entry) { return entry.flight == Flight::unserved; }

bool is_wide(const Op& op, EventKind fence) { return op.kind == fence && op.event.scope >= Scope::agent; }

bool is_workgroup_fence(const Op& op) {
  return op.kind == EventKind::workgroup_barrier || (is_fence(op.kind) && op.event.scope == Scope::workgroup);
}

void end_load(Issued& entry) {
  if (entry.flight == Flight::loaded) {
    entry.end_flight();
  }
}

} // namespace

template <class Change> void WaveOrder::change_window(WaveId wave, Change change) {
  if (!table_->window(wave).empty()) {
    IssueWindow changed = table_->window(wave);
    std::ranges::for_each(changed, change);
    table_->set_window(wave, std::move(changed));
  }
}

template <class Visit> void WaveOrder::for_each_fenced_unserved(WaveId wave, Visit visit) const {
  for_each_member(wave, [&](WaveId member) {
    for (const Issued& entry : table_->window(member)) {
      if (member != wave && entry.fenced != 0 && is_unserved(entry)) {
        visit(entry);
      }
    }
  });
}

bool WaveOrder::has_unserved(WaveId wave) const { return std::ranges::any_of(table_->window(wave), is_unserved); }

std::optional<std::size_t> WaveOrder::needed_by(const IssueWindow& window, const Op& next) const {
  for (std::size_t index = 0; index < window.size(); ++index) {
    const Issued& entry = window[index];
    // Coming round to the same read is using its result.
    const bool polls = entry.op == &next && entry.op->reads() && only_reads(*entry.op, entry.value);
    if (is_unserved(entry) &&
        (polls || (index == 0 && is_full(window)) || uses_result(around_->programs, window, index, &next))) {
      return index;
    }
  }
  return std::nullopt;
}

bool WaveOrder::waits_for_all(const Op* next) {
  return next == nullptr || next->trouble != Trouble::none || next->kind == EventKind::fail ||
         next->kind == EventKind::wait_for_memory || is_wide(*next, EventKind::acquire) ||
         is_wide(*next, EventKind::release);
}

bool WaveOrder::has_reached_barrier(WaveId member, WaveId with) const {
  if (table_->barriers_passed(member) > table_->barriers_passed(with)) {
    return true;
  }
  const Op* next = around_->programs.op_at(table_->position(member));
  if (next == nullptr) {
    return !has_unserved(member);
  }
  return table_->barriers_passed(member) == table_->barriers_passed(with) &&
         next->kind == EventKind::workgroup_barrier && may_go_on(table_->window(member), *next);
}

bool WaveOrder::holds_back(WaveId wave, const Op& next) const {
  bool held = waits_for_all(&next) && has_unserved(wave);
  if (is_wide(next, EventKind::release)) {
    for_each_fenced_unserved(wave, [&](const Issued&) { held = true; });
  } else if (next.kind == EventKind::workgroup_barrier) {
    for_each_member(wave, [&](WaveId member) { held = held || !has_reached_barrier(member, wave); });
  } else if (next.kind == EventKind::wait) {
    // Loads return in order.
    held = std::ranges::any_of(table_->window(wave), [](const Issued& entry) {
      return is_unserved(entry) && entry.op->kind == EventKind::load;
    });
  }
  return held;
}

bool WaveOrder::is_behind_unserved(WaveId wave, const Op& op, std::optional<std::size_t> index) const {
  const IssueWindow& own = table_->window(wave);
  bool behind = std::ranges::any_of(std::span{own}.first(index.value_or(own.size())), [&op](const Issued& entry) {
    return is_unserved(entry) && entry.op->overlaps(op);
  });
  for_each_fenced_unserved(wave, [&](const Issued& entry) {
    behind = behind || (entry.op->overlaps(op) && (!index || entry.turn < own[*index].turn));
  });
  return behind;
}

std::uint32_t WaveOrder::turn_for(WaveId wave, const Op& op) const {
  std::uint32_t turn = 0;
  for (const Issued& entry : table_->window(wave)) {
    turn = is_unserved(entry) && entry.op->cell == op.cell ? std::max(turn, entry.turn) : turn;
  }
  for_each_fenced_unserved(
      wave, [&](const Issued& entry) { turn = entry.op->overlaps(op) ? std::max(turn, entry.turn + 1) : turn; });
  return turn;
}

std::uint64_t WaveOrder::expected_word(WaveId wave, WordId cell) const {
  std::uint64_t word = *around_->caches.word_before(wave, cell, {});
  const auto apply = [&](const Issued& entry) {
    word = is_unserved(entry) && entry.op->cell == cell ? entry.op->applied_to(word) : word;
  };
  for_each_fenced_unserved(wave, apply);
  std::ranges::for_each(table_->window(wave), apply);
  return word;
}

NextOp WaveOrder::relied_on(WaveId wave) const {
  bool passed = false;
  for_each_member(
      wave, [&](WaveId member) { passed = passed || table_->barriers_passed(member) > table_->barriers_passed(wave); });
  return passed ? NextOp{around_->programs.op_at(table_->position(wave))} : std::nullopt;
}

void WaveOrder::order_before(WaveId wave, const Op& op) {
  if (waits_for_all(&op) || op.kind == EventKind::wait) {
    change_window(wave, end_load);
  } else if (is_locked(op.kind)) {
    change_window(wave, [&op](Issued& entry) {
      if (entry.op->overlaps(op)) {
        end_load(entry);
      }
    });
  }
  for_each_member(wave, [&](WaveId member) {
    const bool at_barrier =
        op.kind == EventKind::workgroup_barrier && table_->barriers_passed(member) <= table_->barriers_passed(wave);
    if (at_barrier && table_->has_finished(member)) {
      change_window(member, end_load);
    } else if (at_barrier || (member == wave && is_workgroup_fence(op))) {
      change_window(member, [](Issued& entry) { entry.fenced = entry.is_in_flight() ? 1 : 0; });
    }
  });
  if (is_access(op.kind) || is_wide(op, EventKind::release)) {
    end_fenced_loads(wave, op);
  }
}

void WaveOrder::end_fenced_loads(WaveId wave, const Op& op) {
  for_each_member(wave, [&](WaveId member) {
    if (member != wave) {
      change_window(member, [&op](Issued& entry) {
        if (entry.fenced != 0 && (!is_access(op.kind) || entry.op->overlaps(op))) {
          end_load(entry);
        }
      });
    }
  });
}

bool WaveOrder::depends_on_other_writes(WaveId wave, std::size_t index) const {
  const IssueWindow& window = table_->window(wave);
  const Op& op = *window[index].op;
  std::uint64_t word = *around_->caches.word_before(wave, op.cell, {});
  for (WaveId other; other.value < table_->size(); ++other.value) {
    for (const Issued& theirs : table_->window(other)) {
      if (other != wave && is_unserved(theirs) && theirs.op->overlaps(op)) {
        word = theirs.op->applied_to(word);
        if (differs_with(around_->programs, window, index, op.value_in(word), relied_on(wave))) {
          return true;
        }
      }
    }
  }
  return false;
}

} // namespace aqlsim::sim

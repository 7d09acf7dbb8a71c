#include "program/programs.hpp"

#include <aqlsim/sim/check.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim::sim {
namespace {

constexpr std::size_t most_cursors = 8;
constexpr std::size_t longest_spin_round = 64;
constexpr std::size_t most_loop_candidates = 4;
constexpr std::size_t late_round = 8;

} // namespace

void throw_not_deterministic(const Leg& leg) {
  const Op* near = *leg.ops != nullptr ? *leg.ops : leg.stop;
  throw Undecided(fmt::format("a thread did something else when it was run again with the same values{}: it must keep "
                              "no state between runs, and share none except through the port",
                              near != nullptr ? ", near " + to_string(near->event.site) : ""));
}

Forgetting Guesses::at(const Site& site) const {
  const auto entry = lowered_.empty() ? lowered_.end() : lowered_.find(key_of(site));
  return entry != lowered_.end() ? entry->second : most_;
}

Guesses Guesses::without_merging() const {
  Guesses exact = *this;
  exact.most_ = std::max(most_, Forgetting::failed_rounds);
  return exact;
}

Programs::Programs(AddressSpace& memory, Guesses guesses, Tick tick)
    : memory_(&memory), guesses_(std::move(guesses)), tick_(std::move(tick)), branches_(1) {}

Position Programs::add(Body body) {
  bodies_.push_back(std::move(body));
  starts_.emplace_back(static_cast<std::uint32_t>(branches_.size()));
  branches_.push_back({.body = BodyId{static_cast<std::uint32_t>(bodies_.size() - 1)}});
  return expand(starts_.back(), 0);
}

Position Programs::expand(BranchId from, std::uint64_t value) {
  Cursor& cursor = cursor_at(from);
  const Edge edge = link(cursor, explore(cursor, from, value));
  cursor.at = edge.kind == Edge::Kind::tree && cursor.at == from ? edge.to.branch : BranchId{};
  branches_[from.value].edges.push_back(edge);
  return edge.to;
}

Branch Programs::explore(Cursor& cursor, BranchId from, std::uint64_t value) {
  const Branch& parent = branches_[from.value];
  const std::size_t most = limits::events_per_thread - parent.events_before;
  const std::span<const Event> events = cursor.run.explore(value, most);
  if (events.size() > most) {
    throw Undecided(fmt::format("a thread ran past the limit of {} events at {}; only a loop that neither stores nor "
                                "counts its rounds is taken as waiting",
                                limits::events_per_thread, to_string(events.back().site)));
  }
  Branch reached{.body = parent.body,
                 .parent = from,
                 .value_at_parent = value,
                 .events_before = parent.events_before + static_cast<std::uint32_t>(events.size()),
                 .effects_before = parent.effects_before};
  reached.effects_before += parent.op == nullptr || !only_reads(*parent.op, value) ? 1U : 0U;
  scratch_ops_.clear();
  for (const Event& event : events) {
    const Op* op = memory_->resolve(event);
    if (yields_value(op->kind)) {
      reached.op = op;
    } else {
      scratch_ops_.push_back(op);
      reached.effects_before += has_effect(*op) ? 1U : 0U;
    }
  }
  reached.ops_from_parent = intern_ops();
  return reached;
}

OpIndex Programs::intern_ops() {
  if (scratch_ops_.empty()) {
    return {};
  }
  const auto [entry, added] = runs_.try_emplace(scratch_ops_, OpIndex{static_cast<std::uint32_t>(pool_.size())});
  if (added) {
    pool_.insert(pool_.end(), scratch_ops_.begin(), scratch_ops_.end());
    pool_.push_back(nullptr);
  }
  return entry->second;
}

Edge Programs::link(Cursor& cursor, Branch reached) {
  const auto edge_to = [&reached](BranchId branch, Edge::Kind kind) {
    return Edge{reached.value_at_parent, {reached.ops_from_parent, branch}, kind};
  };
  if (reached.op == nullptr) {
    return edge_to({}, Edge::Kind::tree);
  }
  const BranchId fresh{static_cast<std::uint32_t>(branches_.size())};
  const Branch& parent = branches_[reached.parent.value];
  const bool forgets = parent.op != nullptr && guesses_.at(parent.op->event.site) == Forgetting::unused_values;
  if (reached.effects_before == parent.effects_before) {
    if (const auto start = loop_start(cursor, reached, guesses_.at(reached.op->event.site))) {
      return edge_to(*start, Edge::Kind::loop);
    }
    // Only siblings, so that every way into a loop still passes its start.
    const auto sibling = std::ranges::find_if(parent.edges, [&](const Edge& edge) {
      const Branch& other = branches_[edge.to.branch.value];
      return edge.kind == Edge::Kind::tree && edge.to.rest == reached.ops_from_parent && other.op == reached.op &&
             other.effects_before == reached.effects_before;
    });
    if (forgets && is_locked(reached.op->kind) && sibling != parent.edges.end()) {
      return edge_to(sibling->to.branch, Edge::Kind::merged);
    }
  } else if (forgets && std::ranges::any_of(scratch_ops_, [](const Op* op) { return is_store(op->kind); })) {
    const auto [target, added] =
        merge_targets_.try_emplace({reached.body, reached.effects_before, reached.ops_from_parent, reached.op}, fresh);
    if (!added) {
      return edge_to(target->second, Edge::Kind::merged);
    }
  }
  branches_.push_back(reached);
  return edge_to(fresh, Edge::Kind::tree);
}

// An earlier point with the same load and no effect since, from which the code really goes round and round.
std::optional<BranchId> Programs::loop_start(Cursor& cursor, Branch& reached, Forgetting forgetting) {
  const Branch& parent = branches_[reached.parent.value];
  if (parent.rounds_to_go > 0 && parent.op == reached.op && parent.value_at_parent == reached.value_at_parent) {
    reached.rounds_to_go = parent.rounds_to_go - 1;
    return std::nullopt;
  }
  const std::size_t repeats = forgetting == Forgetting::late_rounds       ? late_round
                              : forgetting == Forgetting::repeated_rounds ? 1
                                                                          : 0;
  std::size_t candidates = forgetting == Forgetting::nothing ? 0 : most_loop_candidates;
  BranchId start = reached.parent;
  for (std::size_t length = 0; length < longest_spin_round && candidates > 0; ++length) {
    const Branch& earlier = branches_[start.value];
    if (earlier.effects_before != reached.effects_before) {
      break;
    }
    if (earlier.op == reached.op) {
      --candidates;
      std::vector<Leg> round;
      append_legs(start, reached.parent, round);
      round.push_back(leg(reached.value_at_parent, {reached.ops_from_parent, start}));
      if (repeats_round(start, round, repeats) && spins(cursor, reached, start, round)) {
        return start;
      }
    }
    start = earlier.parent;
  }
  return std::nullopt;
}

bool Programs::repeats_round(BranchId start, std::span<const Leg> round, std::size_t times) const {
  const Branch* at = &branches_[start.value];
  for (std::size_t index = times * round.size(); index-- > 0; at = &branches_[at->parent.value]) {
    const Leg& earlier = round[index % round.size()];
    if (at->op != earlier.stop || at->value_at_parent != earlier.value) {
      return false;
    }
  }
  return at->op == round.back().stop && at->effects_before == branches_[start.value].effects_before;
}

// Tells a spin from a bounded retry by running it.
bool Programs::spins(Cursor& cursor, Branch& reached, BranchId start, std::span<const Leg> round) {
  if (cursor.at != reached.parent) {
    scratch_legs_.clear();
    append_legs(starts_[reached.body.value], reached.parent, scratch_legs_);
    scratch_legs_.push_back(round.back());
    cursor.run.restart(bodies_[reached.body.value]);
    if (const auto wrong = cursor.run.follow(scratch_legs_)) {
      throw_not_deterministic(scratch_legs_[*wrong]);
    }
  }
  cursor.at = {};
  bool& known = branches_[start.value].starts_loop;
  const std::optional<std::size_t> gave_up =
      cursor.run.wait(round, {.if_steady = known ? 0 : limits::spin_rounds, .if_counting = limits::spin_rounds});
  if (gave_up && round.size() == 1) {
    reached.rounds_to_go = static_cast<std::uint32_t>(*gave_up);
  }
  known = known || !gave_up;
  return !gave_up;
}

void Programs::append_legs(BranchId from, BranchId to, std::vector<Leg>& legs) const {
  const auto first = static_cast<std::ptrdiff_t>(legs.size());
  for (BranchId at = to; at != from; at = branches_[at.value].parent) {
    const Branch& branch = branches_[at.value];
    legs.push_back(leg(branch.value_at_parent, {branch.ops_from_parent, at}));
  }
  std::reverse(legs.begin() + first, legs.end());
}

Programs::Cursor& Programs::cursor_at(BranchId branch) {
  for (const std::unique_ptr<Cursor>& cursor : cursors_) {
    if (cursor->at == branch) {
      cursor->last_use = ++uses_;
      return *cursor;
    }
  }
  const BodyId body = branches_[branch.value].body;
  Cursor& cursor = spare_cursor();
  cursor.run.restart(bodies_[body.value]);
  scratch_legs_.clear();
  append_legs(starts_[body.value], branch, scratch_legs_);
  if (const auto wrong = scratch_legs_.empty() ? std::nullopt : cursor.run.follow(scratch_legs_)) {
    throw_not_deterministic(scratch_legs_[*wrong]);
  }
  cursor.at = branch;
  return cursor;
}

Programs::Cursor& Programs::spare_cursor() {
  auto spare = std::ranges::min_element(
      cursors_, {}, [](const std::unique_ptr<Cursor>& cursor) { return cursor->at.value == 0 ? 0 : cursor->last_use; });
  // A new stack costs as much as replaying a few hundred events.
  constexpr std::uint32_t cheap_replay = 64;
  if (cursors_.empty() ||
      (cursors_.size() < most_cursors && branches_[(*spare)->at.value].events_before > cheap_replay)) {
    spare = cursors_.insert(cursors_.end(), std::make_unique<Cursor>(texts_, tick_));
  }
  (*spare)->at = {};
  (*spare)->last_use = ++uses_;
  return **spare;
}

BodyRun& Programs::fresh_run(BodyId body) {
  BodyRun& run = spare_cursor().run;
  run.restart(bodies_[body.value]);
  return run;
}

std::set<std::string> Programs::endless_loops() const {
  std::set<std::string> sites;
  for (const Branch& branch : branches_) {
    if (branch.starts_loop) {
      sites.insert(to_string(branch.op->event.site));
    }
  }
  return sites;
}

Bytes Programs::footprint() const {
  constexpr std::size_t edges_and_index = 160;
  constexpr std::size_t copies_of_a_run = 4;
  return Bytes{branches_.capacity() * sizeof(Branch) + branches_.size() * edges_and_index +
               pool_.size() * copies_of_a_run * sizeof(void*)};
}

} // namespace aqlsim::sim

#include "program/programs.hpp"

#include <algorithm>

namespace aqlsim::sim {

Position Programs::add(const Body& body) {
  return body.script != nullptr ? add_script(*body.script) : position_of(bodies_->start(body, tick_), body.is_kernel);
}

// A script knows nothing of other values. Replay compares them, and so can say where a run diverges.
Position Programs::add_script(const Script& script) {
  Position start;
  BranchId last;
  std::vector<const Op*> ops;
  const auto end_run_at = [&](BranchId branch) {
    Position& next = last == BranchId{} ? start : branches_[last.value].scripted_next;
    next = Position{intern(ops), branch};
    last = branch;
    ops.clear();
  };
  for (const Performed& performed : script.events) {
    const Op* op = memory_->resolve(performed.event);
    yields_value(op->kind) ? end_run_at(add_branch({op})) : ops.push_back(op);
    if (op->kind == EventKind::fail) {
      break;
    }
  }
  end_run_at({});
  return start;
}

Position Programs::expand(BranchId from, std::uint64_t value) {
  const Branch& branch = branches_[from.value];
  if (branch.node == x86::NodeId{}) {
    return branch.scripted_next;
  }
  const Position to = position_of(bodies_->follow(branch.node, value, branch.is_kernel, tick_), branch.is_kernel);
  branches_[from.value].edges.push_back({value, to});
  return to;
}

Position Programs::position_of(const Leg& leg, bool is_kernel) {
  std::vector<const Op*> ops;
  ops.reserve(leg.events.size());
  for (const Event& event : leg.events) {
    ops.push_back(memory_->resolve(event));
  }
  if (leg.obstacle != nullptr) {
    const Event event{.kind = EventKind::fail, .text = leg.obstacle, .site = leg.obstacle_site};
    const auto known = std::ranges::find(obstacles_, event, &Op::event);
    ops.push_back(known != obstacles_.end()
                      ? &*known
                      : &obstacles_.emplace_back(
                            Op{.kind = event.kind, .trouble = Trouble::unmodelled, .why = event.text, .event = event}));
  }
  if (leg.to == x86::NodeId{}) {
    return {intern(ops), {}};
  }
  const auto [branch, fresh] = branches_by_node_.try_emplace(leg.to.value);
  if (fresh) {
    branch->second = add_branch({.op = ops.back(), .node = leg.to, .is_kernel = is_kernel});
  }
  ops.pop_back();
  return {intern(ops), branch->second};
}

BranchId Programs::add_branch(Branch branch) {
  branches_.push_back(std::move(branch));
  return BranchId{static_cast<std::uint32_t>(branches_.size() - 1)};
}

OpIndex Programs::intern(const std::vector<const Op*>& ops) {
  if (ops.empty()) {
    return {};
  }
  const auto [entry, added] = runs_.try_emplace(ops, OpIndex{static_cast<std::uint32_t>(pool_.size())});
  if (added) {
    pool_.insert(pool_.end(), ops.begin(), ops.end());
    pool_.push_back(nullptr);
  }
  return entry->second;
}

Bytes Programs::footprint() const {
  constexpr std::size_t edges_and_index = 160;
  constexpr std::size_t copies_of_a_run = 4;
  return Bytes{branches_.capacity() * sizeof(Branch) + branches_.size() * edges_and_index +
               pool_.size() * copies_of_a_run * sizeof(void*) + bodies_->footprint().value};
}

} // namespace aqlsim::sim

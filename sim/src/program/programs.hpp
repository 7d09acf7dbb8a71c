// Threads as one machine sees them: the graph of their code or their scripts, with each event resolved to an op.
#pragma once

#include "memory/address_space.hpp"
#include "memory/interner.hpp"
#include "program/thread_bodies.hpp"

#include <deque>

namespace aqlsim::sim {

using BranchId = Strong<struct BranchIdTag, std::uint32_t>;

/// Where a thread is: at the events from `rest` on, which need no value, and then at `branch`. Zero means none.
struct Position {
  OpIndex rest;
  BranchId branch;

  friend bool operator==(Position, Position) = default;
};

class Programs {
public:
  Programs(AddressSpace& memory, const ThreadBodies& bodies, Tick tick)
      : memory_(&memory), bodies_(&bodies), tick_(std::move(tick)) {}

  /// Returns where the body starts.
  Position add(const Body& body);

  /// Null when the thread has finished.
  [[nodiscard]] const Op* op_at(Position at) const {
    return at.rest.value != 0 ? pool_[at.rest.value] : branches_[at.branch.value].op;
  }
  /// The events from here on that need no value. They end in null, and are valid until the graph grows.
  [[nodiscard]] const Op* const* ops_at(Position at) const { return &pool_[at.rest.value]; }
  /// Past that many of them.
  [[nodiscard]] Position skip(Position at, std::uint32_t events) const {
    return {OpIndex{pool_[at.rest.value + events] != nullptr ? at.rest.value + events : 0}, at.branch};
  }
  /// Past an event that needs no value.
  [[nodiscard]] Position after(Position at) const { return skip(at, 1); }
  /// Past any event. `value` counts only if the event yields one.
  Position past(Position at, std::uint64_t value) { return at.rest.value != 0 ? after(at) : after(at, value); }
  /// Past an event that yields `value`. This and `add` throw x86::Restart.
  Position after(Position at, std::uint64_t value) {
    for (const Edge& edge : branches_[at.branch.value].edges) {
      if (edge.value == value) {
        return edge.to;
      }
    }
    return expand(at.branch, value);
  }

  [[nodiscard]] Bytes footprint() const;

private:
  struct Edge {
    std::uint64_t value = 0;
    Position to;
  };

  /// A point where a thread needs a value.
  struct Branch {
    const Op* op = nullptr;
    std::vector<Edge> edges;
    /// Zero in a script, which goes on to `scripted_next` whatever the value.
    x86::NodeId node;
    Position scripted_next;
    bool is_kernel = false;
  };

  Position add_script(const Script& script);
  Position expand(BranchId from, std::uint64_t value);
  Position position_of(const Leg& leg, bool is_kernel);
  BranchId add_branch(Branch branch);
  OpIndex intern(const std::vector<const Op*>& ops);

  AddressSpace* memory_;
  const ThreadBodies* bodies_;
  Tick tick_;
  std::vector<Branch> branches_{1};
  std::unordered_map<std::uint32_t, BranchId> branches_by_node_;
  /// Runs of ops, each ended by null.
  std::vector<const Op*> pool_{nullptr};
  std::unordered_map<std::vector<const Op*>, OpIndex, HashBytes> runs_;
  /// They end the search only if a run gets there, since a body is also tried with values that never occur.
  std::deque<Op> obstacles_;
};

} // namespace aqlsim::sim

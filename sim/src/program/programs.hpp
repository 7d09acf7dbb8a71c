// Threads as graphs. A thread is a function of the values that it loads, so its code runs once for each sequence of
// values, and the search only walks the graph.
#pragma once

#include "memory/interner.hpp"
#include "memory/undecided.hpp"
#include "program/body_run.hpp"

#include <deque>
#include <map>
#include <memory>

namespace aqlsim::sim {

using BodyId = Strong<struct BodyIdTag, std::uint32_t>;
using BranchId = Strong<struct BranchIdTag, std::uint32_t>;

/// Where a thread is: at the events from `rest` on, which need no value, and then at `branch`. Zero means none.
struct Position {
  OpIndex rest;
  BranchId branch;

  friend bool operator==(Position, Position) = default;
};

/// How much of what it loaded at one site a thread is taken to forget, from most to least.
enum class Forgetting : std::uint8_t {
  /// Values that lead to the same stores, or straight to the same locked operation, are the same to it.
  /// Also `failed_rounds`.
  unused_values,
  /// A round of a spin loop leaves no trace.
  failed_rounds,
  /// A round of a spin loop that repeats the one before leaves no trace.
  repeated_rounds,
  /// The same, once the loop has gone round a number of times.
  late_rounds,
  nothing,
};

/// Each guess is checked against the code before a verdict rests on it; a wrong one is lowered and the search redone.
class Guesses {
public:
  explicit Guesses(Forgetting most) : most_(most) {}

  [[nodiscard]] Forgetting at(const Site& site) const;
  void lower(const Site& site, Forgetting to) { lowered_[key_of(site)] = to; }
  [[nodiscard]] Guesses without_merging() const;

private:
  using Key = std::pair<std::uint32_t, std::string>;
  static Key key_of(const Site& site) { return {site.line, std::string{site.file} + site.function}; }

  Forgetting most_;
  std::map<Key, Forgetting> lowered_;
};

struct Edge {
  enum class Kind : std::uint8_t { tree, merged, loop };

  std::uint64_t value = 0;
  Position to;
  Kind kind = Kind::tree;
};

/// A point where a thread needs a value, or the start of its body.
struct Branch {
  /// Null at the start.
  const Op* op = nullptr;
  std::vector<Edge> edges;
  BodyId body;
  /// How it was first reached.
  BranchId parent;
  OpIndex ops_from_parent;
  std::uint64_t value_at_parent = 0;
  std::uint32_t events_before = 0;
  std::uint32_t effects_before = 0;
  /// A probe saw the loop that it is in end after this many more rounds like the last.
  std::uint32_t rounds_to_go = 0;
  bool starts_loop = false;
};

class Programs {
public:
  Programs(AddressSpace& memory, Guesses guesses, Tick tick);

  /// Returns where the body starts.
  Position add(Body body);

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
  /// Past an event that yields `value`. Throws Undecided if the code is not deterministic or does not end.
  Position after(Position at, std::uint64_t value) {
    for (const Edge& edge : branches_[at.branch.value].edges) {
      if (edge.value == value) {
        return edge.to;
      }
    }
    return expand(at.branch, value);
  }

  // For walks over the graph.
  [[nodiscard]] const Branch& operator[](BranchId id) const { return branches_[id.value]; }
  [[nodiscard]] std::span<const BranchId> starts() const { return starts_; }
  [[nodiscard]] std::size_t branch_count() const { return branches_.size(); }
  /// Valid until the graph grows.
  [[nodiscard]] Leg leg(std::uint64_t value, Position to) const {
    return {value, &pool_[to.rest.value], branches_[to.branch.value].op};
  }
  /// Appends the legs by which `to` was first reached from its ancestor `from`.
  void append_legs(BranchId from, BranchId to, std::vector<Leg>& legs) const;
  /// A run that has not begun.
  BodyRun& fresh_run(BodyId body);

  [[nodiscard]] const Guesses& guesses() const { return guesses_; }
  [[nodiscard]] Bytes footprint() const;
  /// Where threads are taken to wait, as "file:line".
  [[nodiscard]] std::set<std::string> endless_loops() const;

private:
  /// A run that is kept where it stopped, so that going on from there needs no replay.
  struct Cursor {
    Cursor(TextPool& texts, const Tick& tick) : run(texts, tick) {}
    BodyRun run;
    BranchId at;
    std::uint64_t last_use = 0;
  };

  Position expand(BranchId from, std::uint64_t value);
  Cursor& cursor_at(BranchId branch);
  Cursor& spare_cursor();
  Branch explore(Cursor& cursor, BranchId from, std::uint64_t value);
  Edge link(Cursor& cursor, Branch reached);
  OpIndex intern_ops();
  std::optional<BranchId> loop_start(Cursor& cursor, Branch& reached, Forgetting forgetting);
  [[nodiscard]] bool repeats_round(BranchId start, std::span<const Leg> round, std::size_t times) const;
  bool spins(Cursor& cursor, Branch& reached, BranchId start, std::span<const Leg> round);

  AddressSpace* memory_;
  Guesses guesses_;
  Tick tick_;
  TextPool texts_;
  std::deque<Body> bodies_;
  std::vector<BranchId> starts_;
  std::vector<Branch> branches_;
  /// Runs of ops, each ended by null.
  std::vector<const Op*> pool_{nullptr};
  std::unordered_map<std::vector<const Op*>, OpIndex, HashBytes> runs_;
  std::map<std::tuple<BodyId, std::uint32_t, OpIndex, const Op*>, BranchId> merge_targets_;
  std::vector<std::unique_ptr<Cursor>> cursors_;
  std::uint64_t uses_ = 0;
  std::vector<const Op*> scratch_ops_;
  std::vector<Leg> scratch_legs_;
};

[[noreturn]] void throw_not_deterministic(const Leg& leg);

} // namespace aqlsim::sim

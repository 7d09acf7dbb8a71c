#pragma once

#include "x86/counters.hpp"
#include "x86/live_sets.hpp"

namespace aqlsim::x86 {

class ThreadGraph::Builder {
public:
  explicit Builder(GraphOptions with);

  const Stretch& start(const ThreadCode& code, const Tick& tick);
  const Stretch& follow(NodeId from, std::uint64_t value, const Tick& tick);
  void try_harder(bool hangs);
  /// Forgets every node.
  void clear();
  [[nodiscard]] Bytes footprint() const;

  GraphOptions options;
  Runtime runtime;
  Sharing sharing{runtime.executor.memory};
  std::vector<Emitted> endless_loops;
  std::vector<Emitted> writing_loops;
  /// Summed over the edges that lead to a node with fewer events before it.
  std::uint64_t events_gone_back = 0;
  bool depends_on_limits = false;

private:
  using Rounds = RoundDependence::Rounds;
  /// In nodes.
  static constexpr int longest_round = 64;
  /// A loop's place, and its counters at the first of the rounds that one node stands for.
  using LoopKey = std::pair<PointId, std::vector<Counter>>;

  struct Loop {
    LoopKey key;
    NodeId first;
    Rounds rounds = 0;
  };

  struct Edge {
    std::uint64_t value = 0;
    /// The state that the code came to. `stretch.to` is the node that stands for it, once `placed`.
    NodeId arrival;
    Stretch stretch;
    bool placed = false;
  };

  /// A state in which a thread needs a value, or is about to start.
  struct Node {
    Sharing::User user;
    PointId point;
    Snapshot state;
    Emitted request;
    /// How it was reached.
    NodeId parent;
    const KnownTrace* trace = nullptr;
    std::uint32_t events_before = 0;
    /// Nodes are merged only if this is the same, or if `close_writing_loop` allows the cycle.
    std::uint32_t effects_before = 0;
    /// The events so far that drain the store buffer.
    std::uint32_t drains_before = 0;
    /// A sum over what adds up from round to round: additions, observations and barriers.
    std::uint64_t accrued = 0;
    /// The last effect, if it is an idempotent store.
    std::optional<Emitted> last_store;
    /// How often it has come to this point in a row, with no effect and no round skipped.
    std::uint32_t visits = 0;
    /// Set if it stands for many rounds of that loop.
    const Loop* loop = nullptr;
    RoundDependence dependence;
    std::vector<Edge> edges;
  };

  /// The nodes that may be merged with each other.
  struct Peers {
    std::vector<NodeId> nodes;
    /// By a hash of their live bytes, as those were at `version`.
    std::unordered_multimap<std::size_t, NodeId> by_hash;
    std::uint32_t version = 0;
  };

  // graph_run.cpp: running the code from one node to the next.
  Edge explore(NodeId from, std::uint64_t value, const Tick& tick);
  bool run_from(const Node& parent, std::uint64_t value, Stretch& stretch, const Tick& tick);
  const KnownTrace& learn_from_run(const Node& parent, PointId reached);
  bool run_to_request(Stretch& stretch, std::uint32_t most_events, const Tick& tick);
  bool repeats_for_ever();
  void wait_for_ever();
  void count_effects(Node& reached, std::uint64_t value, std::vector<Emitted>& events);
  void restart_if_wrong();

  // graph_merge.cpp: finding the node that stands for a state.
  NodeId place(NodeId arrival);
  [[nodiscard]] std::size_t hash_of(const Node& node) const;
  [[nodiscard]] bool has_same_history(const Node& one, const Node& other) const;
  bool merge(const Node& arrival, const Node& known);
  std::optional<NodeId> close_writing_loop(const Node& arrival);

  // graph_loops.cpp: loops that count.
  void start_loop(NodeId id);
  [[nodiscard]] NodeId round_before(const Node& node) const;
  std::vector<Counter> counters_between(NodeId earlier, NodeId later);
  std::optional<NodeId> close_loop(NodeId arrival);
  /// One edge of a node that stands for many rounds, while its jumps are tried the other way.
  struct Detours {
    Node* reached;
    const Edge* edge;
    const Tick* tick;
    int runs_left;
  };
  Rounds rounds_alike(Detours& detours, const RoundDependence::Steadiness& steadiness,
                      std::vector<std::uint32_t> inverted, std::optional<Rounds> after);
  void require_rounds(const Loop& loop, Rounds same);
  [[nodiscard]] std::uint64_t value_in(const Node& node, Cell first, std::uint32_t size) const;

  Node& node(NodeId id) { return nodes_[id.value]; }
  NodeId add(Node made);
  [[noreturn]] void restart_from_nothing();

  Memory& memory_ = runtime.executor.memory;
  LiveSets live_{memory_, sharing};
  std::map<std::uint32_t, NodeId> starts_;
  std::deque<Node> nodes_;
  std::map<std::tuple<PointId, std::uint32_t, Address>, Peers> peers_;
  std::deque<Loop> loops_;
  Bytes node_bytes_;

  // What has been learned.
  std::map<LoopKey, Rounds> loop_rounds_;
  /// Idempotent stores that some loop repeats.
  std::vector<Emitted> repeated_stores_;
  bool has_new_repeat_ = false;
  bool has_set_thread_aside_ = false;
};

inline bool is_same_statement(const Emitted& one, const Emitted& other) {
  return one.place == other.place && one.event.site == other.event.site;
}
inline bool operator==(const Emitted& one, const Emitted& other) {
  return one.place == other.place && one.event == other.event;
}

} // namespace aqlsim::x86

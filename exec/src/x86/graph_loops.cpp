// Loops that count their rounds, and compare the count.
//
// After a few rounds, one node stands for all those in which every decision from there on stays the same. It starts out
// standing for endless rounds, and each decision that proves that wrong lowers the number. Its rounds have no effect,
// so a run that leaves the loop in one of them does the same as a run that leaves it in the first. Its own round
// therefore leads straight to the state after the last.
#include "x86/graph_builder.hpp"

namespace aqlsim::x86 {
namespace {

/// Fewer are followed one by one, so that a witness shows them all.
constexpr RoundDependence::Rounds fewest_skipped = 16;

} // namespace

NodeId ThreadGraph::Builder::round_before(const Node& node) const {
  NodeId earlier = node.parent;
  for (int length = 0; length < longest_round && earlier != NodeId{}; ++length) {
    const Node& other = nodes_[earlier.value];
    if (other.effects_before != node.effects_before) {
      break;
    }
    if (has_same_history(other, node)) {
      return earlier;
    }
    earlier = other.trace != nullptr ? other.parent : NodeId{};
  }
  return {};
}

std::uint64_t ThreadGraph::Builder::value_in(const Node& node, Cell first, std::uint32_t size) const {
  std::uint64_t value = 0;
  std::memcpy(&value, &memory_.content(node.state, line_of(first)).bytes[first.value % line_size], size);
  return value;
}

// Empty unless every live difference lies in a number that the round has written.
std::vector<Counter> ThreadGraph::Builder::counters_between(NodeId earlier, NodeId later) {
  CellSet unexplained =
      live_.live_among(node(later).point, differences(memory_, node(earlier).state, node(later).state));
  std::vector<Counter> counters;
  for (NodeId at = later; at != earlier; at = node(at).parent) {
    const std::vector<Flow>& flows = node(at).trace->flows;
    for (auto flow = flows.rbegin(); flow != flows.rend() && !unexplained.empty(); ++flow) {
      const CellSet::Entry written{line_of(flow->cells), mask_of(flow->cells, flow->size)};
      if (!is_write(flow->kind) || (unexplained.in(written.first) & written.second) == 0) {
        continue;
      }
      const auto overlaps = [&](const Counter& known) {
        return known.cells < flow->cells + flow->size && flow->cells < known.cells + known.size;
      };
      if (flow->size > 8 || std::ranges::any_of(counters, overlaps)) {
        return {};
      }
      const std::uint64_t value = value_in(node(later), flow->cells, flow->size);
      counters.push_back({flow->cells, flow->size, value,
                          sign_extended(value - value_in(node(earlier), flow->cells, flow->size), flow->size)});
      unexplained = unexplained.without(CellSet{{written}});
    }
  }
  return unexplained.empty() ? counters : std::vector<Counter>{};
}

void ThreadGraph::Builder::start_loop(NodeId id) {
  Node& first = node(id);
  const NodeId previous = first.trace != nullptr ? round_before(first) : NodeId{};
  first.visits = previous != NodeId{} ? node(previous).visits + 1 : 0;
  // Each try can cost a restart, so they become rarer.
  const CellSet by_earlier_loop = first.dependence.cells();
  if (!options.merges || first.visits < 4 || !std::has_single_bit(first.visits) ||
      !live_.live_among(first.point, by_earlier_loop).empty()) {
    return;
  }
  LoopKey key{first.point, counters_between(previous, id)};
  const auto same_step = [](const Counter& one, const Counter& other) {
    return one.cells == other.cells && one.step == other.step;
  };
  if (key.second.empty() ||
      !std::ranges::equal(key.second, counters_between(round_before(node(previous)), previous), same_step)) {
    return;
  }
  const Rounds rounds = loop_rounds_.try_emplace(key, endless_rounds).first->second;
  if (rounds >= fewest_skipped) {
    live_.ignore(first.point, by_earlier_loop);
    first.dependence = RoundDependence{key.second};
    first.loop = &loops_.emplace_back(Loop{std::move(key), id, rounds});
    first.edges.clear();
    depends_on_limits = true;
  }
}

// A jump that changes with the round does no harm if the thread comes to the same events either way, as when it yields
// in every hundredth round. So each is tried the other way too. Returns for how many rounds the events stay the same.
ThreadGraph::Builder::Rounds ThreadGraph::Builder::rounds_alike(Detours& detours,
                                                                const RoundDependence::Steadiness& steadiness,
                                                                std::vector<std::uint32_t> inverted,
                                                                std::optional<Rounds> after) {
  Executor& executor = runtime.executor;
  Node& reached = *detours.reached;
  const Node& parent = node(reached.parent);
  const std::uint32_t last = inverted.empty() ? 0 : inverted.back();
  Rounds alike = steadiness.others;
  inverted.emplace_back();
  for (const auto& [jump, rounds] : steadiness.jumps) {
    if (jump <= last || rounds >= std::min(alike, parent.loop->rounds)) {
      continue;
    }
    inverted.back() = jump;
    executor.inverted_jumps = inverted;
    Stretch stretch;
    const bool tries = detours.runs_left-- > 0;
    const bool goes_on = tries && run_from(parent, detours.edge->value, stretch, *detours.tick);
    const PointId point = goes_on ? live_.point_at(parent.user, executor.place(), executor.stack_pointer()) : PointId{};
    if (!tries || stretch.obstacle != nullptr || point != reached.point ||
        executor.events != detours.edge->stretch.events) {
      alike = rounds;
      continue;
    }
    learn_from_run(parent, point);
    RoundDependence dependence = parent.dependence;
    const RoundDependence::Steadiness further = dependence.follow(executor.trace);
    reached.dependence.admit(dependence, goes_on ? differences(memory_, reached.state, memory_.save()) : CellSet{},
                             after.value_or(rounds));
    alike = std::min(alike, std::max(rounds, rounds_alike(detours, further, inverted, after.value_or(rounds))));
  }
  return alike;
}

void ThreadGraph::Builder::require_rounds(const Loop& loop, Rounds same) {
  if (same < loop.rounds) {
    loop_rounds_[loop.key] = same;
    restart_from_nothing();
  }
}

// Empty unless the state is the loop's first, one round on.
std::optional<NodeId> ThreadGraph::Builder::close_loop(NodeId arrival) {
  const Node& reached = node(arrival);
  if (reached.loop == nullptr || !has_same_history(reached, node(reached.loop->first))) {
    return std::nullopt;
  }
  const Loop& loop = *reached.loop;
  const Node& first = node(loop.first);
  Rounds same = RoundDependence::any_number;
  CellSet counted;
  CellSet ignored = reached.dependence.cells();
  for (const Counter& counter : loop.key.second) {
    const LineId line = line_of(counter.cells);
    const LineMask live = live_.live_in(first.point, line) & mask_of(counter.cells, counter.size);
    const auto size = static_cast<std::uint32_t>(std::bit_width(live >> counter.cells.value % line_size));
    const std::uint64_t next =
        (counter.value + static_cast<std::uint64_t>(counter.step)) & width_mask(static_cast<std::uint8_t>(size));
    const std::optional<Rounds> holds = reached.dependence.holds_next(counter, size);
    if (!holds || value_in(reached, counter.cells, size) != next) {
      return std::nullopt;
    }
    same = std::min(same, *holds);
    counted.add(CellSet{{{line, mask_of(counter.cells, size)}}});
    ignored.add(CellSet{{{line, mask_of(counter.cells, counter.size)}}});
  }
  const CellSet unlike = differences(memory_, reached.state, first.state).without(counted);
  if (!live_.live_among(first.point, unlike).empty()) {
    return std::nullopt;
  }
  ignored = ignored.without(counted);
  const CellSet also_live = live_.live_among(first.point, ignored);
  require_rounds(loop, std::min(same, reached.dependence.steady(also_live)));
  ignored.add(unlike);
  live_.ignore(first.point, ignored.without(also_live));
  if (loop.rounds == endless_rounds) {
    endless_loops.push_back(first.request);
    return loop.first;
  }
  memory_.restore(reached.state);
  for (const Counter& counter : loop.key.second) {
    const std::uint64_t last = counter.value + static_cast<std::uint64_t>(counter.step) * (loop.rounds + 1);
    std::memcpy(memory_.at(counter.cells), &last, counter.size);
    if (line_of(counter.cells) >= cells::first_memory_line) {
      memory_.note_write(counter.cells);
    }
  }
  // It has no trace, so its visits count from zero.
  Node after = reached;
  after.state = memory_.save();
  after.trace = nullptr;
  after.loop = nullptr;
  after.dependence = {};
  return place(add(std::move(after)));
}

} // namespace aqlsim::x86

// Finds the node that stands for a state.
#include "x86/graph_builder.hpp"

#include <string_view>

namespace aqlsim::x86 {

NodeId ThreadGraph::Builder::place(NodeId arrival) {
  if (const std::optional<NodeId> after_loop = close_loop(arrival)) {
    return *after_loop;
  }
  const Node& reached = node(arrival);
  Peers& peers = peers_[{reached.point, reached.effects_before, reached.request.event.address}];
  if (!peers.nodes.empty()) {
    if (std::exchange(peers.version, live_.version(reached.point)) != live_.version(reached.point)) {
      peers.by_hash.clear();
    }
    for (const NodeId peer : std::span{peers.nodes}.subspan(peers.by_hash.size())) {
      peers.by_hash.emplace(hash_of(node(peer)), peer);
    }
    // The oldest that fits, so that the graph does not depend on the order within the table.
    std::vector<NodeId> alike;
    for (auto [peer, end] = peers.by_hash.equal_range(hash_of(reached)); peer != end; ++peer) {
      alike.push_back(peer->second);
    }
    std::ranges::sort(alike);
    for (const NodeId peer : alike) {
      if (has_same_history(reached, node(peer)) && merge(reached, node(peer))) {
        return peer;
      }
    }
  }
  if (const std::optional<NodeId> round_before = close_writing_loop(reached)) {
    return *round_before;
  }
  peers.nodes.push_back(arrival);
  start_loop(arrival);
  return arrival;
}

// Such a cycle leaves the search finite if each round drains the store buffer, and nothing adds up.
std::optional<NodeId> ThreadGraph::Builder::close_writing_loop(const Node& arrival) {
  NodeId earlier = arrival.user.may_loop_with_writes ? arrival.parent : NodeId{};
  for (int length = 0; length < longest_round && earlier != NodeId{}; ++length, earlier = node(earlier).parent) {
    const Node& known = node(earlier);
    if (known.point == arrival.point && known.effects_before != arrival.effects_before &&
        known.drains_before != arrival.drains_before && known.accrued == arrival.accrued &&
        known.request == arrival.request && known.last_store == arrival.last_store && merge(arrival, known)) {
      writing_loops.push_back(known.request);
      return earlier;
    }
  }
  return std::nullopt;
}

std::size_t ThreadGraph::Builder::hash_of(const Node& node) const {
  std::size_t hash = node.request.event.value;
  for (const auto& [line, content] : node.state) {
    const Content& original = *memory_.line(line).original;
    for (LineMask live = options.merges ? live_.live_in(node.point, line) : ~LineMask{0}; live != 0; live &= live - 1) {
      const auto offset = static_cast<std::uint32_t>(std::countr_zero(live));
      // A state that lacks the line has the original bytes.
      if (content->bytes[offset] != original.bytes[offset]) {
        constexpr std::size_t odd = 0x9E37'79B9'7F4A'7C15;
        hash = (std::rotl(hash, 23) ^ (std::size_t{first_cell(line).value + offset} << 8U |
                                       std::to_integer<std::size_t>(content->bytes[offset]))) *
               odd;
      }
    }
  }
  return hash;
}

// All but the thread's own bytes.
bool ThreadGraph::Builder::has_same_history(const Node& one, const Node& other) const {
  const auto repeated = [this](const Node& of) {
    const auto same = [&](const Emitted& known) { return is_same_statement(known, *of.last_store); };
    return of.last_store && std::ranges::any_of(repeated_stores_, same) ? of.last_store : std::nullopt;
  };
  return one.point == other.point && one.effects_before == other.effects_before && one.request == other.request &&
         repeated(one) == repeated(other);
}

bool ThreadGraph::Builder::merge(const Node& arrival, const Node& known) {
  // Where no trace has left yet, nothing is live, and a merge would only be undone.
  if (!options.merges || live_.version(arrival.point) == 0) {
    return arrival.state == known.state && arrival.loop == nullptr && known.loop == nullptr;
  }
  CellSet unlike = differences(memory_, arrival.state, known.state);
  CellSet by_round = arrival.dependence.cells();
  by_round.add(known.dependence.cells());
  const CellSet live_by_round = live_.live_among(arrival.point, by_round);
  if (!live_.live_among(arrival.point, unlike).empty() ||
      (!live_by_round.empty() &&
       (arrival.loop != known.loop || !arrival.dependence.agrees_on(known.dependence, live_by_round)))) {
    return false;
  }
  unlike.add(by_round.without(live_by_round));
  live_.ignore(arrival.point, unlike);
  return true;
}

} // namespace aqlsim::x86

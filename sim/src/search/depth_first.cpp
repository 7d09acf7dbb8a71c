#include "search/depth_first.hpp"

#include "search/fingerprint_set.hpp"

namespace aqlsim::sim {
namespace {

struct Frame {
  Words::Mark mark;
  std::size_t first_move;
  std::size_t next_move;
};

Path path_through(const std::vector<Frame>& frames, const std::vector<Move>& moves) {
  Path path;
  for (const Frame& frame : frames) {
    path.push_back(moves[frame.next_move - 1].step);
  }
  return path;
}

} // namespace

std::optional<Path> DepthFirst::search(Machine& machine) {
  constexpr std::uint64_t states_per_tick = 128;
  FingerprintSet visited;
  std::vector<Frame> frames;
  std::vector<Move> moves;
  // Under a depth limit, a state that is reached sooner has more future.
  Random random{1};
  const WordKey depth_key = depth ? WordKey::draw(random) : WordKey{};

  machine.track();
  machine.start();
  for (bool arrived = true; !machine.fault();) {
    if (arrived && visited.insert(machine.fingerprint() + depth_key.weigh(frames.size()))) {
      const std::size_t first = moves.size();
      const bool goes_on = machine.list_moves(moves);
      if (machine.fault()) {
        break;
      }
      if (!goes_on && on_end) {
        on_end();
      }
      moves.resize(depth == frames.size() ? first : moves.size());
      frames.push_back({machine.mark(), first, first});
      deepest = std::max(deepest, frames.size());
      if (states.value++ % states_per_tick == 0 &&
          !on_tick(Bytes{machine.footprint().value + visited.footprint().value + frames.capacity() * sizeof(Frame) +
                         moves.capacity() * sizeof(Move)})) {
        return std::nullopt;
      }
    }
    while (frames.back().next_move == moves.size()) {
      moves.resize(frames.back().first_move);
      frames.pop_back();
      if (frames.empty()) {
        return std::nullopt;
      }
    }
    machine.undo(frames.back().mark);
    const Move move = moves[frames.back().next_move++];
    machine.apply(move.step);
    arrived = move.duty != Duty::probe;
  }
  return path_through(frames, moves);
}

} // namespace aqlsim::sim

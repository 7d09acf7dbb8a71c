#include "search/depth_first.hpp"

#include "search/fingerprint_set.hpp"

namespace aqlsim::sim {

Path DepthFirst::path() const {
  Path taken;
  for (const Frame& frame : frames_) {
    taken.push_back(moves_[frame.next_move - 1].step);
  }
  return taken;
}

/// Returns false if the end of the run halts it.
bool DepthFirst::enter(ReducedMachine& machine) {
  const std::size_t first = moves_.size();
  const bool goes_on = machine.list_moves(moves_);
  if (machine.faults.halted()) {
    moves_.resize(first);
    return false;
  }
  if (!goes_on && on_end) {
    on_end();
  }
  moves_.resize(depth == frames_.size() ? first : moves_.size());
  frames_.push_back({machine.mark(), first, first});
  deepest = std::max(deepest, frames_.size());
  return true;
}

std::optional<Path> DepthFirst::search(ReducedMachine& machine) {
  constexpr std::uint64_t states_per_tick = 128;
  FingerprintSet visited;
  frames_.clear();
  moves_.clear();
  // Under a depth limit, a state that is reached sooner has more future.
  Random random{1};
  const WordKey depth_key = depth ? WordKey::draw(random) : WordKey{};

  machine.track();
  machine.restart();
  for (bool arrived = true;;) {
    if (arrived && !machine.faults.halted() &&
        visited.insert(machine.fingerprint() + depth_key.weigh(frames_.size())) && enter(machine) &&
        states.value++ % states_per_tick == 0 &&
        !on_tick(Bytes{machine.footprint().value + visited.footprint().value + frames_.capacity() * sizeof(Frame) +
                       moves_.capacity() * sizeof(Move)})) {
      return std::nullopt;
    }
    if (const std::optional<Fault>& fault = machine.faults.fault(); fault && (!on_fault || on_fault(*fault))) {
      return path();
    }
    while (!frames_.empty() && frames_.back().next_move == moves_.size()) {
      moves_.resize(frames_.back().first_move);
      frames_.pop_back();
    }
    if (frames_.empty()) {
      return std::nullopt;
    }
    machine.undo(frames_.back().mark);
    const Move move = moves_[frames_.back().next_move++];
    machine.make(move.step);
    arrived = move.duty != Duty::probe;
  }
}

} // namespace aqlsim::sim

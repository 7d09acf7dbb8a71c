#include "search/shorten.hpp"

#include <algorithm>

namespace aqlsim::sim {
namespace {

/// Takes the moves that are possible and skips the others. Returns those taken, if they lead to a fault.
std::optional<Path> play(ReducedMachine& machine, const Path& path, const FaultTest& is_wanted) {
  Path taken;
  std::vector<Move> moves;
  machine.restart();
  for (auto step = path.begin(); !machine.faults.halted(); moves.clear()) {
    machine.list_moves(moves);
    step = std::find_if(step, path.end(), [&](Step next) { return std::ranges::count(moves, next, &Move::step) != 0; });
    if (machine.faults.halted()) {
      break;
    }
    if (step == path.end()) {
      return std::nullopt;
    }
    taken.push_back(*step++);
    machine.make(taken.back());
  }
  return machine.faults.fault() && is_wanted(*machine.faults.fault()) ? std::optional{taken} : std::nullopt;
}

/// Most bugs are shallow, and then this finds a shortest path.
std::optional<Path> shortest(ReducedMachine& machine, std::size_t shorter_than, const FaultTest& is_wanted) {
  constexpr StateCount effort{4096};
  DepthFirst driver;
  driver.on_fault = is_wanted;
  driver.on_tick = [&](Bytes) { return driver.states < effort; };
  for (driver.depth = 0; driver.depth < shorter_than && driver.states < effort; ++*driver.depth) {
    if (std::optional<Path> found = driver.search(machine)) {
      return found;
    }
  }
  return std::nullopt;
}

Path without_needless_moves(ReducedMachine& machine, Path path, const FaultTest& is_wanted) {
  constexpr std::size_t effort = 200'000;
  std::size_t played = 0;
  for (std::size_t chunk = path.size() / 2; chunk > 0; chunk /= 2) {
    for (std::size_t first = 0; first + chunk <= path.size() && played < effort; played += path.size()) {
      Path trial = path;
      trial.erase(trial.begin() + static_cast<std::ptrdiff_t>(first),
                  trial.begin() + static_cast<std::ptrdiff_t>(first + chunk));
      if (std::optional<Path> shorter = play(machine, trial, is_wanted)) {
        path = std::move(*shorter);
      } else {
        first += chunk;
      }
    }
  }
  return path;
}

} // namespace

std::optional<std::vector<Step>> shortened(ReducedMachine& machine, const Path& path, const FaultTest& is_wanted) {
  std::optional<Path> best = play(machine, path, is_wanted);
  if (!best) {
    return std::nullopt;
  }
  try {
    const std::optional<Path> found = shortest(machine, best->size(), is_wanted);
    best = found ? *found : without_needless_moves(machine, *best, is_wanted);
  } catch (const Undecided&) { // NOLINT(bugprone-empty-catch)
    // Another run met something unmodelled; the given one stands.
  }
  const auto steps = std::make_shared<std::vector<Step>>();
  machine.log_to(steps);
  play(machine, *best, is_wanted);
  return *steps;
}

} // namespace aqlsim::sim

// One run that ends in a finding. It holds everything needed to replay it, without the user's code.
#pragma once

#include <aqlsim/core/bindings.hpp>
#include <aqlsim/core/event.hpp>
#include <aqlsim/core/finding.hpp>
#include <aqlsim/core/layout.hpp>
#include <aqlsim/core/workload.hpp>

namespace aqlsim {

/// The smallest things that the machine can do.
enum class Action : std::uint8_t {
  // `agent` is a thread. Wavefronts are numbered after host threads, in order of launch.
  /// Performs its next instruction. For a wavefront's or a write-combining load, `index` is how many versions old the
  /// value is.
  execute,
  /// The store at position `index` of its buffer lands; a direct store with all its pieces.
  drain,
  // `agent` is a queue, and `index` a packet's distance from the oldest slot not yet given back.
  /// Reads bytes 32 to 63 ahead of the rest.
  fetch_tail,
  fetch,
  sleep,
  launch,
  reset_header,
  advance_read_index,
  /// Sees dependency `index` % 8 of the running packet at position `index` / 8 satisfied.
  satisfy,
  /// Completes the running packet at position `index`.
  complete,
  /// Of the stores in GPU caches, the one at position `index` moves a level towards memory. `agent` is 0.
  write_back,
  // `agent` is a wavefront.
  /// Issues its next access and goes on, leaving the access in flight.
  issue,
  /// Memory serves an access in flight. `index` is `Serving::index()`.
  serve,
};
constexpr auto names_of(Action) {
  return name_list("execute", "drain", "fetch-tail", "fetch", "sleep", "launch", "reset-header", "advance-read-index",
                   "satisfy", "complete", "write-back", "issue", "serve");
}

struct Step {
  Action action = Action::execute;
  std::uint32_t agent = 0;
  std::uint32_t index = 0;

  friend constexpr bool operator==(Step, Step) = default;
};

/// What a `serve` step serves.
struct Serving {
  /// Among the accesses that the wavefront has issued since the oldest one in flight.
  std::uint16_t position = 0;
  /// How many versions old the value is.
  std::uint16_t age = 0;

  [[nodiscard]] constexpr std::uint32_t index() const { return std::uint32_t{age} << 16U | position; }
  static constexpr Serving of(Step step) {
    return {static_cast<std::uint16_t>(step.index), static_cast<std::uint16_t>(step.index >> 16U)};
  }
};

struct Witness {
  std::string scenario;
  /// Set if the scenario came from make_scenario.
  std::optional<Workload> workload;
  Layout layout;
  /// Where the layout's objects were.
  Bindings bindings;
  /// Rules that the model did not have when the run was found. Its steps are taken without them.
  std::vector<Rule> rules_left_out;
  Processor processor = Processor::hsa;
  FindingKind finding{};
  /// Host threads, then wavefronts. A thread that is stuck ends in the wait it is stuck in.
  std::vector<Script> scripts;
  ThreadCount host_threads;
  std::vector<Step> steps;
  TextPool texts;
};

} // namespace aqlsim

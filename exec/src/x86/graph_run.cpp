// Runs a thread from one value to the next.
#include "x86/graph_builder.hpp"

#include <fmt/core.h>

namespace aqlsim::x86 {
namespace {

/// Between two looks at a thread that has not come to a value.
constexpr InstructionCount turn{1U << 14U};
/// A thread that works longer may be waiting for memory that is not yet known to be shared, so the others go first.
constexpr InstructionCount work_before_others{1U << 21U};
constexpr std::uint64_t idling_before_others = 1U << 12U;
constexpr InstructionCount longest_work{1U << 27U};
constexpr std::uint64_t longest_idling = 1U << 24U;
constexpr std::size_t longest_trace = 1U << 20U;

bool is_effect(const Event& event) {
  return is_store(event.kind) || event.kind == EventKind::observe || event.kind == EventKind::workgroup_barrier;
}

} // namespace

ThreadGraph::Builder::Edge ThreadGraph::Builder::explore(NodeId from, std::uint64_t value, const Tick& tick) {
  Executor& executor = runtime.executor;
  const Node& parent = node(from);
  Edge edge{.value = value};
  if (parent.visits > options.most_rounds) {
    edge.stretch.obstacle = runtime.texts.keep(fmt::format(
        "a loop whose state has not repeated in {} rounds, since what the thread does depends on how long it waited",
        options.most_rounds));
    edge.stretch.end = parent.request;
    return edge;
  }
  const InstructionCount start = executor.executed;
  executor.inverted_jumps.clear();
  const bool goes_on = run_from(parent, value, edge.stretch, tick);
  edge.stretch.events = executor.events;
  Node reached{.user = parent.user, .parent = from, .dependence = parent.dependence};
  if (goes_on) {
    reached.point = live_.point_at(parent.user, executor.place(), executor.stack_pointer());
    reached.state = memory_.save();
    reached.request = edge.stretch.events.back();
  }
  reached.trace = &learn_from_run(parent, reached.point);
  if (parent.loop != nullptr) {
    // In a longer run, the looks at the thread spoil the numbers of its jumps.
    constexpr int most_detours = 32;
    Detours detours{&reached, &edge, &tick, executor.executed.value - start.value < turn.value ? most_detours : 0};
    require_rounds(*parent.loop, rounds_alike(detours, reached.dependence.follow(executor.trace), {}, std::nullopt));
    reached.loop = reached.dependence.empty() ? nullptr : parent.loop;
  }
  count_effects(reached, value, edge.stretch.events);
  edge.arrival = goes_on ? add(std::move(reached)) : NodeId{};
  return edge;
}

bool ThreadGraph::Builder::run_from(const Node& parent, std::uint64_t value, Stretch& stretch, const Tick& tick) {
  Executor& executor = runtime.executor;
  memory_.restore(parent.state);
  runtime.children = sharing.children();
  runtime.asked_identity = false;
  executor.events.clear();
  executor.trace.flows.clear();
  executor.trace.sums.clear();
  executor.trace.conditional_jumps = 0;
  executor.trace.is_detailed = parent.loop != nullptr;
  if (parent.request.event.kind == EventKind::clock) {
    depends_on_limits = true;
    runtime.answer_time(value != 0);
  } else if (parent.parent != NodeId{}) {
    runtime.answer(value);
  }
  return run_to_request(stretch, options.most_events - std::min(options.most_events, parent.events_before), tick);
}

const KnownTrace& ThreadGraph::Builder::learn_from_run(const Node& parent, PointId reached) {
  for (const Emitted& emitted : runtime.executor.events) {
    sharing.note_event(parent.user, emitted.event);
  }
  if (runtime.asked_identity) {
    sharing.note_identity(parent.user);
  }
  // Copies are told apart first, since each starts its own.
  for (const Address child : parent.user.has_copies ? std::vector<Address>{} : runtime.children) {
    sharing.add_child(child);
  }
  return live_.add_trace(parent.point, runtime.executor.trace.flows, reached);
}

// Returns whether the thread needs a value.
bool ThreadGraph::Builder::run_to_request(Stretch& stretch, std::uint32_t most_events, const Tick& tick) {
  Executor& executor = runtime.executor;
  const auto give_up = [&](const std::string& why) {
    stretch.obstacle = runtime.texts.keep(why);
    stretch.end.place = executor.place();
    return false;
  };
  const auto fail = [&](const std::string& requirement) {
    executor.events.push_back({{.kind = EventKind::fail, .text = runtime.texts.keep(requirement)}, executor.place()});
    return false;
  };
  const InstructionCount start = executor.executed;
  std::uint64_t idled = 0;
  for (std::uint64_t next_look = turn.value, next_proof = turn.value;;) {
    const Halt halt = runtime.run(turn);
    if (executor.events.size() > most_events) {
      give_up(fmt::format("a thread of more than {} events, or a loop whose state never repeats", options.most_events));
      stretch.end = executor.events.back();
      executor.events.clear();
      return false;
    }
    switch (halt) {
    case Halt::finished: return false;
    case Halt::needs_time: executor.events.push_back({{.kind = EventKind::clock}, executor.place()}); return true;
    case Halt::needs_value: return true;
    case Halt::crashed: return fail("the thread does not crash; it did, by " + executor.reason);
    case Halt::unsupported: return give_up(executor.reason);
    case Halt::idles: ++idled; break;
    case Halt::out_of_instructions: break;
    }
    const std::uint64_t work = executor.executed.value - start.value;
    if (work < next_look) {
      continue;
    }
    next_look = work + turn.value;
    if (!executor.inverted_jumps.empty()) {
      return give_up("a long detour");
    }
    if (work >= next_proof) {
      next_proof *= 2;
      if (repeats_for_ever()) {
        wait_for_ever();
        return false;
      }
    }
    if (!options.patient && (work > work_before_others.value || idled > idling_before_others)) {
      has_set_thread_aside_ = true;
      wait_for_ever();
      return false;
    }
    if (idled >= longest_idling) {
      return fail("a loop that pauses waits for something that another thread changes");
    }
    // A loop that pauses gets far enough to be a finding.
    constexpr std::uint64_t work_for_a_pause = 64;
    if (work > longest_work.value + idled * work_for_a_pause) {
      return give_up(
          fmt::format("a thread that runs {} instructions without reading shared memory", longest_work.value));
    }
    if (executor.trace.flows.size() > longest_trace) {
      const std::vector<Flow> brief = live_.slicer.summary(executor.trace.flows, memory_);
      executor.trace.flows.assign(brief.begin(), brief.end());
      executor.trace.sums.clear();
    }
    if (tick) {
      tick();
    }
  }
}

// Whether the thread comes back to where it is, with no event and with nothing changed that its next round depends on.
// It goes on from the same state either way.
bool ThreadGraph::Builder::repeats_for_ever() {
  Executor& executor = runtime.executor;
  const Snapshot before = memory_.save();
  const CodePlace place = executor.place();
  const Address stack = executor.stack_pointer();
  const std::size_t events = executor.events.size();
  Trace earlier = std::exchange(executor.trace, {.is_detailed = executor.trace.is_detailed});
  bool repeats = false;
  constexpr int most_instructions = 2000;
  for (int count = 0, laps = 0; count < most_instructions && laps < 8 && !repeats; ++count) {
    const Halt halt = runtime.run(InstructionCount{1});
    if ((halt != Halt::idles && halt != Halt::out_of_instructions) || executor.events.size() != events) {
      break;
    }
    if (executor.place() == place && executor.stack_pointer() == stack) {
      ++laps;
      CellSet live;
      while (live.add(live_.slicer.slice(executor.trace.flows, live, memory_).live_before)) {
      }
      repeats = differences(memory_, before, memory_.save()).common(live).empty();
      for (const auto& [line, mask] : repeats ? live.entries() : std::span<const CellSet::Entry>{}) {
        for_each_run({}, mask, line_size, [&, first = first_cell(line)](std::uint32_t offset, std::uint32_t size) {
          earlier.flows.push_back({Flow::Kind::decide, static_cast<std::uint16_t>(size), first + offset});
          return true;
        });
      }
    }
  }
  if (repeats) {
    earlier.flows.insert(earlier.flows.end(), executor.trace.flows.begin(), executor.trace.flows.end());
    earlier.sums.insert(earlier.sums.end(), executor.trace.sums.begin(), executor.trace.sums.end());
  }
  executor.trace = std::move(earlier);
  executor.events.resize(events);
  memory_.restore(before);
  return repeats;
}

// Should another thread write what this one was reading, that memory becomes shared, and the search starts again.
void ThreadGraph::Builder::wait_for_ever() {
  sharing.share({unchanging_word});
  const Event wait{.kind = EventKind::wait, .width = 8, .address = unchanging_word, .condition = not_equal_to(0)};
  runtime.executor.events.push_back({wait, runtime.executor.place()});
}

// Also leaves out the idempotent stores that a loop repeats.
void ThreadGraph::Builder::count_effects(Node& reached, std::uint64_t value, std::vector<Emitted>& events) {
  const Node& parent = node(reached.parent);
  const Event& request = parent.request.event;
  const bool wrote = is_locked(request.kind) && locked_result(request, value) != value;
  reached.effects_before = parent.effects_before + (wrote ? 1 : 0);
  reached.events_before = parent.events_before + static_cast<std::uint32_t>(events.size());
  reached.last_store = wrote ? std::nullopt : parent.last_store;
  reached.drains_before = parent.drains_before + (is_locked(request.kind) ? 1 : 0);
  const auto added = request.kind == EventKind::fetch_add
                         ? static_cast<std::uint64_t>(sign_extended(request.value, request.width))
                         : 0;
  reached.accrued = parent.accrued + added * (request.address.value | 1U);
  std::erase_if(events, [&](const Emitted& emitted) {
    reached.drains_before += emitted.event.kind == EventKind::mfence ? 1 : 0;
    reached.accrued += is_effect(emitted.event) && !is_store(emitted.event.kind) ? 1U : 0U;
    if (!is_effect(emitted.event)) {
      return false;
    }
    if (reached.last_store == emitted) {
      const auto same = [&](const Emitted& known) { return is_same_statement(known, emitted); };
      if (std::ranges::none_of(repeated_stores_, same)) {
        repeated_stores_.push_back(emitted);
        has_new_repeat_ = true;
      }
      return true;
    }
    ++reached.effects_before;
    reached.last_store = options.is_idempotent(emitted.event) ? std::optional{emitted} : std::nullopt;
    return false;
  });
}

} // namespace aqlsim::x86

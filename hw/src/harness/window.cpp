#include "harness/window.hpp"

#include <algorithm>

namespace aqlsim {
namespace {

constexpr std::size_t most_placed_lines = 16;
constexpr Bytes cache_line{64};

std::span<const Script> host_scripts(const Witness& witness) {
  return std::span{witness.scripts}.first(std::min<std::size_t>(witness.host_threads.value, witness.scripts.size()));
}

bool takes_ticks(const Event& event) {
  return !event.same_instruction && (is_store(event.kind) || is_locked(event.kind) || is_fence(event.kind));
}

/// Follows one thread through a witness.
struct ThreadProgress {
  std::size_t events = 0;
  Tick done;
  /// Just before each store that has not left its buffer.
  std::vector<Tick> pending;

  /// One instruction.
  void execute(const Script& script) {
    for (bool first = true; events < script.events.size(); first = false, ++events) {
      const Event& event = script.events[events].event;
      if (!first && !event.same_instruction) {
        return;
      }
      done.value += takes_ticks(event) ? 2U : 0U;
      if (is_store(event.kind)) {
        pending.emplace_back(done.value - 1);
      }
    }
  }
  void drain(std::size_t position) {
    if (position < pending.size()) {
      pending.erase(pending.begin() + static_cast<std::ptrdiff_t>(position));
    }
  }
};

} // namespace

std::vector<std::vector<Tick>> windows_of(const Witness& witness) {
  const std::span<const Script> scripts = host_scripts(witness);
  std::vector<std::vector<Tick>> windows(scripts.size());
  std::vector<ThreadProgress> threads(scripts.size());
  // Others acted while the thread was here. A store that the model left pending, hardware may never have reached.
  const auto mark = [&](std::size_t thread) {
    const ThreadProgress& progress = threads[thread];
    windows[thread].push_back(progress.done);
    windows[thread].push_back(progress.pending.empty() ? Tick{progress.done.value + 1} : progress.pending.front());
  };
  std::optional<std::size_t> running;
  for (const Step& step : witness.steps) {
    const bool by_thread = step.action <= Action::drain && step.agent < scripts.size();
    if (running && (!by_thread || *running != step.agent)) {
      mark(*running);
    }
    running = by_thread ? std::optional<std::size_t>{step.agent} : std::nullopt;
    if (by_thread && step.action == Action::execute) {
      threads[step.agent].execute(scripts[step.agent]);
    } else if (by_thread) {
      threads[step.agent].drain(step.index);
    }
  }
  for (std::size_t thread = 0; thread < threads.size(); ++thread) {
    mark(thread);
  }
  return windows;
}

std::vector<LinePlacement> stored_lines(const Witness& witness) {
  const RegionMap regions{witness.layout, witness.bindings};
  std::vector<LinePlacement> lines;
  for (ThreadId thread; const Script& script : host_scripts(witness)) {
    for (const auto& [event, result] : script.events) {
      const Region* region = is_store(event.kind) ? regions.find(event.address) : nullptr;
      if (region == nullptr) {
        continue;
      }
      RegionOffset line = region->offset_of(event.address);
      line.offset.value -= line.offset.value % cache_line.value;
      if (lines.size() < most_placed_lines && std::ranges::count(lines, line, &LinePlacement::line) == 0) {
        lines.push_back({.line = line, .thread = thread});
      }
    }
    ++thread.value;
  }
  return lines;
}

std::vector<LinePlacement> first_lines(const Layout& layout) {
  std::vector<LinePlacement> lines;
  for (const Region& region : unplaced_regions(layout)) {
    const std::uint64_t first = region.kind == RegionKind::ring ? layout.queues[region.object].first_id.value : 0;
    for (std::uint64_t line = 0; line < 2 && line * cache_line.value < region.size.value; ++line) {
      const Bytes offset{(first + line) * cache_line.value % region.size.value};
      lines.push_back({.line = {region.kind, region.object, offset}});
    }
  }
  lines.resize(std::min(lines.size(), most_placed_lines));
  return lines;
}

bool stores_directly_to_buffer(const Witness& witness) {
  const RegionMap regions{witness.layout, witness.bindings};
  return std::ranges::any_of(host_scripts(witness), [&regions](const Script& script) {
    return std::ranges::any_of(script.events, [&regions](const Performed& each) {
      return each.event.kind == EventKind::store_direct &&
             regions.find(each.event.address, RegionKind::buffer) != nullptr;
    });
  });
}

} // namespace aqlsim

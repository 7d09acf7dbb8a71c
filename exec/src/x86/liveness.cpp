#include <aqlsim/exec/x86/liveness.hpp>

#include <algorithm>

namespace aqlsim::x86 {

CellSet::CellSet(std::vector<Entry> entries) : entries_(std::move(entries)) {
  std::erase_if(entries_, [](const Entry& entry) { return entry.second == 0; });
  std::ranges::sort(entries_, {}, &Entry::first);
}

LineMask CellSet::in(LineId line) const {
  const auto found = std::ranges::lower_bound(entries_, line, {}, &Entry::first);
  return found != entries_.end() && found->first == line ? found->second : 0;
}

bool CellSet::add(const CellSet& other) {
  bool grew = false;
  const auto known = static_cast<std::ptrdiff_t>(entries_.size());
  std::ptrdiff_t index = 0;
  for (const auto& [line, mask] : other.entries_) {
    const auto found =
        std::ranges::lower_bound(entries_.begin() + index, entries_.begin() + known, line, {}, &Entry::first);
    index = found - entries_.begin();
    if (index != known && found->first == line) {
      grew = grew || (mask & ~found->second) != 0;
      found->second |= mask;
    } else {
      grew = true;
      entries_.emplace_back(line, mask);
    }
  }
  std::ranges::inplace_merge(entries_, entries_.begin() + known, {}, &Entry::first);
  return grew;
}

CellSet CellSet::common(const CellSet& other) const {
  CellSet both;
  for (const auto& [line, mask] : entries_) {
    if (const LineMask shared = mask & other.in(line); shared != 0) {
      both.entries_.emplace_back(line, shared);
    }
  }
  return both;
}

CellSet CellSet::without(const CellSet& other) const {
  CellSet rest;
  for (const auto& [line, mask] : entries_) {
    if (const LineMask left = mask & ~other.in(line); left != 0) {
      rest.entries_.emplace_back(line, left);
    }
  }
  return rest;
}

CellSet differences(const Memory& memory, const Snapshot& left, const Snapshot& right) {
  Snapshot unlike;
  std::ranges::set_symmetric_difference(left, right, std::back_inserter(unlike));
  std::vector<CellSet::Entry> entries;
  for (const auto& [line, unused] : unlike) {
    if (entries.empty() || entries.back().first != line) {
      const Content& one = memory.content(left, line);
      const Content& other = memory.content(right, line);
      LineMask mask = 0;
      for (std::uint32_t offset = 0; offset < line_size; ++offset) {
        mask |= LineMask{one.bytes[offset] != other.bytes[offset]} << offset;
      }
      entries.emplace_back(line, mask);
    }
  }
  return CellSet{std::move(entries)};
}

CellSet Slicer::Marks::take() {
  std::vector<CellSet::Entry> entries;
  entries.reserve(lines_.size());
  for (const LineId line : lines_) {
    entries.emplace_back(line, std::exchange(masks_[line.value], {}).mask);
  }
  lines_.clear();
  return CellSet{std::move(entries)};
}

Slicer::Slice Slicer::slice(std::span<const Flow> flows, const CellSet& live_after, const Memory& memory) {
  live_.reserve(memory.line_count());
  accessed_.reserve(memory.line_count());
  for (const auto& [line, mask] : live_after.entries()) {
    live_.set(line, mask);
  }
  const auto enliven = [this](LineId line, LineMask mask) {
    live_.set(line, mask);
    if (line >= cells::first_memory_line) {
      accessed_.set(line, mask);
    }
  };
  // Of the computation at hand: how many bytes of its result are live, counting from the lowest.
  std::uint32_t reach = 0;
  for (std::size_t index = flows.size(); index-- > 0;) {
    const Flow& flow = flows[index];
    const LineId line = line_of(flow.cells);
    const LineMask mask = mask_of(flow.cells, flow.size);
    const LineMask live = live_[line] & mask;
    switch (flow.kind) {
    case Flow::Kind::copy:
      live_[line] &= ~mask;
      enliven(line_of(flow.source), live >> flow.cells.value % line_size << flow.source.value % line_size);
      break;
    case Flow::Kind::constant: live_[line] &= ~mask; break;
    case Flow::Kind::decide: enliven(line, mask); break;
    case Flow::Kind::output: live_[line] &= ~mask; [[fallthrough]];
    case Flow::Kind::update:
      if (live != 0) {
        const bool flags = line == line_of(cells::of(Flag::carry));
        reach = flags
                    ? line_size
                    : std::max(reach, static_cast<std::uint32_t>(std::bit_width(live >> flow.cells.value % line_size)));
      }
      break;
    case Flow::Kind::input: live_.set(line, reach != 0 ? mask : 0); break;
    case Flow::Kind::addend: live_.set(line, mask & mask_of(flow.cells, reach)); break;
    case Flow::Kind::compute:
    case Flow::Kind::sum: reach = 0; break;
    }
  }
  return {live_.take(), accessed_.take()};
}

CellSet Slicer::written(std::span<const Flow> flows, const Memory& memory) {
  accessed_.reserve(memory.line_count());
  for (const Flow& flow : flows) {
    if (is_write(flow.kind)) {
      accessed_.set(line_of(flow.cells), mask_of(flow.cells, flow.size));
    }
  }
  return accessed_.take();
}

std::vector<Flow> Slicer::summary(std::span<const Flow> flows, const Memory& memory) {
  const CellSet changed = written(flows, memory);
  const auto [before, read] = slice(flows, changed, memory);
  std::vector<Flow> brief;
  const auto add = [&brief](Flow::Kind kind, const CellSet& cells) {
    for (const auto& [line, mask] : cells.entries()) {
      for_each_run({}, mask, line_size, [&, first = first_cell(line)](std::uint32_t offset, std::uint32_t size) {
        brief.push_back({kind, static_cast<std::uint16_t>(size), first + offset});
        return true;
      });
    }
  };
  add(Flow::Kind::decide, before);
  add(Flow::Kind::constant, changed);
  add(Flow::Kind::decide, read);
  return brief;
}

} // namespace aqlsim::x86

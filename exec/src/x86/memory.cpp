#include "x86/raw_copy.hpp"

#include <aqlsim/exec/x86/memory.hpp>

#include <algorithm>
#include <string_view>

namespace aqlsim::x86 {

std::size_t Memory::HashContent::operator()(const Content& content) const {
  return std::hash<std::string_view>{}({reinterpret_cast<const char*>(&content), line_size});
}

Memory::Memory() : current_(cells::first_memory_line.value), zeros_(intern({})) {
  lines_.assign(current_.size(), {.in_thread_area = true, .ever_written = true, .original = zeros_, .saved = zeros_});
}

void Memory::set_watch(Watch watch) {
  watch_ = std::move(watch);
  for (std::size_t index = cells::first_memory_line.value; index < lines_.size(); ++index) {
    lines_[index].watched = watch_(lines_[index].address);
  }
}

LineId Memory::find_line(Address address) {
  if (const auto known = ids_.find(address.value); known != ids_.end()) {
    return known->second;
  }
  Line line{.address = address, .watched = watch_ ? watch_(address) : 0, .original = zeros_};
  if (const std::optional<ThreadArea> area = ThreadArea::holding(address)) {
    line.in_thread_area = true;
    line.readable = line.writable = address >= area->stack_limit();
  } else {
    // Memory that is all watched may be a device's, which a read would disturb.
    const Mapping* mapping = line.watched != low_bytes(line_size) ? mappings_.find(address) : nullptr;
    line.readable = mapping != nullptr && mapping->readable;
    line.writable = line.readable && mapping->writable;
    if (line.readable) {
      Content content;
      raw_copy(&content, address, line_size);
      line.original = intern(content);
    }
  }
  line.saved = line.original;
  current_.push_back(*line.original);
  lines_.push_back(line);
  return ids_[address.value] = LineId{static_cast<std::uint32_t>(lines_.size() - 1)};
}

void Memory::note_first_write(Cell first) {
  Line& line = lines_[line_of(first).value];
  line.saved = nullptr;
  if (!line.written) {
    line.written = line.ever_written = true;
    written_.push_back(line_of(first));
  }
}

void Memory::write_for_all(Cell first, const std::byte* bytes, std::uint32_t size) {
  Line& line = lines_[line_of(first).value];
  Content content = *line.original;
  std::memcpy(&content.bytes[first.value % line_size], bytes, size);
  std::memmove(at(first), bytes, size);
  line.original = intern(content);
  line.saved = line.written ? nullptr : line.original;
}

Snapshot Memory::save() {
  Snapshot snapshot;
  snapshot.reserve(written_.size() + 16);
  const auto add = [&](LineId id, bool unsaved) {
    Line& line = lines_[id.value];
    if (unsaved) {
      line.saved = intern(current_[id.value]);
    }
    if (line.saved != line.original) {
      snapshot.emplace_back(id, line.saved);
    }
  };
  for (LineId id = cells::first_lasting_line; id < cells::first_memory_line; ++id.value) {
    add(id, current_[id.value] != *lines_[id.value].saved);
  }
  std::ranges::sort(written_);
  for (const LineId id : written_) {
    add(id, lines_[id.value].saved == nullptr);
  }
  return snapshot;
}

void Memory::restore(const Snapshot& snapshot) {
  const auto put = [this](LineId id, const Content* content) {
    lines_[id.value].saved = content;
    current_[id.value] = *content;
  };
  for (LineId id; id < cells::first_memory_line; ++id.value) {
    put(id, zeros_);
  }
  for (const LineId id : written_) {
    put(id, lines_[id.value].original);
    lines_[id.value].written = false;
  }
  written_.clear();
  for (const auto& [id, content] : snapshot) {
    put(id, content);
    if (id >= cells::first_memory_line) {
      lines_[id.value].written = true;
      written_.push_back(id);
    }
  }
}

const Content& Memory::content(const Snapshot& snapshot, LineId line) const {
  const auto found = std::ranges::lower_bound(snapshot, line, {}, &Snapshot::value_type::first);
  return found != snapshot.end() && found->first == line ? *found->second : *lines_[line.value].original;
}

Bytes Memory::footprint() const {
  constexpr std::size_t map_node = 48;
  return Bytes{lines_.capacity() * (sizeof(Line) + sizeof(Content) + map_node) +
               contents_.size() * 4 * sizeof(Content)};
}

} // namespace aqlsim::x86

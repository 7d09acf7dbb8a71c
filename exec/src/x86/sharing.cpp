#include "x86/sharing.hpp"

namespace aqlsim::x86 {
namespace {

/// Each thread marks its own frames there, and sees no marks in another's.
bool shadows_thread_area(Address address) {
  return address >= sanitizer_shadow(ThreadArea::first) &&
         address < sanitizer_shadow(ThreadArea{ThreadArea::count}.base());
}

} // namespace

void Sharing::note(User user, const CellSet& cells, LineMask Use::* field) {
  uses_.resize(memory_->line_count());
  const std::optional<Address> thread_id = Runtime::thread_id_address(user.area);
  for (const auto& [id, mask] : cells.entries()) {
    const Address address = memory_->line(id).address;
    if (id < cells::first_memory_line || shadows_thread_area(address)) {
      continue;
    }
    const auto reads = [&, bytes = mask](Address byte) {
      return field == &Use::read && (byte - address).value < line_size && (bytes >> (byte - address).value & 1U) != 0;
    };
    // The address of a thread-local variable comes from the pointer that the thread has to itself.
    if (reads(user.area.thread_pointer()) || (thread_id && reads(*thread_id))) {
      note_identity(user);
    }
    std::vector<Use>& uses = uses_[id.value];
    auto use = std::ranges::find(uses, user.area, [](const Use& known) { return known.user.area; });
    use = use != uses.end() ? use : uses.insert(use, {user});
    if ((mask & ~(*use.*field)) != 0 || use->user.has_copies != user.has_copies) {
      use->user = user;
      *use.*field |= mask;
      look_for_conflicts(id);
    }
  }
}

// A write of the value that was there counts too: it may be another once its own sources are shared.
void Sharing::look_for_conflicts(LineId id) {
  const Memory::Line& line = memory_->line(id);
  LineMask conflicts = 0;
  for (const Use& writer : uses_[id.value]) {
    if (writer.written == 0) {
      continue;
    }
    // Copies have one address for their own memory, but not the same memory.
    const bool with_itself = writer.user.has_copies && ThreadArea::holding(line.address) != writer.user.area;
    for (const Use& reader : uses_[id.value]) {
      conflicts |= &reader != &writer || with_itself ? writer.written & reader.read : 0;
    }
  }
  for (std::uint32_t offset = 0; conflicts != 0 && offset < line_size; offset += 8) {
    if ((conflicts >> offset & 0xFFU) != 0) {
      SharedWord word{line.address + Bytes{offset}};
      word.cause = word.address + Bytes{static_cast<std::uint64_t>(std::countr_zero(conflicts >> offset))};
      std::memcpy(&word.initial, &line.original->bytes[offset], sizeof word.initial);
      share(word);
    }
  }
}

// Only through such a pointer can another thread reach this one's own memory. It may have a tag above or below it.
void Sharing::note_event(User user, const Event& event) {
  constexpr unsigned pointer_bits = 47;
  for (unsigned shift = 0; user.has_copies && is_access(event.kind) && shift + pointer_bits <= 64; ++shift) {
    tell_copies_apart(ThreadArea::holding(Address{event.value >> shift & low_bytes(pointer_bits)}) == user.area);
  }
}

void Sharing::share(SharedWord word) {
  const std::uint64_t offset = word.address.value % line_size;
  LineMask& shared = shared_[Address{word.address.value - offset}];
  if ((shared >> offset & 1U) == 0) {
    shared |= low_bytes(8) << offset;
    words_.push_back(word);
    has_news_ = true;
  }
}

void Sharing::tell_copies_apart(bool needed) {
  if (needed && !copies_differ_) {
    copies_differ_ = has_news_ = true;
  }
}

void Sharing::add_child(Address place) {
  if (std::ranges::count(children_, place) == 0) {
    children_.push_back(place);
    has_news_ = true;
  }
}

LineMask Sharing::shared_in(Address line) const {
  const auto found = shared_.find(line);
  return found != shared_.end() ? found->second : 0;
}

} // namespace aqlsim::x86

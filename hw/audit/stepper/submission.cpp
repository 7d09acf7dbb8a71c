#include "submission.hpp"

#include "condense.hpp"
#include "instruction.hpp"

#include <cstring>
#include <ranges>

namespace aqlsim::stepper {
namespace {

using capture::Evidence;

/// The most that a kernel's arguments take.
constexpr Bytes largest_kernargs{4096};

Bytes slot_of(Place place) { return Bytes{place.offset.value / packet_size.value * packet_size.value}; }

bool is_gap(const RawEvent& event) { return event.evidence == Evidence::gap; }

bool is_weak(const RawEvent& event) {
  return event.kind == EventKind::store_nt || event.kind == EventKind::store_direct;
}

bool is_complete(const QueueUse& use) {
  return use.rung_end >= use.published_end && use.write_index >= use.published_end &&
         std::ranges::none_of(use.packets, [&use](const auto& entry) {
           const auto& [id, packet] = entry;
           return id < use.rung_end && !packet.published() && use.queue->state(packet.slot).published_end <= id;
         });
}

} // namespace

Submission::Submission(Process& process, WriterId writer) : process_(&process), writer_(writer) {}

bool Submission::has_packets() const {
  return std::ranges::any_of(uses_, [](const QueueUse& use) { return !use.packets.empty(); });
}

bool Submission::rung() const {
  return std::ranges::any_of(uses_, &QueueUse::rang) &&
         std::ranges::all_of(uses_, [](const QueueUse& use) { return use.rang || use.published_end.value == 0; });
}

bool Submission::rung_by_others() const {
  return std::ranges::any_of(uses_, [](const QueueUse& use) { return use.published_end.value != 0; }) &&
         std::ranges::all_of(
             uses_, [](const QueueUse& use) { return !use.rang && use.queue->rung_end() >= use.published_end; });
}

bool Submission::complete() const { return rung() && std::ranges::all_of(uses_, is_complete); }

bool Submission::has_touched(const WatchedQueue& queue, Place place) const {
  const auto use = std::ranges::find(uses_, &queue, [](const QueueUse& each) { return each.queue.get(); });
  return use != uses_.end() && use->slots.contains(slot_of(place));
}

bool Submission::owns_kernargs(Address address, Bytes size) const {
  return std::ranges::any_of(kernarg_extents(), [&](const auto& entry) {
    return overlap(entry.second.start, entry.second.size, address, size);
  });
}

bool Submission::owns_signal(Address address) const {
  return std::ranges::any_of(uses_, [address](const QueueUse& use) {
    return std::ranges::any_of(use.packets, [address](const auto& entry) {
      return entry.second.image.completion_signal().value() == address;
    });
  });
}

void Submission::begin_instruction(Address code) {
  code_ = code;
  instruction_has_event_ = false;
}

void Submission::enter_frame() {
  if (frame_ == no_frame) {
    frame_ = FrameId{static_cast<std::uint32_t>(frames_.size())};
    frames_.emplace_back();
  }
}

void Submission::call(Address return_address) {
  enter_frame();
  frames_.push_back({return_address, frame_});
  frame_ = FrameId{static_cast<std::uint32_t>(frames_.size() - 1)};
}

void Submission::return_to(Address address) {
  enter_frame();
  if (frames_.at(frame_.value).return_address.value == 0) {
    frames_.at(frame_.value) = {address, FrameId{static_cast<std::uint32_t>(frames_.size())}};
    frames_.emplace_back();
  }
  frame_ = frames_.at(frame_.value).caller;
}

RawEvent& Submission::add(EventKind kind, Space space) {
  if (events_.size() == most_events) {
    if (has_packets()) {
      process_->journal.note(capture::Problem::path_too_long, code_);
    }
    events_.clear();
  }
  enter_frame();
  return events_.emplace_back(RawEvent{.kind = kind,
                                       .space = space,
                                       .same_instruction = std::exchange(instruction_has_event_, true),
                                       .frame = frame_,
                                       .code = code_});
}

void Submission::order(EventKind kind) {
  // A thread that has stopped submitting may pass the same fences for ever.
  for (auto earlier = events_.rbegin(); earlier != events_.rend() && earlier->space == Space::elsewhere; ++earlier) {
    if (earlier->code == code_) {
      return;
    }
  }
  add(kind, Space::elsewhere);
}

void Submission::access(EventKind kind, Space space, Address address, Bytes size) {
  RawEvent& event = add(kind, space);
  event.address = address;
  event.size = size;
}

void Submission::gap() {
  if (!events_.empty() && !is_gap(events_.back())) {
    events_.push_back({.kind = EventKind::mfence, .evidence = Evidence::gap});
  }
  frame_ = no_frame;
}

QueueUse& Submission::use_of(const QueueRef& queue) {
  const auto use = std::ranges::find(uses_, queue, &QueueUse::queue);
  return use != uses_.end() ? *use : uses_.emplace_back(QueueUse{.queue = queue});
}

PacketId Submission::touch(QueueUse& use, Bytes slot) {
  WatchedQueue& queue = *use.queue;
  SlotState& state = queue.state(slot);
  // The read index may have passed a packet of ours already.
  const PacketId last_published{state.published_end.value - 1};
  if (const auto ours = use.packets.find(last_published); ours != use.packets.end() && ours->second.published()) {
    return last_published;
  }
  PacketId id = queue.id_of(slot);
  const Packet image = queue.packet(slot);
  const bool next_lap = id < state.published_end;
  id.value = next_lap ? last_published.value + queue.spec().slots.value : id.value;
  use.slots.insert(slot);
  use.packets.try_emplace(id, TouchedPacket{.slot = slot,
                                            .image = image,
                                            .prepared = state.prepared,
                                            .prepared_weakly = state.prepared_weakly,
                                            .overwrote = next_lap && image.header().published()});
  return id;
}

void Submission::infer_write_index(QueueUse& use, PacketId end) {
  if (end > use.write_index) {
    use.write_index = end;
    const bool in_gap = !events_.empty() && is_gap(events_.back());
    events_.insert(events_.end() - (in_gap ? 1 : 0), {.kind = EventKind::store,
                                                      .evidence = Evidence::inferred,
                                                      .space = Space::write_index,
                                                      .queue = use.queue.get(),
                                                      .size = Bytes{8},
                                                      .value = end.value});
  }
}

void Submission::access(EventKind kind, const QueueRef& queue, Place place, std::uint8_t width, std::uint64_t value) {
  QueueUse& use = use_of(queue);
  PacketId id;
  if (place.space == Space::ring) {
    id = touch(use, slot_of(place));
    // Another thread's doorbell exposes a slot just as the write index does.
    const PacketId exposed_end = std::max(queue->write_index(), use.rang ? PacketId{} : queue->rung_end());
    if (id < exposed_end && id >= use.write_index && !instruction_has_event_) {
      infer_write_index(use, exposed_end);
    }
  } else if (place.space == Space::doorbell && use.write_index < use.published_end) {
    infer_write_index(use, queue->write_index());
  }
  RawEvent& event = add(kind, place.space);
  event.queue = queue.get();
  event.packet = id;
  event.address = Address{place.offset.value % packet_size.value};
  event.size = Bytes{width};
  event.value = value;
  if (kind == EventKind::load) {
    return;
  }
  if (place.space == Space::ring) {
    store_to_ring(use, id, event);
  } else if (place.space == Space::write_index) {
    use.write_index = PacketId{value};
  } else if (place.space == Space::doorbell) {
    event.overshoots = PacketId{++event.value} > queue->write_index();
    use.rung_end = std::max(use.rung_end, PacketId{event.value});
    use.rang = true;
    queue->note_doorbell(use.rung_end, writer_);
    release_slots(use, true);
  }
  process_->journal.log().unpublished_ids +=
      queue->recount_unpublished(std::max(queue->write_index(), use.write_index));
}

void Submission::store_to_ring(QueueUse& use, PacketId id, const RawEvent& event) {
  TouchedPacket& packet = use.packets.at(id);
  SlotState& state = use.queue->state(packet.slot);
  if (state.writer != nullptr && state.writer != this && state.being_written == id) {
    process_->journal.note(capture::Problem::shared_slot, code_);
  }
  state.writer = this;
  state.being_written = id;
  std::memcpy(reinterpret_cast<std::byte*>(packet.image.words.data()) + event.address.value, &event.value,
              event.size.value);
  packet.written |= first_bytes(event.size.value) << event.address.value;
  packet.written_weakly |= is_weak(event);
  if (packet.published()) {
    if (std::exchange(state.published_end, id + PacketCount{1}) != id + PacketCount{1}) {
      use.queue->note_published();
    }
    state.prepared = 0;
    state.prepared_weakly = false;
    use.published_end = std::max(use.published_end, state.published_end);
    packet.kernargs_vouched_for = process_->call || process_->allocations.vouches_for(packet.kernargs(), writer_);
  }
  set_unfinished(true);
}

void Submission::release_slots(QueueUse& use, bool only_published) {
  for (const auto& [id, packet] : use.packets) {
    SlotState& state = use.queue->state(packet.slot);
    if (state.writer != this || (only_published && !packet.published())) {
      continue;
    }
    state.writer = nullptr;
    if (!packet.published()) {
      state.prepared |= packet.written;
      state.prepared_weakly |= packet.written_weakly;
    }
  }
}

void Submission::set_unfinished(bool unfinished) {
  if (std::exchange(unfinished_, unfinished) != unfinished) {
    process_->journal.log().unfinished += unfinished ? 1 : -1;
  }
}

std::pmr::map<Address, KernargExtent> Submission::kernarg_extents() const {
  std::pmr::map<Address, KernargExtent> extents;
  std::pmr::map<std::pair<const WatchedQueue*, PacketId>, Address> kernargs_by_packet;
  for (const QueueUse& use : uses_) {
    for (const auto& [id, packet] : use.packets) {
      if (const Address start = packet.kernargs(); start.value != 0) {
        // Old code objects say zero for "unknown".
        const auto known = process_->kernarg_sizes.find(packet.image.as<KernelDispatch>().kernel_object);
        const Bytes size = known != process_->kernarg_sizes.end() ? std::min(known->second, largest_kernargs) : Bytes{};
        extents[start] = {start, std::max(size, extents[start].size), size.value != 0};
        kernargs_by_packet[{use.queue.get(), id}] = start;
      }
    }
  }
  // Backwards, a block is first met at its packet's last store, and all that comes then is known to be earlier.
  std::pmr::map<Address, KernargExtent*> published_later;
  std::pmr::multimap<Address, Address> other_stores;
  bool before_doorbell = !rung();
  for (const RawEvent& event : events_ | std::views::reverse) {
    before_doorbell |= event.space == Space::doorbell;
    if (const auto own = kernargs_by_packet.find({event.queue, event.packet});
        event.space == Space::ring && own != kernargs_by_packet.end()) {
      published_later[own->second] = &extents.at(own->second);
    }
    auto below = extents.upper_bound(event.address + Bytes{event.size.value - 1});
    if (event.space != Space::buffer || event.kind == EventKind::load || below == extents.begin()) {
      continue;
    }
    KernargExtent& extent = (--below)->second;
    const Address end = std::min(event.address + event.size, extent.start + largest_kernargs);
    const Allocation* allocation = process_->allocations.find(extent.start);
    const bool together = allocation != nullptr && allocation == process_->allocations.find(event.address);
    if (extent.declared || event.address >= end) {
      continue;
    }
    if (published_later.contains(extent.start) && (together || is_weak(event))) {
      extent.size = std::max(extent.size, end - extent.start);
    } else if (published_later.contains(extent.start) || (before_doorbell && together)) {
      other_stores.emplace(event.address, end);
    }
  }
  // The rest may be to the program's other variables, unless they carry straight on from the kernargs.
  for (auto& [start, extent] : extents) {
    const auto next = extents.upper_bound(start);
    for (auto store = other_stores.lower_bound(start); store != other_stores.end(); ++store) {
      if (store->first >= start + extent.size + Bytes{8} || (next != extents.end() && store->first >= next->first)) {
        break;
      }
      extent.size = std::max(extent.size, store->second - start);
    }
    extent.size = std::max(extent.size, Bytes{1});
  }
  return extents;
}

void Submission::retract() {
  for (capture::LoggedPath* path : std::exchange(logged_paths_, {})) {
    --path->submissions;
  }
  capture::Log& log = process_->journal.log();
  log.submissions -= std::exchange(counted_, false) ? 1 : 0;
  log.stepped -= std::exchange(counted_as_stepped_, false) ? 1 : 0;
}

void Submission::log() {
  retract();
  needs_stepping_ = false;
  for (QueueUse& use : uses_) {
    release_slots(use, false);
    const bool submits = !use.packets.empty() && (use.rang || use.published_end.value != 0);
    counted_ |= submits;
    if (capture::LoggedPath* path = submits ? log_path(*process_, *this, use) : nullptr) {
      ++path->submissions;
      needs_stepping_ |= path->needs_stepping;
      logged_paths_.push_back(path);
      if (!use.rang) {
        use.queue->await_doorbell(use.published_end, *path, writer_);
      }
    }
    for (const auto& [id, packet] : use.packets) {
      if (!process_->call) {
        process_->allocations.watch_kernargs(packet.kernargs());
      }
    }
  }
  counted_as_stepped_ = counted_ && stepped_;
  process_->journal.log().submissions += counted_ ? 1 : 0;
  process_->journal.log().stepped += counted_as_stepped_ ? 1 : 0;
  process_->allocations.close(writer_);
  set_unfinished(false);
}

void Submission::suspend() {
  log();
  // Of other memory, only what a GPU could read may yet turn out to be kernargs.
  std::erase_if(events_, [this](const RawEvent& event) {
    return event.space == Space::buffer && event.kind == EventKind::store && !has_packets() &&
           process_->allocations.find(event.address) == nullptr;
  });
  stepped_ = stepped_ && has_packets();
  gap();
}

void Submission::finish(bool keep_tail) {
  log();
  logged_paths_.clear();
  counted_ = counted_as_stepped_ = false;
  uses_.clear();
  stepped_ = keep_tail;
  auto tail = events_.end();
  while (keep_tail && tail != events_.begin() && tail[-1].queue == nullptr) {
    --tail;
  }
  events_.erase(events_.begin(), tail);
  frames_.clear();
  frame_ = no_frame;
  for (RawEvent& event : events_) {
    event.frame = no_frame;
  }
}

} // namespace aqlsim::stepper

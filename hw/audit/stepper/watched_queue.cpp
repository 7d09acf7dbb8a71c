#include "watched_queue.hpp"

#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>

#include <cstring>
#include <utility>

namespace aqlsim::stepper {
namespace {

constexpr std::uint64_t never_rung = ~std::uint64_t{0};

amd_signal_t& doorbell_signal(const hsa_queue_t& queue) {
  return *pointer_to<amd_signal_t>(Address{queue.doorbell_signal.handle});
}

void store_word(Address to, std::uint8_t width, std::uint64_t value) {
  if (width == 8) {
    NativePort::store_release(to, value);
  } else if (width == 4 && to.value % 4 == 0) {
    NativePort::store_release(to, static_cast<std::uint32_t>(value));
  } else {
    std::memcpy(pointer_to<void>(to), &value, width);
  }
}

} // namespace

bool has_hardware_doorbell(const hsa_queue_t& queue) { return doorbell_signal(queue).kind == AMD_SIGNAL_KIND_DOORBELL; }

WatchedQueue::WatchedQueue(const hsa_queue_t& queue, MemoryType ring, bool decoys)
    : handle_(&queue), spec_{.slots = SlotCount{queue.size}, .ring = ring}, ring_(address_of(queue.base_address)),
      slots_(queue.size) {
  const amd_signal_t& signal = doorbell_signal(queue);
  const bool hardware = has_hardware_doorbell(queue);
  doorbell_ = hardware ? address_of(signal.hardware_doorbell_ptr) : address_of(&signal.value);
  spec_.doorbell = hardware ? MemoryType::write_combining : MemoryType::write_back;
  first_id_ = write_index();
  given_ring_ = ring_;
  given_doorbell_ = doorbell_;
  if (decoys) {
    decoys_.emplace(Bytes{page_size.value + size().value}, PROT_NONE);
    given_doorbell_ = decoys_->start();
    given_ring_ = decoys_->start() + page_size;
    point_runtime_at(given_ring_, given_doorbell_);
  }
}

void WatchedQueue::point_runtime_at(Address ring, Address doorbell) const {
  const_cast<hsa_queue_t*>(handle_)->base_address = pointer_to<void>(ring);
  doorbell_signal(*handle_).hardware_doorbell_ptr = pointer_to<std::uint64_t>(doorbell);
}

void WatchedQueue::release() {
  hand_over(true);
  if (decoys_) {
    point_runtime_at(ring_, doorbell_);
    decoys_.reset();
  }
}

Address WatchedQueue::real(Place place) const {
  switch (place.space) {
  case Space::ring: return ring_ + place.offset;
  case Space::doorbell: return doorbell_ + place.offset;
  case Space::write_index: return address_of(handle_) + Bytes{offsetof(amd_queue_t, write_dispatch_id)} + place.offset;
  default: return address_of(handle_) + Bytes{offsetof(amd_queue_t, read_dispatch_id)} + place.offset;
  }
}

Place WatchedQueue::locate(Address address) const {
  if (address - given_ring_ < size()) {
    return {Space::ring, 0, address - given_ring_};
  }
  for (const Space space : {Space::doorbell, Space::write_index, Space::read_index}) {
    if (const Bytes offset = address - (space == Space::doorbell ? given_doorbell_ : real({space}));
        offset < Bytes{8}) {
      return {space, 0, offset};
    }
  }
  return {Space::elsewhere};
}

std::uint64_t WatchedQueue::read(Place place, std::uint8_t width) const {
  const Bytes word{place.offset.value / 8 * 8};
  // A device's doorbell cannot be read.
  const bool unreadable = place.space == Space::doorbell && spec_.doorbell != MemoryType::write_back;
  std::uint64_t value = unreadable ? rung_end_.value - 1 : NativePort::load(real({place.space, 0, word}));
  if (const auto held = held_.find(word); place.space == Space::ring && held != held_.end()) {
    value = value >> 32U << 32U | held->second;
  }
  return value >> place.offset.value % 8 * 8 & width_mask(width);
}

void WatchedQueue::write(Place place, std::uint8_t width, std::uint64_t value) {
  if (place.space == Space::doorbell) {
    rung_end_ = std::max(rung_end_, PacketId{value + 1});
    hand_over(true);
    NativePort::sfence(); // the program's own fence came before the headers were handed over
  }
  const std::uint64_t in_slot = place.offset.value % packet_size.value;
  if (place.space != Space::ring || in_slot >= 4) {
    store_word(real(place), width, value);
    return;
  }
  const Place slot{Space::ring, 0, Bytes{place.offset.value - in_slot}};
  const std::uint64_t word = (read(slot, 8) & ~(width_mask(width) << in_slot * 8)) | value << in_slot * 8;
  if (in_slot + width > 4) {
    store_word(real(slot) + Bytes{4}, 4, word >> 32U);
  }
  const auto dword = static_cast<std::uint32_t>(word);
  if (Header{static_cast<std::uint16_t>(dword)}.published()) {
    held_[slot.offset] = dword;
  } else {
    held_.erase(slot.offset);
    store_word(real(slot), 4, dword);
  }
}

bool WatchedQueue::replace_write_index(std::uint64_t expected, std::uint64_t desired) {
  return NativePort::compare_exchange(real({Space::write_index}), expected, desired) == expected;
}

void WatchedQueue::hand_over(bool covered_or_not) {
  std::erase_if(held_, [&](const auto& held) {
    const auto& [slot, dword] = held;
    // A malformed packet goes out too, once its writer has finished with it.
    if ((!covered_or_not && id_of(slot) >= rung_end_) || (state(slot).writer != nullptr && defect_of(packet(slot)))) {
      return false;
    }
    NativePort::sfence(); // the ring may be write-combining
    store_word(ring_ + slot, 4, dword);
    return true;
  });
}

void WatchedQueue::await_doorbell(PacketId end, capture::LoggedPath& path, WriterId writer) {
  if (end <= rung_end_) {
    path.rung_elsewhere = true;
  } else {
    unrung_[end] = {&path, writer};
  }
}

void WatchedQueue::note_doorbell(PacketId end, WriterId ringer) {
  for (; !unrung_.empty() && unrung_.begin()->first <= end; unrung_.erase(unrung_.begin())) {
    const auto [path, writer] = unrung_.begin()->second;
    path->rung_elsewhere |= writer != ringer;
  }
}

std::int64_t WatchedQueue::recount_unpublished(PacketId reserved_end) {
  const auto unpublished = static_cast<std::int64_t>(reserved_end.value - first_id_.value - published_.value);
  // A writer that moves the write index last has published more than it has reserved.
  const std::int64_t before = std::exchange(unpublished_, std::max<std::int64_t>(unpublished, 0));
  return unpublished_ - before;
}

Packet WatchedQueue::packet(Bytes slot) const {
  Packet packet;
  for (std::size_t word = 0; word < packet.words.size(); ++word) {
    packet.words.at(word) = read({Space::ring, 0, Bytes{slot.value + 8 * word}}, 8);
  }
  return packet;
}

PacketId WatchedQueue::id_of(Bytes slot) const {
  const std::uint64_t oldest = read({Space::read_index}, 8);
  return PacketId{oldest + ((slot.value / packet_size.value - oldest) & (spec_.slots.value - 1))};
}

void WatchedQueue::open_decoys() {
  decoys_->protect(PROT_READ | PROT_WRITE);
  before_opening_.clear();
  for (Bytes slot; slot < size(); slot.value += packet_size.value) {
    *pointer_to<Packet>(given_ring_ + slot) = before_opening_.emplace_back(packet(slot));
  }
  *pointer_to<std::uint64_t>(given_doorbell_) = never_rung;
}

void WatchedQueue::close_decoys() {
  const auto* before = reinterpret_cast<const std::uint32_t*>(before_opening_.data());
  const auto* after = pointer_to<const std::uint32_t>(given_ring_);
  for (std::size_t dword = 0; dword < size().value / 4; ++dword) {
    if (after[dword] != before[dword]) {
      write({Space::ring, 0, Bytes{4 * dword}}, 4, after[dword]);
    }
  }
  if (const std::uint64_t rung = *pointer_to<std::uint64_t>(given_doorbell_); rung != never_rung) {
    write({Space::doorbell}, 8, rung);
  }
  decoys_->protect(PROT_NONE);
}

} // namespace aqlsim::stepper

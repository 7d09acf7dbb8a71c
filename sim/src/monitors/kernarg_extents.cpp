#include "monitors/kernarg_extents.hpp"

namespace aqlsim::sim {

template <class Key> KernargExtents::GivenSize KernargExtents::get(const std::map<Key, WordId>& sizes, Key key) const {
  const auto found = sizes.find(key);
  return found != sizes.end() ? machine_->memory.words[found->second] : 0;
}

template <class Key> void KernargExtents::set(std::map<Key, WordId>& sizes, Key key, GivenSize size) {
  if (get(sizes, key) != size) {
    const auto [word, added] = sizes.try_emplace(key);
    word->second = added ? machine_->memory.words.add(0) : word->second;
    machine_->memory.words.set(word->second, size);
  }
}

KernargExtents::KernargExtents(Machine& machine)
    : machine_(&machine), published_address_(machine.memory.words), published_size_(machine.memory.words) {
  Observers& observers = machine.observers;
  observers.on_remark.add([this](ThreadId, const Op& op) {
    set(by_address_, op.event.address, std::min(op.event.value, 2 * limits::memory.value) + 1);
  });
  observers.on_issue.add<&KernargExtents::note_headers>(this);
  observers.on_fetch.add<&KernargExtents::note_fetch>(this);
  observers.on_completion.add([this](const TakenPacket& taken) { set(by_packet_, {taken.queue, taken.id}, 0); });
}

void KernargExtents::note_headers(ThreadId thread, const Writes& writes) {
  for (const Op* const& op : by_address_.empty() ? std::span<const Op* const>{} : writes.ops) {
    if (op->sets_type()) {
      const Address address{machine_->own_word(thread, op->slot + kernarg_word, writes.through(op))};
      const GivenSize size = get(by_address_, address);
      published_address_.set(op->slot, size != 0 ? address.value : 0);
      published_size_.set(op->slot, size);
    }
  }
}

void KernargExtents::note_fetch(const TakenPacket& taken, WordId slot) {
  if (!by_address_.empty()) {
    set(by_packet_, {taken.queue, taken.id}, size_in_slot(slot, taken.packet));
    published_address_.set(slot, 0);
    published_size_.set(slot, 0);
  }
}

KernargExtents::GivenSize KernargExtents::size_in_slot(WordId slot, const Packet& packet) const {
  const Address address = kernarg_address_of(packet);
  return published_size_[slot] != 0 && published_address_[slot] == address.value ? published_size_[slot]
                                                                                 : get(by_address_, address);
}

KernargExtent KernargExtents::of(const TakenPacket& taken) const {
  return with_size(taken.packet, get(by_packet_, {taken.queue, taken.id}));
}

KernargExtent KernargExtents::with_size(const Packet& packet, GivenSize size) const {
  using Bound = KernargExtent::Bound;
  const Address start = kernarg_address_of(packet);
  const Region* region = start.value != 0 ? machine_->memory.regions.find_near(start) : nullptr;
  if (region == nullptr || region->kind != RegionKind::buffer) {
    return {};
  }
  if (size != 0 || !region->holds(start, Bytes{1})) {
    return {region, {start, start + Bytes{size != 0 ? size - 1 : 1}}, Bound::size};
  }
  const std::uint64_t step = machine_->memory.layout.buffers[region->object].kernarg_block.value;
  const Bytes end = step == 0 ? region->size : Bytes{((start - region->base).value / step + 1) * step};
  return {region, {start, region->base + std::min(end, region->size)}, step == 0 ? Bound::buffer : Bound::block};
}

} // namespace aqlsim::sim

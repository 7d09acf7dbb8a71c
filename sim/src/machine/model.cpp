#include "machine/model.hpp"

#include <aqlsim/core/probe.hpp>

namespace aqlsim::sim {
namespace {

const char* unmodelled_access(const Op& op) {
  if (op.event.address.value % 8 + op.event.width > 8) {
    return "a load or locked operation that crosses an aligned 8 bytes";
  }
  if (op.space == Space::read_index && (is_store(op.kind) || is_locked(op.kind))) {
    return "a thread's write to the read index, which is the packet processor's";
  }
  if (op.space == Space::doorbell && op.reads() && !is_locked(op.kind)) {
    return "a read of the doorbell";
  }
  return nullptr;
}

} // namespace

std::size_t Model::HashEvent::operator()(const Event& event) const {
  const auto operand = static_cast<std::uint64_t>(event.condition.operand);
  const std::uint64_t where = Random{event.address.value + (std::uint64_t{event.site.line} << 40U)}.next();
  return where ^ (event.value + operand * 0x10001U + static_cast<std::uint64_t>(event.kind));
}

const Op* Model::resolve(const Event& event) {
  const auto [entry, added] = ops_.try_emplace(event);
  Op& op = entry->second;
  if (added) {
    op.kind = event.kind;
    op.event = event;
    if (is_access(event.kind)) {
      resolve_access(op);
    }
  }
  return &op;
}

void Model::resolve_access(Op& op) {
  const Event& event = op.event;
  const Place place = place_of(event.address);
  const std::optional<Bytes> extent = extent_of(layout, place);
  if (!extent || event.width == 0 || event.width > 8 || place.offset.value + event.width > extent->value) {
    op.trouble = Trouble::bad_address;
    return;
  }
  op.space = place.space;
  op.object = place.index;
  if (const char* why = unmodelled_access(op)) {
    op.trouble = Trouble::unmodelled;
    op.why = why;
    return;
  }
  op.cell = cell_at(op.cell_address());
  op.mask = width_mask(event.width) << op.shift();
  op.bits = event.value << op.shift() & op.mask;
  if (op.space == Space::ring) {
    op.slot = slot(QueueId{place.index}, PacketId{place.offset.value / packet_size.value});
    op.slot_bytes = ((ByteMask{1} << event.width) - 1) << place.offset.value % packet_size.value;
  }
  resolve_memory_type(op);
}

void Model::resolve_memory_type(Op& op) const {
  std::optional<GpuId> home;
  if (op.space == Space::ring) {
    const QueueSpec& queue = layout.queues[op.object];
    op.type = queue.ring;
    home = queue.ring_in_device_memory ? std::optional{queue.gpu} : std::nullopt;
  } else if (op.space == Space::buffer) {
    op.type = layout.buffers[op.object].type;
    home = layout.buffers[op.object].home;
  } else if (op.space == Space::doorbell) {
    op.type = layout.queues[op.object].doorbell;
  } else if (op.space == Space::hdp_flush) {
    op.type = MemoryType::uncached;
  }
  if (home && layout.gpus[home->value].link == HostLink::pcie && rules(Rule::host_data_path)) {
    op.data_path = home;
  }
  // A direct store stays weak even in uncached memory; a non-temporal one does not.
  const bool direct = op.kind == EventKind::store_direct;
  if (op.type == MemoryType::uncached && !direct && rules(Rule::uncached_drains)) {
    op.order = StoreOrder::uncached;
  } else if (direct || op.kind == EventKind::store_nt || op.type == MemoryType::write_combining) {
    op.order = rules(Rule::weak_stores) ? StoreOrder::weak : StoreOrder::ordinary;
  }
}

WordId Model::cell_at(Address aligned) {
  const Place place = place_of(aligned);
  if (place.space == Space::ring) {
    return slot(QueueId{place.index}, PacketId{place.offset.value / packet_size.value}) + place.offset.value / 8 % 8;
  }
  const auto [entry, added] = cells_.try_emplace(aligned.value);
  if (added) {
    entry->second = words.add(initial_word(place));
  }
  return entry->second;
}

std::uint64_t Model::peek(Address aligned) const {
  const auto entry = cells_.find(aligned.value);
  return entry != cells_.end() ? words[entry->second] : initial_word(place_of(aligned));
}

std::uint64_t Model::initial_word(Place place) const {
  switch (place.space) {
  case Space::write_index:
  case Space::read_index:
  case Space::reserved:
  case Space::committed: return layout.queues[place.index].first_id.value;
  case Space::buffer: {
    const std::vector<std::uint64_t>& initial = layout.buffers[place.index].initial;
    return place.offset.value / 8 < initial.size() ? initial[place.offset.value / 8] : 0;
  }
  case Space::signal:
    // The record's first word is its kind, and 1 is a user signal.
    return place.offset.value == 0 ? 1 : static_cast<std::uint64_t>(layout.signals[place.index].initial);
  default: return 0;
  }
}

WordId Model::add_slot(QueueId queue, std::uint64_t index) {
  const QueueSpec& spec = layout.queues[queue.value];
  Packet old;
  if (spec.headers_initialised) {
    // As if the ring had wrapped: the body is that of a finished dispatch.
    const std::uint64_t id = spec.first_id.value + ((index - spec.first_id.value) & (spec.slots.value - 1));
    old = probe_dispatch({.kernel_object = model_address({Space::probe_kernel})}, PacketId{id - spec.slots.value});
  }
  old.words[0] = std::uint64_t{old.second_dword()} << 32U | (spec.headers_initialised ? reset_dword : 0);

  std::vector<WordId>& slots = slots_[queue.value];
  slots.resize(std::max<std::size_t>(slots.size(), index + 1));
  slots[index] = words.add(old.words[0]);
  for (std::size_t word = 1; word <= slot_word::phase; ++word) {
    words.add(word < old.words.size() ? old.words[word] : 0);
  }
  return slots[index];
}

Bytes Model::footprint() const {
  constexpr std::size_t map_node = 48;
  return Bytes{words.footprint().value + cells_.size() * map_node +
               ops_.size() * (map_node + sizeof(Event) + sizeof(Op))};
}

} // namespace aqlsim::sim

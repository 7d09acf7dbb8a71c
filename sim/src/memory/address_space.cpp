#include "memory/address_space.hpp"

#include "memory/aql_format.hpp"

namespace aqlsim::sim {
namespace {

const char* unmodelled_access(const Op& op) {
  if (op.event.address.value % 8 + op.event.width > 8) {
    return "a load or locked operation that crosses an aligned 8 bytes";
  }
  if (op.in(RegionKind::read_index) && op.writes()) {
    return "a thread's write to the read index, which is the packet processor's";
  }
  if (op.in(RegionKind::doorbell) && op.reads() && !is_locked(op.kind)) {
    return "a read of the doorbell";
  }
  return nullptr;
}

} // namespace

AddressSpace::AddressSpace(const Layout& of, const Bindings& at, Rules in_force)
    : layout(of), bindings(at), regions(of, at), rules(in_force) {
  rings_.reserve(layout.queues.size());
  for (const QueueSpec& spec : layout.queues) {
    const Ring& added =
        rings_.emplace_back(words, bindings.queues[rings_.size()], spec.first_id,
                            [&spec, this](PacketId id) { return aql_format::initial_slot(spec, bindings.probe, id); });
    cells_.emplace(added.place.write_index.value, added.write_index_cell);
    cells_.emplace(added.place.read_index.value, added.read_index_cell);
  }
}

std::size_t AddressSpace::HashEvent::operator()(const Event& event) const {
  const auto operand = static_cast<std::uint64_t>(event.condition.operand);
  const std::uint64_t where = Random{event.address.value + (std::uint64_t{event.site.line} << 48U)}.next();
  return where ^ (event.value + operand * 0x10001U + static_cast<std::uint64_t>(event.kind));
}

const Op* AddressSpace::resolve(const Event& event) {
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

void AddressSpace::resolve_access(Op& op) {
  const Event& event = op.event;
  const Region* region = regions.find(event.address);
  if (region == nullptr || event.width == 0 || event.width > 8 || !region->holds(event.address, Bytes{event.width})) {
    op.trouble = Trouble::bad_address;
    return;
  }
  op.region = region;
  op.lies_in = {region->kind};
  op.object = region->object;
  if (const char* why = unmodelled_access(op)) {
    op.trouble = Trouble::unmodelled;
    op.why = why;
    return;
  }
  op.mask = width_mask(event.width) << op.shift();
  op.bits = event.value << op.shift() & op.mask;
  if (op.in(RegionKind::ring)) {
    const std::uint64_t offset = (event.address - region->base).value % packet_size.value;
    op.slot = ring(op.queue()).slot_at(event.address);
    op.slot_bytes = ((ByteMask{1} << event.width) - 1) << offset;
    op.cell = op.slot + offset / 8;
  } else {
    op.cell = cell_at(op.cell_address());
  }
  if (op.in(RegionKind::buffer)) {
    const SiteId next{static_cast<std::uint32_t>(sites_.size() + 1)};
    op.site = sites_.try_emplace({event.site.line, event.site.file, event.site.function}, next).first->second;
  }
  resolve_ordering(op);
}

void AddressSpace::resolve_ordering(Op& op) const {
  op.type = op.region->type;
  const std::optional<GpuId> home = op.region->home;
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

WordId AddressSpace::cell_at(Address address) {
  const auto [entry, added] = cells_.try_emplace(address.value);
  if (added) {
    entry->second = words.add(initial_word(address));
  }
  return entry->second;
}

std::uint64_t AddressSpace::peek(Address address) const {
  const auto entry = cells_.find(address.value);
  return entry != cells_.end() ? words[entry->second] : initial_word(address);
}

std::uint64_t AddressSpace::initial_word(Address address) const {
  const Region* region = regions.find(address);
  if (region == nullptr) {
    return 0;
  }
  const std::uint64_t index = (address - region->base).value / 8;
  switch (region->kind) {
  case RegionKind::reserved:
  case RegionKind::committed: return layout.queues[region->object].first_id.value;
  case RegionKind::buffer: {
    const std::vector<std::uint64_t>& initial = layout.buffers[region->object].initial;
    return index < initial.size() ? initial[index] : 0;
  }
  case RegionKind::signal:
    // The record's first word is its kind, and 1 is a user signal.
    return index == 0 ? 1 : static_cast<std::uint64_t>(layout.signals[region->object].initial);
  default: return 0;
  }
}

Bytes AddressSpace::footprint() const {
  constexpr std::size_t map_node = 48;
  return Bytes{words.footprint().value + cells_.size() * map_node +
               ops_.size() * (map_node + sizeof(Event) + sizeof(Op))};
}

} // namespace aqlsim::sim

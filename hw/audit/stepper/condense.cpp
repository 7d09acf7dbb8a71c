#include "condense.hpp"

#include "instruction.hpp"

#include <bit>
#include <cstring>

namespace aqlsim::stepper {
namespace {

using capture::Evidence;

/// How many packets that were written alike are kept, beside the last packet.
constexpr unsigned alike_packets = 2;

/// What a store to a packet's first bytes makes of its header. Other values have no bearing on order.
std::uint64_t header_type_in(const RawEvent& event) {
  return event.space == Space::ring && event.address.value == 0 ? (event.value & 0xFFU) + 1 : 0;
}

bool orders(const RawEvent& event) {
  return event.evidence == Evidence::executed && event.kind != EventKind::lfence &&
         (is_fence(event.kind) || is_locked(event.kind));
}

class Condenser {
public:
  Condenser(Process& process, const Submission& submission, const QueueUse& use)
      : process_(process), submission_(submission), use_(use), extents_(submission.kernarg_extents()) {}

  capture::LoggedPath* log();

private:
  struct Kept {
    PacketId id;
    const TouchedPacket* packet;
    std::uint32_t kernargs_of;
  };
  struct Entry {
    RawEvent event;
    std::uint32_t packet = 0;
  };

  [[nodiscard]] std::pmr::map<PacketId, std::uint64_t> shapes() const;
  void choose_packets();
  void add_unseen_stores();
  void add(RawEvent event);
  void add_kernarg_access(RawEvent event);
  void add_unless_repeated(const RawEvent& event);
  [[nodiscard]] Address kernargs_touched_by(const RawEvent& event) const;
  [[nodiscard]] bool on_device(Address kernargs) const;
  [[nodiscard]] std::uint32_t packets_below(PacketId end) const;
  [[nodiscard]] std::array<Address, capture::CallChain{}.size()> calls_of(const RawEvent& event) const;
  [[nodiscard]] std::pair<std::uint64_t, std::uint64_t> hash_and_outline() const;
  [[nodiscard]] bool has_unfenced_kernargs() const;
  void fill(capture::LoggedPath& path) const;

  Process& process_;
  const Submission& submission_;
  const QueueUse& use_;
  std::pmr::map<Address, KernargExtent> extents_;
  std::pmr::vector<Kept> kept_;
  std::pmr::vector<Entry> entries_;
};

Address Condenser::kernargs_touched_by(const RawEvent& event) const {
  auto below = extents_.upper_bound(event.address + Bytes{event.size.value - 1});
  if (event.space != Space::buffer || below == extents_.begin()) {
    return {};
  }
  const KernargExtent& extent = (--below)->second;
  return overlap(extent.start, extent.size, event.address, event.size) ? extent.start : Address{};
}

bool Condenser::on_device(Address kernargs) const {
  const Allocation* allocation = process_.allocations.find(kernargs);
  return process_.call ? process_.call->kernargs_in_device_memory : allocation != nullptr && allocation->on_device;
}

/// For each packet, a hash of its accesses and of what came between them.
std::pmr::map<PacketId, std::uint64_t> Condenser::shapes() const {
  struct Shape {
    std::uint64_t hash = 0;
    std::size_t fences = 0;
  };
  std::pmr::map<PacketId, Shape> shapes;
  std::pmr::multimap<Address, PacketId> by_kernargs;
  for (const auto& [id, packet] : use_.packets) {
    by_kernargs.emplace(packet.kernargs(), id);
  }
  std::size_t fences = 0;
  PacketId exposed_end;
  const auto extend = [&](PacketId id, std::uint64_t detail, const RawEvent& event) {
    Shape& shape = shapes[id];
    shape.hash = hash_of(shape.hash, detail, event.kind, event.code.value, id < exposed_end,
                         std::exchange(shape.fences, fences) == fences);
  };
  for (const RawEvent& event : submission_.events()) {
    fences += orders(event) ? 1 : 0;
    const bool ours = event.queue == use_.queue.get();
    if (ours && event.space == Space::ring) {
      extend(event.packet, hash_of(event.address.value, header_type_in(event)), event);
    } else if (ours && event.kind != EventKind::load) {
      exposed_end = std::max(exposed_end, PacketId{event.value});
    } else if (const Address kernargs = kernargs_touched_by(event); kernargs.value != 0) {
      extend(by_kernargs.contains(kernargs) ? by_kernargs.lower_bound(kernargs)->second : PacketId{}, 0, event);
    }
  }
  std::pmr::map<PacketId, std::uint64_t> hashes;
  for (const auto& [id, packet] : use_.packets) {
    hashes[id] = hash_of(shapes[id].hash, packet.overwrote, defect_of(packet.image).has_value(), packet.prepared);
  }
  return hashes;
}

void Condenser::choose_packets() {
  std::pmr::map<std::uint64_t, unsigned> alike;
  for (const auto& [id, shape] : shapes()) {
    const TouchedPacket& packet = use_.packets.at(id);
    const bool owed = id < use_.rung_end && use_.queue->state(packet.slot).published_end <= id;
    const bool last = id + PacketCount{1} == use_.published_end;
    if ((packet.published() || owed) && (++alike[shape] <= alike_packets || last)) {
      const auto sharer =
          std::ranges::find(kept_, packet.kernargs(), [](Kept each) { return each.packet->kernargs(); });
      kept_.push_back({id, &packet, static_cast<std::uint32_t>(sharer - kept_.begin())});
    }
  }
}

std::uint32_t Condenser::packets_below(PacketId end) const {
  return static_cast<std::uint32_t>(std::ranges::lower_bound(kept_, end, {}, &Kept::id) - kept_.begin());
}

void Condenser::add_unseen_stores() {
  for (std::uint32_t number = 0; number < kept_.size(); ++number) {
    const TouchedPacket& packet = *kept_[number].packet;
    const ByteMask inherited = packet.prepared & ~packet.written;
    if (inherited != 0 && packet.prepared_weakly) {
      process_.journal.note(capture::Problem::split_packet);
    }
    for (ByteMask left = inherited; left != 0;) {
      const auto [offset, width] = take_piece(left, Address{});
      RawEvent store{.kind = EventKind::store, .evidence = Evidence::inferred, .space = Space::ring};
      store.address = Address{offset.value};
      store.size = Bytes{width};
      store.value = packet.image.words.at(offset.value / 8) >> offset.value % 8 * 8 & width_mask(width);
      entries_.push_back({store, number});
    }
  }
  if (!entries_.empty()) {
    entries_.push_back({{.kind = EventKind::mfence, .evidence = Evidence::inferred}});
  }
  for (std::uint32_t number = 0; number < kept_.size(); ++number) {
    const TouchedPacket& packet = *kept_[number].packet;
    const auto writes_them = [&](const RawEvent& event) {
      return event.kind != EventKind::load && kernargs_touched_by(event) == packet.kernargs();
    };
    if (packet.kernargs().value != 0 && !packet.kernargs_vouched_for && kept_[number].kernargs_of == number &&
        std::ranges::none_of(submission_.events(), writes_them)) {
      entries_.push_back(
          {{.kind = EventKind::store_nt, .evidence = Evidence::assumed, .space = Space::buffer, .size = Bytes{8}},
           number});
    }
  }
}

void Condenser::add_unless_repeated(const RawEvent& event) {
  for (auto earlier = entries_.rbegin(); earlier != entries_.rend(); ++earlier) {
    const RawEvent& other = earlier->event;
    // Whose lock it was makes no difference.
    const bool any_lock = event.space == Space::elsewhere && is_locked(event.kind);
    if (other.kind == event.kind && other.space == event.space && other.evidence == event.evidence &&
        (any_lock || other.code == event.code) && other.value == event.value) {
      return;
    }
    if (is_store(other.kind) || (is_locked(other.kind) && other.space != Space::elsewhere)) {
      break;
    }
  }
  entries_.push_back({event});
}

void Condenser::add_kernarg_access(RawEvent event) {
  const Address start = kernargs_touched_by(event);
  // A read of device memory flushes the way there, wherever it reads.
  const bool read_back = event.kind == EventKind::load;
  const auto owner = std::ranges::find_if(kept_, [&](const Kept& each) {
    const Address kernargs = each.packet->kernargs();
    return kernargs.value != 0 &&
           (read_back ? on_device(kernargs) && (start.value != 0 || on_device(event.address)) : kernargs == start);
  });
  if (owner == kept_.end() || (read_back && process_.call && start.value == 0)) {
    if (is_locked(event.kind)) {
      add_unless_repeated({.kind = EventKind::fetch_add, .frame = event.frame, .code = event.code});
    }
    return;
  }
  const Entry entry{event, owner->kernargs_of};
  // A kernarg is stale if any of its stores is pending, so the last of a run stands for them all.
  for (auto earlier = entries_.rbegin(); earlier != entries_.rend() && earlier->event.space == Space::buffer;
       ++earlier) {
    if (earlier->packet == entry.packet && earlier->event.kind == event.kind &&
        earlier->event.evidence == event.evidence) {
      entries_.erase(std::next(earlier).base());
      break;
    }
  }
  RawEvent& added = entries_.emplace_back(entry).event;
  added.address = Address{read_back || event.address < start ? 0 : (event.address - start).value};
  added.size = std::min(event.size, Bytes{8 - added.address.value % 8});
  added.same_instruction = false;
}

void Condenser::add(RawEvent event) {
  if (event.space == Space::buffer) {
    add_kernarg_access(event);
  } else if (event.space == Space::hdp_flush) {
    entries_.push_back({event});
  } else if (event.queue == nullptr) {
    add_unless_repeated(event);
  } else if (const std::uint32_t number = packets_below(event.packet);
             event.queue != use_.queue.get() ||
             (event.space == Space::ring && (number == kept_.size() || kept_[number].id != event.packet))) {
    if (is_locked(event.kind)) {
      add_unless_repeated({.kind = EventKind::fetch_add, .frame = event.frame, .code = event.code});
    }
  } else if (event.space == Space::ring) {
    const RawEvent* last = entries_.empty() ? nullptr : &entries_.back().event;
    const bool polls = event.kind == EventKind::load && last != nullptr && last->code == event.code &&
                       last->packet == event.packet && last->address == event.address;
    if (!polls) {
      entries_.push_back({event, number});
    }
  } else {
    const bool past_all = event.overshoots && PacketId{event.value} > kept_.back().id + PacketCount{1};
    event.value = event.kind == EventKind::load ? 0 : packets_below(PacketId{event.value}) + (past_all ? 1 : 0);
    add_unless_repeated(event);
  }
}

std::array<Address, capture::CallChain{}.size()> Condenser::calls_of(const RawEvent& event) const {
  std::array<Address, capture::CallChain{}.size()> calls{event.code};
  std::size_t count = 1;
  for (FrameId id = event.frame; event.code.value != 0 && id != no_frame && count < calls.size();) {
    const Frame& frame = submission_.frames()[id.value];
    if (frame.return_address.value == 0) {
      break;
    }
    if (!is_our_code(frame.return_address)) {
      calls.at(count++) = frame.return_address;
    }
    id = frame.caller;
  }
  return calls;
}

std::pair<std::uint64_t, std::uint64_t> Condenser::hash_and_outline() const {
  std::uint64_t hash = hash_of(use_.queue->spec().ring, use_.queue->spec().doorbell);
  for (const Kept& each : kept_) {
    const auto defect = defect_of(each.packet->image);
    hash = hash_of(hash, kind_of(each.packet->image), defect ? static_cast<int>(*defect) : -1, each.packet->overwrote,
                   each.kernargs_of, each.packet->kernargs().value != 0, on_device(each.packet->kernargs()));
  }
  std::uint64_t outline = hash;
  std::uint64_t exposed_packets = 0;
  for (const auto& [event, packet] : entries_) {
    const bool ring = event.space == Space::ring;
    const bool data = ring || event.space == Space::buffer;
    const std::uint64_t step =
        hash_of(event.kind, event.evidence, event.space, event.code.value, packet, ring ? event.address.value : 0,
                ring ? event.size.value : 0, data ? header_type_in(event) : event.value);
    hash = hash_of(hash, step, calls_of(event).at(1).value);
    const bool traps =
        ring || event.space == Space::doorbell || event.kind == EventKind::sfence || event.kind == EventKind::mfence;
    if (event.evidence == Evidence::assumed) {
      outline = hash_of(outline, step);
    } else if (traps && event.evidence == Evidence::executed && event.kind != EventKind::load) {
      outline = hash_of(outline, step, ring && packet < exposed_packets);
    }
    exposed_packets = event.space == Space::write_index ? std::max(exposed_packets, event.value) : exposed_packets;
  }
  return {hash, outline};
}

// Only the first store to a page of kernargs traps. If no fence follows them, the kind of each one matters.
bool Condenser::has_unfenced_kernargs() const {
  bool unfenced = false;
  for (const auto& [event, packet] : entries_) {
    if (unfenced && header_type_in(event) != 0 && Header{static_cast<std::uint16_t>(event.value)}.published()) {
      return true;
    }
    // A gap comes only in a path whose stepped form had a fence there.
    unfenced = (unfenced && !orders(event) && event.evidence != Evidence::gap) ||
               (event.space == Space::buffer && is_store(event.kind));
  }
  return false;
}

void Condenser::fill(capture::LoggedPath& path) const {
  path.needs_stepping = has_unfenced_kernargs();
  path.queue = use_.queue->spec();
  for (const Kept& each : kept_) {
    path.packets.at(path.packet_count++) = {each.packet->image, each.kernargs_of, on_device(each.packet->kernargs()),
                                            each.packet->overwrote};
  }
  for (const auto& [event, packet] : entries_) {
    capture::LoggedEvent& logged = path.events.at(path.event_count++);
    logged = {.kind = event.kind,
              .evidence = event.evidence,
              .same_instruction = event.same_instruction,
              .width = static_cast<std::uint8_t>(event.size.value),
              .place = {event.space, packet, Bytes{event.space == Space::hdp_flush ? 0 : event.address.value}},
              .value = event.value};
    std::ranges::transform(calls_of(event), logged.calls.begin(),
                           [this](Address code) { return process_.journal.name(code); });
  }
}

capture::LoggedPath* Condenser::log() {
  choose_packets();
  if (kept_.empty()) {
    return nullptr;
  }
  if (kept_.size() <= limits::path_packets) {
    add_unseen_stores();
    std::ranges::for_each(submission_.events(), [this](const RawEvent& event) { add(event); });
  }
  if (kept_.size() > limits::path_packets || entries_.size() > limits::path_events) {
    process_.journal.note(capture::Problem::path_too_long);
    return nullptr;
  }
  // What follows the last store has nothing left to order.
  while (!entries_.empty() &&
         (entries_.back().event.space == Space::elsewhere ||
          (entries_.back().event.kind == EventKind::load && entries_.back().event.space != Space::ring))) {
    entries_.pop_back();
  }
  const auto [hash, outline] = hash_and_outline();
  const auto [path, fresh] = process_.journal.path(hash);
  if (fresh) {
    path->outline = outline;
    fill(*path);
  }
  return path;
}

} // namespace

capture::LoggedPath* log_path(Process& process, const Submission& submission, const QueueUse& use) {
  return Condenser{process, submission, use}.log();
}

} // namespace aqlsim::stepper

#include "soft_processor/soft_queue.hpp"

#include "soft_processor/poison.hpp"

#include <algorithm>
#include <cstring>

namespace aqlsim {
namespace {

Bytes kernarg_block_of(const BufferSpec& buffer) {
  return buffer.kernarg_block.value != 0 ? buffer.kernarg_block : buffer.size;
}

bool still_holds(Address start, std::span<const std::byte> copy) {
  for (std::size_t offset = 0; offset < copy.size(); offset += 8) {
    const std::uint64_t word = NativePort::load(start + Bytes{offset});
    if (std::memcmp(&word, &copy[offset], std::min(sizeof word, copy.size() - offset)) != 0) {
      return false;
    }
  }
  return true;
}

} // namespace

SoftQueue::SoftQueue(const Arena& arena, const KernargSizes& kernarg_sizes, QueueId id, Processor processor,
                     Fetcher fetcher)
    : arena_(&arena), kernarg_sizes_(&kernarg_sizes), id_(id), processor_(processor), fetcher_(fetcher) {
  for (const BufferSpec& buffer : arena.layout().buffers) {
    fetched_kernargs_ = std::max(fetched_kernargs_, std::min(kernarg_block_of(buffer), most_fetched_kernargs));
  }
}

void SoftQueue::begin_run(const ProcessorPolicy& policy) {
  policy_ = policy;
  policy_.look_ahead.value %= spec().slots.value;
  restart(arena_->bindings().queues[id_.value], spec().first_id);
  bell_ = {.last_seen = next().value - 1, .covered_end = next(), .asleep = 0};
  packets_ = {};
  rings_at_last_wake_ = 0;
  raw_finding_.reset();
  if (may_fetch()) {
    order_fetch();
    fetcher_.await_acceptance();
  }
}

void SoftQueue::end_run() {
  if (fetcher_.busy()) {
    fetcher_.withdraw();
  }
  furthest_ = std::max(furthest_, next());
}

bool SoftQueue::may_fetch() const {
  const std::list<Taken>& taken = packets_.in_flight();
  if (taken.empty()) {
    return !policy_.starts_late;
  }
  return taken.size() < spec().slots.value && holds_queue_until(taken.back().copy) == PacketPhase::launched;
}

void SoftQueue::order_fetch() {
  const PacketId id = next() + policy_.look_ahead;
  const bool prefetch = id != next();
  fetcher_.order({.id = id,
                  .slot = queue().slot(id),
                  .write_index = queue().write_index,
                  .doorbell = policy_.waits_for_doorbell && !prefetch ? queue().doorbell : Address{},
                  .bounded = processor_ == Processor::hsa ? 0U : 1U,
                  .gap = processor_ == Processor::amd_split ? std::max<std::uint64_t>(policy_.gap.value, 1) : 0,
                  .memory = arena_->range().start,
                  .memory_size = arena_->range().size,
                  .kernarg_size = fetched_kernargs_,
                  .bell = bell_});
}

bool SoftQueue::step() {
  if (!fetcher_.busy() && may_fetch()) {
    order_fetch();
  }
  const Mailbox* answer = fetcher_.poll();
  const bool received = answer != nullptr && receive(*answer);
  return retire(false) || received;
}

bool SoftQueue::stop_delaying() {
  const bool looking_ahead = policy_.look_ahead.value != 0;
  if (looking_ahead && fetcher_.busy()) {
    receive(fetcher_.withdraw());
  }
  policy_.look_ahead = {};
  const bool was_late = std::exchange(policy_.starts_late, false);
  return retire(true) || was_late || looking_ahead;
}

bool SoftQueue::settle(const NativeThreads& threads) {
  if (stop_delaying()) {
    return true;
  }
  if (!fetcher_.busy() && may_fetch()) {
    order_fetch();
  }
  return (fetcher_.busy() && receive(fetcher_.withdraw())) || note_missed_doorbells(threads);
}

/// Polling a doorbell in memory misses a value that is overwritten at once, and the same value stored twice. A real
/// doorbell sees both, so they are taken from the threads' logs.
bool SoftQueue::note_missed_doorbells(const NativeThreads& threads) {
  rings_.clear();
  threads.list_rings(id_, rings_);
  PacketId end = spec().first_id;
  std::size_t like_last_seen = 0;
  for (const PacketId value : rings_) {
    const PacketId covered = DoorbellState::end_of_ring(value.value, next());
    end = std::max(end, covered);
    like_last_seen += covered == DoorbellState::end_of_ring(bell_.last_seen, next()) ? 1U : 0U;
  }
  if (end.value > NativePort::load(queue().write_index)) {
    const PacketId last{end.value - 1};
    see(FindingKind::doorbell_past_write_index, "was rung, but the write index does not cover it", last,
        read_slot(last));
  }
  if (!policy_.waits_for_doorbell) {
    return false;
  }
  const bool wakes = bell_.asleep != 0 && like_last_seen > 1 && rings_at_last_wake_ != rings_.size();
  if (wakes) {
    bell_.asleep = 0;
    rings_at_last_wake_ = rings_.size();
  }
  return std::exchange(bell_.covered_end, std::max(bell_.covered_end, end)) < end || wakes;
}

void SoftQueue::look_for_stranded_packet() {
  if (!packets_.in_flight().empty()) {
    const Taken& blocked = packets_.in_flight().front();
    see(FindingKind::deadlock, "waits for a signal that nobody will change", blocked.id, blocked.copy);
  } else if (const Packet packet = read_slot(next()); packet.header().published()) {
    see(FindingKind::lost_wakeup,
        policy_.waits_for_doorbell && bell_.asleep != 0
            ? "became valid only after the last ring had woken the processor"
            : "is published, but no ring covers it",
        next(), packet);
  }
}

bool SoftQueue::receive(const Mailbox& answer) {
  if (answer.order.doorbell.value != 0) {
    bell_ = answer.bell;
  }
  if (answer.overran != 0) {
    const PacketId last{bell_.covered_end.value - 1};
    see(FindingKind::doorbell_past_write_index, "was rung before the write index covered it", last, read_slot(last));
  }
  if (answer.taken == 0) {
    return false;
  }
  Packet packet;
  std::ranges::copy(answer.packet, packet.words.begin());
  judge(packet, answer.order.id);
  if (answer.order.id != next()) {
    policy_.look_ahead = {};
    return true;
  }
  const auto kernargs = std::as_bytes(std::span{answer.kernargs}).first(kernarg_size_of(packet).value);
  packets_.fetch({take(packet), {kernargs.begin(), kernargs.end()}});
  return true;
}

void SoftQueue::judge(const Packet& packet, PacketId id) {
  const ByteMask stale = poisoned_bytes(packet);
  if (packet.first_dword() == 0) {
    see(FindingKind::premature_publish, "was taken with a zero first dword, which is a vendor packet", id, packet);
  } else if ((stale & meaningful_bytes(kind_of(packet))) != 0) {
    see(FindingKind::torn_packet, "had a valid header over bytes that were not yet written", id, packet, stale);
  } else if (defect_of(with_zeros(packet, stale))) {
    see(FindingKind::invalid_packet, "is malformed", id, packet);
  } else if (!all_signals_of(packet, [this](Signal signal) { return is_signal(signal); })) {
    see(FindingKind::bad_address, "names a signal that does not exist", id, packet);
  }
}

bool SoftQueue::retire(bool hurrying) {
  hurrying_ = hurrying;
  return packets_.drain(*this);
}

bool SoftQueue::launch(const Taken& taken) const {
  // A packet with a finding may hold wild addresses. Kernargs can be judged only once their writer has had time to
  // finish.
  return !raw_finding_ && (hurrying_ || (!policy_.holds_slots && taken.kernargs.empty()));
}

void SoftQueue::release_slot(const Taken& taken) {
  const PacketId next_lap = taken.id + PacketCount{spec().slots.value};
  if (const ByteMask changed = differing_bytes(read_slot(taken.id), taken.copy); changed != 0) {
    if (std::max(NativePort::load(queue().write_index), NativePort::load(queue().reserved)) > next_lap.value) {
      see(FindingKind::slot_overwritten, "was overwritten before its slot was given back", taken.id, taken.copy);
    } else {
      see(FindingKind::torn_packet, "was still being written after it was taken", taken.id, taken.copy, changed);
    }
  }
  if (!still_holds(kernarg_address_of(taken.copy), taken.kernargs)) {
    see(FindingKind::stale_kernarg, "was launched before its kernargs had landed", taken.id, taken.copy);
  }
  if (next_lap < furthest_) {
    NativePort port;
    write_body_plain(port, queue().slot(taken.id), poisoned_slot());
  }
  NativeRing::release_slot(taken);
}

bool SoftQueue::is_signal(Signal signal) const {
  const Region* region = arena_->map().find(signal.handle, RegionKind::signal);
  return region != nullptr && region->base == signal.handle;
}

Bytes SoftQueue::kernarg_size_of(const Packet& packet) const {
  const Address start = kernarg_address_of(packet);
  const Region* region = arena_->map().find(start, RegionKind::buffer);
  if (region == nullptr || region->size == Bytes{}) {
    return {};
  }
  const BufferSpec& buffer = arena_->layout().buffers[region->object];
  const std::uint64_t offset = (start - region->base).value;
  const std::uint64_t block = kernarg_block_of(buffer).value;
  const Bytes size = kernarg_sizes_->find(start).value_or(Bytes{block - offset % block});
  return std::min({size, region->end() - start, fetched_kernargs_});
}

void SoftQueue::see(FindingKind kind, std::string_view what, PacketId id, const Packet& packet, ByteMask stale) {
  if (!raw_finding_) {
    raw_finding_ = {kind, what, {id_, id, packet.words, stale}};
  }
}

} // namespace aqlsim

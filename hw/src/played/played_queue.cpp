#include "played/played_queue.hpp"

#include "played/poison.hpp"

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

bool holds_back_queue(const Packet& packet) {
  return is_barrier(kind_of(packet)) || dependencies_of(packet).count != 0;
}

} // namespace

PlayedQueue::PlayedQueue(const Arena& arena, QueueId id, Processor processor, Fetcher fetcher)
    : arena_(&arena), id_(id), processor_(processor), fetcher_(fetcher) {
  for (const BufferSpec& buffer : arena.layout().buffers) {
    kernarg_size_ = std::max(kernarg_size_, std::min(kernarg_block_of(buffer), most_fetched_kernargs));
  }
}

void PlayedQueue::begin_run(const Habits& habits) {
  habits_ = habits;
  habits_.look_ahead.value %= spec().slots.value;
  next_ = spec().first_id;
  bell_ = {.last_seen = next_.value - 1, .covered_end = next_, .asleep = 0};
  taken_.clear();
  completed_ = 0;
  kernarg_copies_.clear();
  rings_at_last_wake_ = 0;
  sighting_.reset();
  if (may_fetch()) {
    order_fetch();
    fetcher_.await_acceptance();
  }
}

void PlayedQueue::end_run() {
  if (fetcher_.busy()) {
    fetcher_.withdraw();
  }
  furthest_ = std::max(furthest_, next_);
}

bool PlayedQueue::may_fetch() const {
  if (taken_.empty()) {
    return !habits_.starts_late;
  }
  return taken_.size() - completed_ < spec().slots.value && !holds_back_queue(taken_.back().packet);
}

void PlayedQueue::order_fetch() {
  const PacketId id = next_ + habits_.look_ahead;
  const bool prefetch = id != next_;
  fetcher_.order({.id = id,
                  .slot = queue().slot(id),
                  .write_index = queue().write_index,
                  .doorbell = habits_.waits_for_doorbell && !prefetch ? queue().doorbell : Address{},
                  .bounded = processor_ == Processor::hsa ? 0U : 1U,
                  .gap = processor_ == Processor::amd_split ? std::max<std::uint64_t>(habits_.gap.value, 1) : 0,
                  .memory = arena_->range().start,
                  .memory_size = arena_->range().size,
                  .kernarg_size = kernarg_size_,
                  .bell = bell_});
}

bool PlayedQueue::step() {
  if (!fetcher_.busy() && may_fetch()) {
    order_fetch();
  }
  const Mailbox* answer = fetcher_.poll();
  const bool received = answer != nullptr && receive(*answer);
  return retire(false) || received;
}

bool PlayedQueue::relent() {
  const bool looking_ahead = habits_.look_ahead.value != 0;
  if (looking_ahead && fetcher_.busy()) {
    receive(fetcher_.withdraw());
  }
  habits_.look_ahead = {};
  const bool was_late = std::exchange(habits_.starts_late, false);
  return retire(true) || was_late || looking_ahead;
}

bool PlayedQueue::settle(const Crew& crew) {
  if (relent()) {
    return true;
  }
  if (!fetcher_.busy() && may_fetch()) {
    order_fetch();
  }
  return (fetcher_.busy() && receive(fetcher_.withdraw())) || hear_missed_rings(crew);
}

/// A doorbell in memory shows neither a value that was overwritten at once nor the same value twice.
bool PlayedQueue::hear_missed_rings(const Crew& crew) {
  rings_.clear();
  crew.list_rings(id_, rings_);
  PacketId end = spec().first_id;
  std::size_t like_last_seen = 0;
  for (const PacketId value : rings_) {
    const PacketId covered = Bell::end_of_ring(value.value, next_);
    end = std::max(end, covered);
    like_last_seen += covered == Bell::end_of_ring(bell_.last_seen, next_) ? 1U : 0U;
  }
  if (end.value > NativePort::load(queue().write_index)) {
    const PacketId last{end.value - 1};
    see(FindingKind::doorbell_past_write_index, "was rung, but the write index does not cover it", last,
        slot_now(last));
  }
  if (!habits_.waits_for_doorbell) {
    return false;
  }
  const bool wakes = bell_.asleep != 0 && like_last_seen > 1 && rings_at_last_wake_ != rings_.size();
  if (wakes) {
    bell_.asleep = 0;
    rings_at_last_wake_ = rings_.size();
  }
  return std::exchange(bell_.covered_end, std::max(bell_.covered_end, end)) < end || wakes;
}

void PlayedQueue::look_for_stranded_packet() {
  if (!taken_.empty()) {
    const Taken& blocked = taken_[completed_];
    see(FindingKind::deadlock, "waits for a signal that nobody will change", blocked.id, blocked.packet);
  } else if (const Packet packet = slot_now(next_); packet.header().published()) {
    see(FindingKind::lost_wakeup,
        habits_.waits_for_doorbell && bell_.asleep != 0
            ? "became valid only after the last ring had woken the processor"
            : "is published, but no ring covers it",
        next_, packet);
  }
}

bool PlayedQueue::receive(const Mailbox& answer) {
  if (answer.order.doorbell.value != 0) {
    bell_ = answer.bell;
  }
  if (answer.overran != 0) {
    const PacketId last{bell_.covered_end.value - 1};
    see(FindingKind::doorbell_past_write_index, "was rung before the write index covered it", last, slot_now(last));
  }
  if (answer.taken == 0) {
    return false;
  }
  Packet packet;
  std::ranges::copy(answer.packet, packet.words.begin());
  judge(packet, answer.order.id);
  if (answer.order.id != next_) {
    habits_.look_ahead = {};
    return true;
  }
  const Taken& taken = taken_.emplace_back(Taken{packet, next_, kernargs_of(packet), kernarg_copies_.size()});
  const auto copy = std::as_bytes(std::span{answer.kernargs}).first(taken.kernargs.size.value);
  kernarg_copies_.insert(kernarg_copies_.end(), copy.begin(), copy.end());
  ++next_.value;
  return true;
}

void PlayedQueue::judge(const Packet& packet, PacketId id) {
  const ByteMask stale = poisoned_bytes(packet);
  if (packet.first_dword() == 0) {
    see(FindingKind::premature_publish, "was taken with a zero first dword, which is a vendor packet", id, packet);
  } else if ((stale & meaningful_bytes(kind_of(packet))) != 0) {
    see(FindingKind::torn_packet, "had a valid header over bytes that were not yet written", id, packet, stale);
  } else if (defect_of(with_zeros(packet, stale))) {
    see(FindingKind::invalid_packet, "is malformed", id, packet);
  } else {
    const Dependencies dependencies = dependencies_of(packet);
    const bool waits_on_signals =
        std::ranges::all_of(dependencies.list(), [this](const Dependency& on) { return is_signal(on.signal); });
    if (!waits_on_signals || !(packet.completion_signal().null() || is_signal(packet.completion_signal()))) {
      see(FindingKind::bad_address, "names a signal that does not exist", id, packet);
    }
  }
}

bool PlayedQueue::retire(bool relenting) {
  bool moved = false;
  for (; completed_ < taken_.size() && !sighting_; ++completed_) {
    Taken& taken = taken_[completed_];
    if (!taken.given_back) {
      // Kernargs can be judged only once their writer has had time to finish.
      if (!relenting && (habits_.holds_slots || taken.kernargs.size.value != 0)) {
        return moved;
      }
      give_back(taken);
      taken.given_back = moved = true;
    }
    if (!dependencies_of(taken.packet).met([](Signal signal) { return NativePort::load(signal.value()); })) {
      return moved;
    }
    if (const Signal completion = taken.packet.completion_signal(); !completion.null()) {
      NativePort::fetch_add(completion.value(), completion_step);
    }
    moved = true;
  }
  taken_.clear();
  completed_ = 0;
  kernarg_copies_.clear();
  return moved;
}

void PlayedQueue::give_back(const Taken& taken) {
  const Address slot = queue().slot(taken.id);
  const PacketId next_lap = taken.id + PacketCount{spec().slots.value};
  if (const ByteMask changed = differing_bytes(slot_now(taken.id), taken.packet); changed != 0) {
    if (std::max(NativePort::load(queue().write_index), NativePort::load(queue().reserved)) > next_lap.value) {
      see(FindingKind::slot_overwritten, "was overwritten before its slot was given back", taken.id, taken.packet);
    } else {
      see(FindingKind::torn_packet, "was still being written after it was taken", taken.id, taken.packet, changed);
    }
  }
  if (!still_holds(taken.kernargs.start, std::span{kernarg_copies_}.subspan(taken.copy, taken.kernargs.size.value))) {
    see(FindingKind::stale_kernarg, "was launched before its kernargs had landed", taken.id, taken.packet);
  }
  if (next_lap < furthest_) {
    NativePort port;
    write_body_plain(port, slot, poisoned_slot());
  }
  // No fence: ordinary stores stay in order.
  NativePort::store(slot, reset_dword);
  NativePort::store_release(queue().read_index, taken.id.value + 1);
}

Packet PlayedQueue::slot_now(PacketId id) const {
  Packet packet;
  CpuBus::load_words<8>(queue().slot(id), packet.words.data());
  return packet;
}

bool PlayedQueue::is_signal(Signal signal) const {
  const Region* region = arena_->map().find(signal.handle, RegionKind::signal);
  return region != nullptr && region->base == signal.handle;
}

AddressRange PlayedQueue::kernargs_of(const Packet& packet) const {
  const Address start = packet.as<KernelDispatch>().kernarg_address;
  const Region* region =
      kind_of(packet) == PacketKind::kernel_dispatch ? arena_->map().find(start, RegionKind::buffer) : nullptr;
  if (region == nullptr || region->size == Bytes{}) {
    return {};
  }
  const BufferSpec& buffer = arena_->layout().buffers[region->object];
  const std::uint64_t offset = (start - region->base).value;
  const std::uint64_t block = kernarg_block_of(buffer).value;
  return {start, Bytes{std::min({block - offset % block, buffer.size.value - offset, kernarg_size_.value})}};
}

void PlayedQueue::see(FindingKind kind, std::string_view what, PacketId id, const Packet& packet, ByteMask stale) {
  if (!sighting_) {
    sighting_ = {kind, what, {id_, id, packet.words, stale}};
  }
}

} // namespace aqlsim

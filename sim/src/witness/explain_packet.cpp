// Packets and kernargs that the processor took too early.
#include "witness/story.hpp"

#include <fmt/core.h>

namespace aqlsim::sim {
namespace {

constexpr ByteMask body_bytes = ~ByteMask{0xF};

/// One thread's stores to a slot or to kernargs that had not landed in time.
struct LateStores {
  ThreadId thread;
  /// Empty if the thread has yet to issue any.
  std::optional<EntryIndex> first;
  std::vector<const Op*> ops;
  ByteMask bytes = 0;
};

template <class Wanted> std::optional<LateStores> late_stores(Story& story, ThreadId thread, Wanted wanted) {
  LateStores late{thread};
  const std::vector<Pending>& pending = story.machine.buffer(thread).stores;
  for (std::size_t position = 0; position < pending.size(); ++position) {
    if (wanted(*pending[position].op)) {
      late.first = late.first.value_or(story.run.pending(thread)[position]);
      late.ops.push_back(pending[position].op);
    }
  }
  for (const Op* op : story.run.upcoming(thread)) {
    if (op->kind == EventKind::wait) {
      break;
    }
    if ((is_store(op->kind) || is_locked(op->kind)) && wanted(*op)) {
      late.ops.push_back(op);
    }
  }
  if (story.fault.op != nullptr && story.fault.thread == thread && is_locked(story.fault.op->kind)) {
    late.first = story.final_entry();
    late.ops.insert(late.ops.begin(), story.fault.op);
  }
  for (const Op* op : late.ops) {
    late.bytes |= op->slot_bytes;
  }
  return late.ops.empty() ? std::nullopt : std::optional{late};
}

void tell_late(Story& story, const LateStores& late, bool has_come_late) {
  Cause cause{thread_name(story.machine, late.thread), describe_instruction(story.layout, late.ops),
              to_string(late.ops.front()->event.site)};
  if (!late.first) {
    cause.action = "only then " + cause.action;
    story.add(cause);
    return;
  }
  if (const Entry& issue = story.run.journal[*late.first]; issue.ops.front() != late.ops.front()) {
    story.tell_as(
        *late.first,
        {cause.actor, describe_instruction(story.layout, issue.ops) + ", and only part of that lands", cause.where});
    return;
  }
  const bool in_data_path = late.ops.front()->data_path.has_value();
  cause.action += has_come_late ? "" : in_data_path ? ", still on the way to the GPU" : ", still in its buffer";
  story.tell_as(*late.first, cause);
}

/// Whether the stores are a later packet's, rather than the rest of this one.
bool belongs_to_next_lap(const Story& story, const LateStores& late, const Packet& packet) {
  const std::optional<EntryIndex> reservation = story.last([&](const Entry& entry) {
    return entry.step.action == Action::execute && entry.thread == late.thread && entry.lands() &&
           (entry.ops.front()->space == Space::write_index || entry.ops.front()->space == Space::reserved) &&
           entry.ops.front()->object == story.fault.queue.value;
  });
  const std::uint64_t next_lap = story.fault.id.value + story.layout.queues[story.fault.queue.value].slots.value;
  const Entry* reserved = reservation ? &story.run.journal[*reservation] : nullptr;
  return (meaningful_bytes(kind_of(packet)) & body_bytes & ~late.bytes) == 0 ||
         (reserved != nullptr && locked_result(reserved->ops.front()->event, reserved->value) > next_lap);
}

Rule fetch_rule(const Story& story) {
  return story.fault.id > story.machine.next_packet(story.fault.queue) ? Rule::prefetch
         : story.machine.processor() == Processor::hsa                 ? Rule::early_fetch
                                                                       : Rule::bounded_fetch;
}

/// Why a store was late: the header overtook it, or it came after the header.
Rule rule_for(const Story& story, const LateStores& late, std::optional<EntryIndex> header) {
  if (!late.first || !header || *late.first > story.issue_of(*header)) {
    return fetch_rule(story);
  }
  if (*late.first == story.issue_of(*header)) {
    return Rule::wide_store_pieces;
  }
  const Op& op = *late.ops.front();
  const Op& header_op = *story.run.journal[*header].ops.front();
  if (op.data_path && op.data_path != header_op.data_path) {
    return Rule::host_data_path;
  }
  if (story.run.journal[*header].thread != late.thread) {
    return op.order == StoreOrder::weak ? Rule::weak_stores : Rule::store_buffering;
  }
  return Rule::weak_stores;
}

std::string packet_name(const Story& story) {
  const std::string packet = fmt::format("packet {}", story.fault.id.value);
  return story.layout.queues.size() > 1 ? fmt::format("{} of queue {}", packet, story.fault.queue.value) : packet;
}

Finding explain_split(Story& story, WordId slot, ByteMask spoiled) {
  const std::optional<EntryIndex> tail = story.last_step(Action::fetch_tail, story.fault.queue, story.fault.id);
  const std::array<std::uint64_t, 8>& old = story.run.journal[*tail].words;
  std::copy(old.begin() + 4, old.end(), story.picture->words.begin() + 4);
  story.tell(story.last([&](const Entry& entry) {
    return &entry < &story.run.journal[*tail] && entry.lands() && entry.ops.front()->space == Space::write_index;
  }));
  story.tell(tail, ", still those of the last lap");
  story.tell_with_source(
      story.last([&](const Entry& entry) { return entry.lands() && (entry.bytes_of(slot) & spoiled) != 0; }));
  return story.finding(
      FindingKind::torn_packet,
      fmt::format("the processor read the second half of {} before it was written, and the first half after",
                  packet_name(story)),
      Rule::split_fetch);
}

} // namespace

Finding explain_slot(Story& story) {
  const auto& [kind, queue, id, thread, op] = story.fault;
  Model& model = story.machine.model();
  const WordId slot = model.slot(queue, id);
  const Packet packet = story.machine.packet_in(slot);
  const ByteMask spoiled = model.words[slot + slot_word::spoiled];
  const ByteMask unwritten = meaningful_bytes(kind_of(packet)) & ~model.words[slot + slot_word::written];
  const std::optional<EntryIndex> header = story.publication(queue, id);
  const ByteMask pending =
      story.machine.pending_bytes(slot) | (op != nullptr && op->kind != EventKind::load ? op->slot_bytes : 0);
  story.picture = PacketPicture{queue, id, packet.words, unwritten | pending | spoiled};
  story.tell_with_source(header);
  story.tell(story.last_step(Action::fetch, queue, id));

  if (kind == Fault::Kind::read_of_owned_slot) {
    story.picture.reset();
    story.tell(story.final_entry());
    return story.finding(
        FindingKind::slot_used_after_publish,
        fmt::format("{} is read back from its slot, which may be refilled at any moment", packet_name(story)),
        Rule::slot_ownership);
  }
  std::optional<LateStores> late;
  for (ThreadId other; other.value < story.machine.host_threads().value && !(late && late->first); ++other.value) {
    const auto found = late_stores(story, other, [slot](const Op& store) { return store.slot == slot; });
    late = found && (found->first || !late) ? found : late;
  }
  const bool overtaken = late && late->first && header && *late->first <= story.issue_of(*header) &&
                         story.run.journal[*header].thread == late->thread;
  if (late && story.picture->stale != spoiled) {
    tell_late(story, *late, kind == Fault::Kind::store_to_owned_slot || !overtaken);
  }
  if (packet.header().type() == PacketType::vendor && (packet.first_dword() >> 16U & 0xFFU) == 0) {
    return story.finding(FindingKind::premature_publish,
                         fmt::format("the processor took {} while its header was zero, which is a vendor packet{}",
                                     packet_name(story),
                                     header ? "" : "; the ring's headers were never set to INVALID"),
                         Rule::valid_packet);
  }
  if (kind == Fault::Kind::defective_packet) {
    return story.finding(FindingKind::invalid_packet,
                         fmt::format("{}: {}", packet_name(story), name(*defect_of(packet))), Rule::valid_packet);
  }
  if (kind == Fault::Kind::wild_address) {
    return story.finding(
        FindingKind::bad_address,
        fmt::format("{} names a signal or kernel arguments outside the scenario's", packet_name(story)),
        Rule::valid_packet);
  }
  if (story.picture->stale == spoiled || (spoiled != 0 && !overtaken)) {
    return explain_split(story, slot, spoiled);
  }
  if (late && unwritten == 0 && !overtaken && belongs_to_next_lap(story, *late, packet)) {
    story.picture.reset();
    return story.finding(
        FindingKind::slot_overwritten,
        fmt::format("the slot of {} is refilled before the processor has given it back", packet_name(story)),
        Rule::slot_ownership);
  }
  return story.finding(FindingKind::torn_packet,
                       fmt::format("the processor accepted the header of {} while {} of its bytes were {}",
                                   packet_name(story), std::popcount(story.picture->stale),
                                   late ? "yet to land" : "left from the last lap"),
                       late ? rule_for(story, *late, header) : Rule::valid_packet);
}

Finding explain_kernargs(Story& story) {
  const auto& [kind, queue, id, thread, op] = story.fault;
  const Range kernargs = story.machine.kernargs_of(queue, id);
  const LateStores late =
      *late_stores(story, thread, [&](const Op& store) { return kernargs.overlaps(store.range()); });
  const std::string where = describe(story.layout, kernargs.begin);
  story.tell(story.last_step(Action::fetch, queue, id));
  tell_late(story, late, kind == Fault::Kind::kernarg_overwritten);
  if (story.machine.read_index(queue) > id) {
    story.tell(story.last_step(Action::advance_read_index, queue, id));
    return story.finding(
        FindingKind::stale_kernarg,
        fmt::format("the kernel arguments of {} ({}) are overwritten while it still runs", packet_name(story), where),
        Rule::early_slot_release);
  }
  const std::optional<EntryIndex> header = story.publication(queue, id);
  story.tell_with_source(header);
  return story.finding(FindingKind::stale_kernarg,
                       fmt::format("the processor took {} before a store to its kernel arguments ({}) had landed",
                                   packet_name(story), where),
                       rule_for(story, late, header));
}

} // namespace aqlsim::sim

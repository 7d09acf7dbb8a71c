// Kernargs are written, published with their packet, the processor's from its fetch, and returned at its completion.
#include "explain/late_stores.hpp"
#include "memory/gpu_mapping.hpp"

#include <fmt/core.h>

namespace aqlsim::sim {
namespace {

std::string kernargs_name(const Account& account) {
  return fmt::format("the kernel arguments of {} ({})", account.packet(), account.describe(account.fault.range.begin));
}

/// The instructions whose writes to the kernargs have landed, oldest first.
std::vector<EntryIndex> landed_writes(const Account& account) {
  std::vector<EntryIndex> writes;
  for (EntryIndex index = 0; index < account.journal.entries().size(); ++index) {
    const Entry& entry = account.journal[index];
    if (entry.lands &&
        std::ranges::any_of(entry.ops, [&](const Op* op) { return account.fault.range.overlaps(op->range()); })) {
      writes.push_back(index);
    }
  }
  return writes;
}

/// The instruction that last stored to the same bytes before this one.
std::optional<EntryIndex> store_replaced_by(const Account& account, EntryIndex store) {
  const Journal& journal = account.journal;
  return account.last([&](const Entry& entry) {
    return &entry < &journal[store] && entry.is_instruction() && entry.ops.front()->writes() &&
           std::ranges::any_of(
               entry.ops,
               [&](const Op* op) {
                 return account.fault.range.overlaps(op->range()) &&
                        std::ranges::any_of(journal[store].ops, [op](const Op* later) { return later->overlaps(*op); });
               });
  });
}

/// The store is pending at the fetch, or comes after it.
Finding explain_kernarg_store(Account& account) {
  const Fault& fault = account.fault;
  const bool slot_returned = account.machine.memory.ring(fault.queue).read_index() > fault.id;
  const std::optional<EntryIndex> header = slot_returned ? std::nullopt : account.publication(fault.queue, fault.id);
  LateStores late = *late_stores(account, fault.thread, fault.range);
  account.tell(account.last_step(Action::fetch, fault.queue, fault.id));
  account.tell_with_issue(header);
  const bool is_previous_kernel =
      !account.machine.is_host(fault.thread) && fault.id >= account.machine.processor(fault.queue).next();
  if (late.precedes(account.journal, header) || is_previous_kernel ||
      account.journal[account.final_entry()].step.action == Action::launch) {
    tell_late(account, late, true);
    return account.finding(FindingKind::stale_kernarg,
                           fmt::format("the processor took {} before a store to its kernel arguments ({}) had landed",
                                       account.packet(), account.describe(fault.range.begin)),
                           account.machine.is_host(fault.thread) ? why_late(account, late, header) : Rule::dirty_l2);
  }
  const std::optional<EntryIndex> replaced = late.first ? store_replaced_by(account, *late.first) : std::nullopt;
  account.tell(replaced);
  tell_late(account, late, false, replaced ? ", reusing them" : "");
  if (slot_returned) {
    account.tell(account.last_step(Action::advance_read_index, fault.queue, fault.id),
                 ", which says nothing of its kernel");
  }
  return account.finding(FindingKind::stale_kernarg,
                         kernargs_name(account) + (replaced || slot_returned
                                                       ? " are reused too early: it has not completed"
                                                       : " are written only after it is published"),
                         slot_returned ? Rule::early_slot_release
                         : replaced    ? Rule::kernarg_ownership
                                       : why_late(account, late, header));
}
constexpr FaultKind store_to_owned_kernargs{explain_kernarg_store};

Finding explain_replaced_after_publishing(Account& account) {
  const Fault& fault = account.fault;
  const WordId slot = account.machine.memory.ring(fault.queue).slot(fault.id);
  account.tell(store_replaced_by(account, account.final_entry()));
  account.tell(account.last([slot](const Entry& entry) {
    return entry.is_instruction() && entry.ops.front()->writes() && (entry.bytes_of(slot) & 1U) != 0;
  }));
  account.tell(account.final_entry(), ", reusing them");
  return account.finding(FindingKind::stale_kernarg,
                         kernargs_name(account) +
                             " are reused too early: they are replaced before the processor has taken it",
                         Rule::kernarg_ownership);
}
constexpr FaultKind replaced_after_publishing{explain_replaced_after_publishing};

Finding explain_replaced_before_publishing(Account& account) {
  const Fault& fault = account.fault;
  const std::vector<EntryIndex> writes = landed_writes(account);
  for (auto write = writes.rbegin(); write != writes.rend(); ++write) {
    const EntryIndex store = account.journal.issue_of(*write);
    if (const std::optional<EntryIndex> replaced = store_replaced_by(account, store)) {
      account.tell(replaced, ", which no dispatch ever takes");
      account.tell(store, ", reusing them");
      break;
    }
  }
  account.tell(account.last([&](const Entry& entry) {
    Packet packet;
    packet.words = entry.words;
    return entry.step.action == Action::fetch && &entry != &account.journal.entries().back() &&
           kernarg_address_of(packet).value == fault.details[0];
  }),
               ", with those arguments");
  account.tell(account.final_entry(), ", with the same");
  return account.finding(FindingKind::stale_kernarg,
                         kernargs_name(account) +
                             " are reused too early: they were written twice, and two dispatches get the second",
                         Rule::kernarg_ownership);
}
constexpr FaultKind replaced_before_publishing{explain_replaced_before_publishing};

Finding explain_unwritten(Account& account) {
  const Fault& fault = account.fault;
  const Region* buffer = account.machine.memory.regions.find(fault.range.begin);
  account.tell(account.last([&](const Entry& entry) {
    return entry.is_instruction() && entry.ops.front()->writes() && entry.ops.front()->region == buffer;
  }),
               ", which is elsewhere");
  account.tell_with_issue(account.publication(fault.queue, fault.id));
  account.tell(account.last_step(Action::launch, fault.queue, fault.id));
  for (ThreadId thread; thread.value < account.machine.thread_count().value; ++thread.value) {
    if (const std::optional<LateStores> late = late_stores(account, thread, fault.range)) {
      tell_late(account, *late, false);
    }
  }
  return account.finding(FindingKind::stale_kernarg,
                         kernargs_name(account) + " have not been written when it is launched",
                         Rule::kernarg_ownership);
}
constexpr FaultKind unwritten_kernargs{explain_unwritten};

Finding explain_kernargs_outside(Account& account) {
  account.tell_with_issue(account.publication(account.fault.queue, account.fault.id));
  account.tell(account.final_entry());
  return account.finding(FindingKind::bad_address, kernargs_name(account) + " do not fit in their buffer",
                         Rule::valid_packet);
}
constexpr FaultKind kernargs_outside{explain_kernargs_outside, FaultKind::Sequel::stops};

/// Where a word of a buffer came from. The masks have a bit for each byte.
struct Provenance {
  std::uint64_t written : 8;
  /// Written, and since then no dispatch that covers it has been fetched.
  std::uint64_t untaken : 8;
  /// Written over untaken bytes, whose value no dispatch ever got.
  std::uint64_t replaced : 8;
  /// The same, by the same line of code.
  std::uint64_t repeated : 8;
  /// The value that was lost was neither zero nor the one that replaced it.
  std::uint64_t lost_a_value : 1;
  /// All that was new to the dispatch which took it had been replaced.
  std::uint64_t replaced_whole : 1;
  /// That dispatch pointed at this word.
  std::uint64_t is_start : 1;
  std::uint64_t site : 29;
};

std::uint8_t bytes_of_word(Address word, Range range) {
  const std::uint64_t first = std::max(range.begin, word).value - word.value;
  const std::uint64_t end = std::min<std::uint64_t>(range.end.value - word.value, 8);
  return static_cast<std::uint8_t>((1U << end) - (1U << first));
}

/// What a dispatch finds in its kernargs.
struct Contents {
  bool has_untaken = false;
  bool all_untaken_replaced = true;
  bool all_written_replaced = true;
  bool lost_a_value = false;
  // Of bytes that another dispatch has taken before.
  bool shared = false;
  bool shared_replaced = false;
  bool shared_repeated = false;
  bool shared_whole = false;
  bool same_start = false;

  void add(Provenance word, std::uint8_t bytes, bool is_first) {
    const std::uint64_t taken = word.written & ~word.untaken & bytes;
    has_untaken = has_untaken || (word.untaken & bytes) != 0;
    all_untaken_replaced = all_untaken_replaced && (word.untaken & bytes & ~word.replaced) == 0;
    all_written_replaced = all_written_replaced && (word.written & bytes & ~word.replaced) == 0;
    lost_a_value = lost_a_value || word.lost_a_value != 0;
    shared = shared || taken != 0;
    shared_replaced = shared_replaced || (taken & word.replaced) != 0;
    shared_repeated = shared_repeated || (taken & word.repeated) != 0;
    shared_whole = shared_whole || (taken != 0 && word.replaced_whole != 0);
    same_start = same_start || (is_first && word.is_start != 0);
  }

  /// Kernargs may be zeroed and then filled, or filled and then patched, and still serve many launches. Anything more
  /// is two dispatches' arguments in one place.
  [[nodiscard]] bool were_meant_for_two() const {
    return shared_repeated ||
           (shared_replaced && lost_a_value && (shared_whole || all_written_replaced || !same_start));
  }
};

class KernargMonitor {
public:
  explicit KernargMonitor(Machine& machine)
      : machine_(&machine), memory_(&machine.memory), provenances_(machine.memory.words) {
    machine.memory.on_write_to(RegionKind::buffer).add<&KernargMonitor::note_write>(this);
    machine.observers.on_remark.add<&KernargMonitor::note_size>(this);
    machine.observers.on_issue.add<&KernargMonitor::judge_stores>(this);
    machine.observers.on_fetch.add<&KernargMonitor::judge_fetch>(this);
    machine.observers.on_launch.add<&KernargMonitor::judge_launch>(this);
  }

private:
  struct Kernargs {
    /// Null if they are outside the scenario, and so are never read.
    const Region* buffer = nullptr;
    Range range;
  };

  [[nodiscard]] Kernargs kernargs_of(const Packet& packet) const {
    const Address start = kernarg_address_of(packet);
    const Region* buffer = start.value != 0 ? memory_->regions.find_near(start) : nullptr;
    if (buffer == nullptr || buffer->kind != RegionKind::buffer) {
      return {};
    }
    if (const auto size = sizes_.find(start); size != sizes_.end() && memory_->words[size->second] != 0) {
      return {buffer, {start, start + Bytes{memory_->words[size->second] - 1}}};
    }
    if (!buffer->holds(start, Bytes{1})) {
      return {buffer, {start, start + Bytes{1}}};
    }
    const std::uint64_t block = memory_->layout.buffers[buffer->object].kernarg_block.value;
    const Bytes end = block == 0 ? buffer->size : Bytes{((start - buffer->base).value / block + 1) * block};
    return {buffer, {start, buffer->base + std::min(end, buffer->size)}};
  }

  [[nodiscard]] bool is_initialised(const Region& buffer, Address address) const {
    return (address - buffer.base).value / 8 < memory_->layout.buffers[buffer.object].initial.size();
  }
  [[nodiscard]] Provenance provenance(WordId cell) const { return std::bit_cast<Provenance>(provenances_[cell]); }

  /// Calls `visit(cell, bytes, is_first)` for the words that any run has written.
  template <class Visit> void for_each_word(Range range, Visit visit) const {
    for (auto word = cells_.lower_bound(Address{range.begin.value & ~std::uint64_t{7}});
         word != cells_.end() && word->first < range.end; ++word) {
      visit(word->second, bytes_of_word(word->first, range), word->first <= range.begin);
    }
  }

  void note_size(ThreadId, const Op& op) {
    const auto [size, added] = sizes_.try_emplace(op.event.address);
    if (added) {
      size->second = memory_->words.add(0);
    }
    memory_->words.set(size->second, std::min(op.event.value, 2 * limits::memory.value) + 1);
  }

  void note_write(const Op& op, std::uint64_t next) {
    if (!provenances_.has(op.cell)) {
      cells_.emplace(op.cell_address(), op.cell);
    }
    Provenance word = provenance(op.cell);
    const std::uint8_t bytes = bytes_of_word(op.cell_address(), op.range());
    const auto lost = static_cast<std::uint8_t>(is_store(op.kind) ? word.untaken & bytes : 0);
    if (lost != bytes) {
      word.lost_a_value = word.replaced_whole = word.is_start = 0;
    }
    const std::uint64_t old = memory_->words[op.cell];
    if (lost != 0 && op.value_in(old) != 0 && old != next) {
      word.lost_a_value = 1;
    }
    const auto kept = static_cast<std::uint8_t>(~bytes | lost);
    word.replaced = static_cast<std::uint8_t>((word.replaced & kept) | lost);
    word.repeated = static_cast<std::uint8_t>((word.repeated & kept) | (word.site == op.site.value ? lost : 0U));
    word.written = static_cast<std::uint8_t>(word.written | bytes);
    word.untaken = static_cast<std::uint8_t>(word.untaken | bytes);
    word.site = op.site.value & 0x1FFFFFFFU;
    provenances_.set(op.cell, std::bit_cast<std::uint64_t>(word));
  }

  void raise(const FaultKind& kind, const TakenPacket& taken, Range range, ThreadId thread = {},
             const Op* op = nullptr) {
    machine_->faults.raise({&kind, taken.queue, taken.id, thread, op, nullptr, range});
  }

  // A kernel may write the kernargs of a packet that waits behind it, and its own.
  void judge_stores(ThreadId thread, const Writes& writes) {
    if (!writes.lie_in.meets({RegionKind::buffer})) {
      return;
    }
    const bool host = machine_->is_host(thread);
    const Launch* own =
        host ? nullptr : &machine_->launches[machine_->waves.table.launch(machine_->waves.wave_of(thread))];
    for (const PacketProcessor& processor : machine_->processors) {
      processor.for_each_in_flight([&](const TakenPacket& taken) {
        const Range range = kernargs_of(taken.packet).range;
        const auto store =
            std::ranges::find_if(writes.ops, [range](const Op* op) { return range.overlaps(op->range()); });
        if (store != writes.ops.end() &&
            (host || (taken.id < processor.next() && (taken.queue != own->queue || taken.id != own->id)))) {
          raise(store_to_owned_kernargs, taken, range, thread, *store);
        }
      });
    }
    if (host && machine_->applies(Rule::kernarg_ownership)) {
      judge_overwrites(thread, writes);
    }
  }

  void judge_overwrites(ThreadId thread, const Writes& writes) {
    const StoreBuffer& pending = machine_->host_memory.buffer(thread);
    std::uint64_t cell_bits = pending.cell_bits;
    for (std::size_t index = 0; index < writes.ops.size(); cell_bits |= writes.ops[index++]->cell_bit()) {
      const Op& op = *writes.ops[index];
      const std::span<const Op* const> earlier = std::span{writes.ops}.first(index);
      const auto same_bytes = [&op](const Op* other) { return other->overlaps(op); };
      if (op.in(RegionKind::buffer) &&
          ((provenance(op.cell).written & bytes_of_word(op.cell_address(), op.range())) != 0 ||
           ((cell_bits & op.cell_bit()) != 0 &&
            (std::ranges::any_of(earlier, same_bytes) || std::ranges::any_of(pending.writes.ops, same_bytes))))) {
        judge_overwrite(thread, op, earlier);
      }
    }
  }

  /// Against the packets that are published and not fetched, as the thread sees them after the `earlier` stores.
  void judge_overwrite(ThreadId thread, const Op& store, std::span<const Op* const> earlier) {
    const auto word_at = [&](WordId cell) {
      std::uint64_t word = machine_->own_word(thread, cell);
      for (const Op* op : earlier) {
        word = op->cell == cell ? op->over(word) : word;
      }
      return word;
    };
    for (const PacketProcessor& processor : machine_->processors) {
      processor.ring().for_each_touched([&](PacketId id, WordId slot) {
        if (processor.phase(slot) == SlotPhase::fetched || !aql_format::is_published(word_at(slot))) {
          return;
        }
        Packet packet;
        for (std::size_t word = 0; word < packet.words.size(); ++word) {
          packet.words.at(word) = word_at(slot + word);
        }
        if (const Range range = kernargs_of(packet).range; range.overlaps(store.range())) {
          raise(replaced_after_publishing, {processor.queue, id, packet}, range, thread, &store);
        }
      });
    }
  }

  void judge_fetch(const TakenPacket& taken, WordId) {
    const Kernargs kernargs = kernargs_of(taken.packet);
    if (kernargs.buffer == nullptr || kernargs.range.empty()) {
      return;
    }
    if (!kernargs.buffer->holds(kernargs.range.begin, kernargs.range.end - kernargs.range.begin)) {
      raise(kernargs_outside, taken, kernargs.range);
      return;
    }
    judge_pending(taken, kernargs.range, [this](const PendingWrite& write) { return machine_->is_host(write.thread); });
    take(taken, kernargs);
    // The processor drops the first-level cache's kernargs itself.
    const GpuSpec gpu = memory_->layout.gpus[memory_->layout.queues[taken.queue.value].gpu.value];
    if (!machine_->faults.halted() && taken.packet.header().acquire() != FenceScope::system &&
        is_cached_in_l2(gpu, kernargs.buffer->coherence, kernargs.buffer->home) &&
        memory_->regions.find(taken.packet.as<KernelDispatch>().kernel_object, RegionKind::kernel) == nullptr) {
      throw Undecided(
          "not modelled: kernargs that the L2 cache may hold, with no system acquire; give the kernel a body "
          "that loads them");
    }
  }

  /// Returns whether any write to them is pending.
  template <class IsLate> bool judge_pending(const TakenPacket& taken, Range range, IsLate is_late) {
    bool any = false;
    bool raised = false;
    machine_->for_each_pending({RegionKind::buffer}, [&](const PendingWrite& write) {
      any = any || range.overlaps(write.op.range());
      if (range.overlaps(write.op.range()) && is_late(write) && !std::exchange(raised, true)) {
        raise(store_to_owned_kernargs, taken, range, write.thread, &write.op);
      }
    });
    return any;
  }

  void take(const TakenPacket& taken, const Kernargs& kernargs) {
    Contents found;
    for_each_word(kernargs.range, [&](WordId cell, std::uint8_t bytes, bool is_first) {
      found.add(provenance(cell), bytes, is_first);
    });
    if (found.shared) {
      judge_sharing(taken, kernargs, found);
    }
    for_each_word(kernargs.range, [&](WordId cell, std::uint8_t bytes, bool is_first) {
      Provenance word = provenance(cell);
      word.replaced_whole = word.replaced_whole != 0 || ((word.untaken & bytes) != 0 && found.all_untaken_replaced);
      word.is_start = word.is_start != 0 || (is_first && word.written != 0);
      word.untaken = static_cast<std::uint8_t>(word.untaken & ~bytes);
      provenances_.set(cell, std::bit_cast<std::uint64_t>(word));
    });
  }

  // Old bytes beside new ones are only litter, unless the dispatch that took them is still in flight.
  void judge_sharing(const TakenPacket& taken, const Kernargs& kernargs, const Contents& found) {
    std::optional<Address> other;
    for (const PacketProcessor& processor : machine_->processors) {
      processor.for_each_in_flight([&](const TakenPacket& earlier) {
        const Range range = kernargs_of(earlier.packet).range;
        other = (earlier.queue != taken.queue || earlier.id != taken.id) && range.overlaps(kernargs.range) ? range.begin
                                                                                                           : other;
      });
    }
    if (found.has_untaken && !other) {
      return;
    }
    if (found.were_meant_for_two() && machine_->applies(Rule::kernarg_ownership)) {
      machine_->faults.raise({.kind = &replaced_before_publishing,
                              .queue = taken.queue,
                              .id = taken.id,
                              .range = kernargs.range,
                              .details = {other.value_or(kernargs.range.begin).value}});
    } else if (sharing_assumed_.insert(kernargs.buffer).second) {
      machine_->faults.assume(fmt::format("dispatches that get the same kernel arguments from {} are meant to",
                                          memory_->regions.describe(kernargs.buffer->base)));
    }
  }

  void judge_launch(const TakenPacket& taken) {
    const Kernargs kernargs = kernargs_of(taken.packet);
    if (kernargs.buffer == nullptr || kernargs.range.empty()) {
      return;
    }
    const GpuId gpu = memory_->layout.queues[taken.queue.value].gpu;
    bool written = judge_pending(taken, kernargs.range, [&](const PendingWrite& write) {
      const bool in_its_l2 = write.dirty != nullptr && write.dirty->level == Level::agent &&
                             machine_->caches.state().waves[write.dirty->wave.value].gpu == gpu;
      return !machine_->is_host(write.thread) && !in_its_l2;
    });
    for_each_word(kernargs.range, [&](WordId cell, std::uint8_t bytes, bool) {
      written = written || (provenance(cell).written & bytes) != 0;
    });
    if (!written && !is_initialised(*kernargs.buffer, kernargs.range.begin) &&
        machine_->applies(Rule::kernarg_ownership)) {
      raise(unwritten_kernargs, taken, kernargs.range);
    }
  }

  Machine* machine_;
  AddressSpace* memory_;
  CellNotes provenances_;
  /// The cells that have a provenance.
  std::map<Address, WordId> cells_;
  /// One more than the size given for an address, or zero.
  std::map<Address, WordId> sizes_;
  std::set<const Region*> sharing_assumed_;
};

} // namespace

void monitor_kernargs(Machine& machine) {
  if (!machine.processors.empty() && !machine.memory.layout.buffers.empty()) {
    machine.attach<KernargMonitor>();
  }
}

} // namespace aqlsim::sim

// Kernargs are written, published with their packet, the processor's from its fetch, and returned at its completion.
#include "explain/late_stores.hpp"
#include "memory/gpu_mapping.hpp"
#include "monitors/kernarg_provenance.hpp"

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
  const EntryIndex store = *account.journal.issue_of(fault.thread, *fault.op);
  const bool comes_last = store == account.final_entry();
  account.tell(store, comes_last ? ", reusing them" : ", which may land at any later time");
  account.tell(store_replaced_by(account, store));
  account.tell(account.last([&](const Entry& entry) {
    return entry.is_instruction() && entry.thread != fault.thread && entry.ops.front()->writes() &&
           std::ranges::any_of(entry.ops, [&](const Op* op) { return op->overlaps(*fault.op); });
  }));
  account.tell(account.last([slot](const Entry& entry) {
    return entry.is_instruction() && entry.ops.front()->writes() && (entry.bytes_of(slot) & 1U) != 0;
  }));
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

/// `details[0]` is the word that two dispatches got.
Finding explain_never_taken(Account& account) {
  const Address shared{account.fault.details[0]};
  const auto last_store_to = [&account](Range range) {
    return account.last([range](const Entry& entry) {
      return entry.is_instruction() && entry.ops.front()->writes() &&
             std::ranges::any_of(entry.ops, [range](const Op* op) { return range.overlaps(op->range()); });
    });
  };
  account.tell(last_store_to(account.fault.range), ", which no dispatch ever takes");
  account.tell(last_store_to({shared, shared + Bytes{8}}), ", which two dispatches take");
  return account.finding(FindingKind::stale_kernarg,
                         fmt::format("no dispatch gets the kernel arguments at {}, while two get those at {}",
                                     account.describe(account.fault.range.begin), account.describe(shared)),
                         Rule::kernarg_ownership);
}
constexpr FaultKind never_taken{explain_never_taken};

Finding explain_kernargs_outside(Account& account) {
  account.tell_with_issue(account.publication(account.fault.queue, account.fault.id));
  account.tell(account.final_entry());
  return account.finding(FindingKind::bad_address, kernargs_name(account) + " do not fit in their buffer",
                         Rule::valid_packet);
}
constexpr FaultKind kernargs_outside{explain_kernargs_outside, FaultKind::Sequel::stops};

class KernargMonitor {
public:
  explicit KernargMonitor(Machine& machine)
      : machine_(&machine), memory_(&machine.memory), provenances_(machine.memory.words) {
    machine.memory.on_write_to(RegionKind::buffer).add<&KernargMonitor::note_write>(this);
    machine.observers.on_remark.add<&KernargMonitor::note_size>(this);
    machine.observers.on_issue.add<&KernargMonitor::judge_stores>(this);
    machine.observers.on_fetch.add<&KernargMonitor::judge_fetch>(this);
    machine.observers.on_launch.add<&KernargMonitor::judge_launch>(this);
    machine.observers.on_end.add<&KernargMonitor::judge_leftovers>(this);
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
    word.note_write(op, memory_->words[op.cell], next);
    provenances_.set(op.cell, std::bit_cast<std::uint64_t>(word));
  }

  void raise(const FaultKind& kind, const TakenPacket& taken, Range range, ThreadId thread = {},
             const Op* op = nullptr) {
    machine_->faults.raise({&kind, taken.queue, taken.id, thread, op, nullptr, range});
  }

  void judge_stores(ThreadId thread, const Writes& writes) {
    const bool host = machine_->is_host(thread);
    if (writes.lie_in.meets({RegionKind::buffer})) {
      judge_stores_in_flight(thread, writes);
    }
    if (host && writes.lie_in.meets({RegionKind::buffer, RegionKind::ring}) &&
        machine_->applies(Rule::kernarg_ownership)) {
      judge_overwrites(thread, writes);
    }
  }

  // A kernel may write the kernargs of a packet that waits behind it, and its own.
  void judge_stores_in_flight(ThreadId thread, const Writes& writes) {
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
  }

  // Another thread's store that is still pending when a header is issued could as well have come after it.
  void judge_overwrites(ThreadId thread, const Writes& writes) {
    std::uint64_t cells = 0;
    std::uint64_t cells_twice = 0;
    const auto add = [&](std::uint64_t bits) {
      cells_twice |= cells & bits;
      cells |= bits;
    };
    for (ThreadId each; each.value < machine_->threads.count().value; ++each.value) {
      add(machine_->host_memory.buffer(each).cell_bits);
    }
    for (std::size_t index = 0; index < writes.ops.size(); ++index) {
      const Op& op = *writes.ops[index];
      add(op.cell_bit());
      if (op.in(RegionKind::buffer) && overwrites(op, false, std::span{writes.ops}.first(index), cells_twice)) {
        judge_overwrite(thread, op, std::span{writes.ops}.first(index));
      }
      if (!op.sets_type()) {
        continue;
      }
      machine_->for_each_pending({RegionKind::buffer}, [&](const PendingWrite& write) {
        if (write.thread != thread && machine_->is_host(write.thread) &&
            overwrites(write.op, true, writes.ops, cells_twice)) {
          judge_overwrite(write.thread, write.op, writes.ops, op.slot);
        }
      });
    }
  }

  /// Whether another store to its bytes has landed, is pending or is among `issued`. `cells_twice` is a quick test.
  [[nodiscard]] bool overwrites(const Op& store, bool is_pending, std::span<const Op* const> issued,
                                std::uint64_t cells_twice) const {
    bool found = (provenance(store.cell).written & bytes_of_word(store.cell_address(), store.range())) != 0;
    if (!found && (cells_twice & store.cell_bit()) != 0) {
      std::size_t pending = 0;
      machine_->for_each_pending({RegionKind::buffer},
                                 [&](const PendingWrite& write) { pending += write.op.overlaps(store) ? 1U : 0U; });
      found = pending > (is_pending ? 1U : 0U) ||
              std::ranges::any_of(issued, [&store](const Op* other) { return other->overlaps(store); });
    }
    return found;
  }

  /// Against the packets that are not fetched, and are published once the pending and the `issued` stores have landed.
  void judge_overwrite(ThreadId thread, const Op& store, std::span<const Op* const> issued,
                       std::optional<WordId> only = {}) {
    std::map<WordId, std::uint64_t> landed;
    const auto land = [&](const Op& op) {
      std::uint64_t& word = landed.try_emplace(op.cell, memory_->words[op.cell]).first->second;
      word = op.applied_to(word);
    };
    machine_->for_each_pending({RegionKind::ring}, [&](const PendingWrite& write) { land(write.op); });
    for (const Op* op : issued) {
      land(*op);
    }
    const auto word_at = [&](WordId cell) { return landed.contains(cell) ? landed[cell] : memory_->words[cell]; };
    for (const PacketProcessor& processor : machine_->processors) {
      processor.ring().for_each_touched([&](PacketId id, WordId slot) {
        if (only.value_or(slot) != slot || processor.phase(slot) == SlotPhase::fetched ||
            !aql_format::is_published(word_at(slot))) {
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
    KernargContents found;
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
      word.was_shared = word.was_shared != 0 || (!found.has_untaken && (word.written & bytes) != 0);
      word.untaken = static_cast<std::uint8_t>(word.untaken & ~bytes);
      provenances_.set(cell, std::bit_cast<std::uint64_t>(word));
    });
  }

  // Old bytes beside new ones are only litter, unless the dispatch that took them is still in flight.
  void judge_sharing(const TakenPacket& taken, const Kernargs& kernargs, const KernargContents& found) {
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
    const bool written = judge_pending(taken, kernargs.range, [&](const PendingWrite& write) {
      const bool in_its_l2 = write.dirty != nullptr && write.dirty->level == Level::agent &&
                             machine_->caches.state().waves[write.dirty->wave.value].gpu == gpu;
      return !machine_->is_host(write.thread) && !in_its_l2;
    });
    Bytes covered;
    for_each_word(kernargs.range, [&](WordId cell, std::uint8_t bytes, bool) {
      covered.value +=
          static_cast<unsigned>(std::popcount(static_cast<std::uint8_t>(provenance(cell).written & bytes)));
    });
    if (written || is_initialised(*kernargs.buffer, kernargs.range.begin) ||
        !machine_->applies(Rule::kernarg_ownership)) {
      return;
    }
    if (covered.value == 0) {
      raise(unwritten_kernargs, taken, kernargs.range);
    } else if (covered < kernargs.range.end - kernargs.range.begin && padding_assumed_.insert(kernargs.buffer).second) {
      machine_->faults.assume(fmt::format("no kernel needs the bytes of its arguments in {} that were never written",
                                          memory_->regions.describe(kernargs.buffer->base)));
    }
  }

  // A graph's launches share kernargs, but each node's are taken. Sharing beside kernargs that were written for
  // nobody is a dispatch that points at the wrong block. Outside a pool, the same line must have written both.
  void judge_leftovers() {
    if (sharing_assumed_.empty() || !machine_->applies(Rule::kernarg_ownership)) {
      return;
    }
    const auto origin = [this](Address address, Provenance word) {
      const Region* buffer = memory_->regions.find(address);
      const bool is_pool = memory_->layout.buffers[buffer->object].kernarg_block.value != 0;
      return std::pair{buffer, is_pool ? 0 : std::uint64_t{word.site}};
    };
    std::map<std::pair<const Region*, std::uint64_t>, Address> shared;
    for (const auto& [address, cell] : cells_) {
      if (const Provenance word = provenance(cell); word.was_shared != 0) {
        shared.try_emplace(origin(address, word), address);
      }
    }
    for (const auto& [address, cell] : cells_) {
      const Provenance word = provenance(cell);
      if (const auto twin = shared.find(origin(address, word)); word.untaken != 0 && twin != shared.end()) {
        machine_->faults.raise(
            {.kind = &never_taken, .range = {address, address + Bytes{8}}, .details = {twin->second.value}});
        return;
      }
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
  std::set<const Region*> padding_assumed_;
};

} // namespace

void monitor_kernargs(Machine& machine) {
  if (!machine.processors.empty() && !machine.memory.layout.buffers.empty()) {
    machine.attach<KernargMonitor>();
  }
}

} // namespace aqlsim::sim

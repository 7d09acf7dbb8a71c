// Kernargs are written, published with their packet, the processor's from its fetch, and returned at its completion.
#include "memory/gpu_mapping.hpp"
#include "monitors/kernarg_faults.hpp"
#include "monitors/kernarg_provenance.hpp"

#include <fmt/core.h>

#include <set>

namespace aqlsim::sim {
namespace {

bool is_same_packet(const TakenPacket& one, const TakenPacket& other) {
  return one.queue == other.queue && one.id == other.id;
}

class KernargMonitor {
public:
  explicit KernargMonitor(Machine& machine)
      : machine_(&machine), memory_(&machine.memory), extents_(machine), provenance_(machine),
        judges_contents_(machine.applies(Rule::kernarg_ownership)) {
    Observers& observers = machine.observers;
    observers.on_issue.add<&KernargMonitor::judge_stores>(this);
    observers.on_fetch.add<&KernargMonitor::judge_fetch>(this);
    if (judges_contents_) {
      observers.on_launch.add<&KernargMonitor::judge_launch>(this);
      observers.on_end.add<&KernargMonitor::judge_leftovers>(this);
    }
    if (judges_contents_ && machine.has_kernels) {
      observers.on_load.add<&KernargMonitor::judge_load>(this);
    }
  }

private:
  /// A packet that is not fetched, and is published once the pending stores have landed.
  struct Published {
    QueueId queue;
    PacketId id;
    WordId slot;
    Range kernargs;
  };

  void raise(const FaultKind& kind, const TakenPacket& taken, Range range, ThreadId thread = {},
             const Op* op = nullptr) {
    machine_->faults.raise({&kind, taken.queue, taken.id, thread, op, nullptr, range});
  }
  template <class Visit> void for_each_in_flight(Visit visit) const {
    for (const PacketProcessor& processor : machine_->processors) {
      processor.for_each_in_flight(visit);
    }
  }
  [[nodiscard]] TakenPacket dispatch_of(ThreadId wave) const {
    return machine_->launches[machine_->waves.table.launch(machine_->waves.wave_of(wave))].taken();
  }
  [[nodiscard]] GpuId gpu_of(const TakenPacket& taken) const { return memory_->layout.queues[taken.queue.value].gpu; }

  /// `clause` has a place for the buffer's name.
  void assume(const char* clause, const Region* buffer) {
    if (assumed_.emplace(clause, buffer).second) {
      machine_->faults.assume(fmt::format(fmt::runtime(clause), memory_->regions.describe(buffer->base)));
    }
  }

  // A kernel may write the kernargs of a packet that waits behind it, and its own.
  void judge_stores(ThreadId thread, const Writes& writes) {
    const bool host = machine_->is_host(thread);
    if (writes.lie_in.meets({RegionKind::buffer})) {
      for_each_in_flight([&](const TakenPacket& taken) {
        const Range range = extents_.of(taken).range;
        const auto store =
            std::ranges::find_if(writes.ops, [range](const Op* op) { return range.overlaps(op->range()); });
        if (store != writes.ops.end() && (host || (taken.id < machine_->processor(taken.queue).next() &&
                                                   !is_same_packet(taken, dispatch_of(thread))))) {
          raise(store_to_owned_kernargs, taken, range, thread, *store);
        }
      });
    }
    if (host && judges_contents_ && writes.lie_in.meets({RegionKind::buffer, RegionKind::ring})) {
      judge_overwrites(thread, writes);
    }
  }

  // Another thread's store that is still pending when a header is issued could as well have come after it.
  void judge_overwrites(ThreadId thread, const Writes& writes) {
    // A quick test for cells that more than one store goes to.
    std::uint64_t cells = 0;
    std::uint64_t cells_twice = 0;
    const auto add = [&](std::uint64_t bits) {
      cells_twice |= cells & bits;
      cells |= bits;
    };
    const auto may_overwrite = [&](const Op& op) {
      return provenance_.was_written(op) || (cells_twice & op.cell_bit()) != 0;
    };
    for (ThreadId each; each.value < machine_->threads.count().value; ++each.value) {
      add(machine_->host_memory.buffer(each).cell_bits);
    }
    std::optional<std::vector<Published>> published;
    for (const Op* const& op : writes.ops) {
      const std::span<const Op* const> earlier{writes.ops.data(), &op};
      if (op->in(RegionKind::ring)) {
        published.reset();
      } else if (op->in(RegionKind::buffer)) {
        add(op->cell_bit());
        if (may_overwrite(*op)) {
          judge_overwrite(replaced_after_publishing, {thread, *op}, earlier, published);
        }
      }
      if (op->sets_type()) {
        machine_->for_each_pending({RegionKind::buffer}, [&](const PendingWrite& write) {
          if (write.thread != thread && machine_->is_host(write.thread) && may_overwrite(write.op)) {
            judge_overwrite(published_over_pending_store, write, writes.through(op), published);
          }
        });
        published.reset();
      }
    }
  }

  void judge_overwrite(const FaultKind& kind, const PendingWrite& store, std::span<const Op* const> issued,
                       std::optional<std::vector<Published>>& published) {
    if (!published) {
      published = published_after(issued);
    }
    const bool is_pending = &kind == &published_over_pending_store;
    for (const Published& packet : *published) {
      if (packet.kernargs.overlaps(store.op.range()) && (!is_pending || issued.back()->slot == packet.slot) &&
          has_another_store(store.op, is_pending, issued)) {
        machine_->faults.raise({&kind, packet.queue, packet.id, store.thread, &store.op, nullptr, packet.kernargs});
      }
    }
  }

  /// Whether another store to its bytes has landed, is pending or is among `issued`.
  [[nodiscard]] bool has_another_store(const Op& store, bool is_pending, std::span<const Op* const> issued) const {
    if (provenance_.was_written(store)) {
      return true;
    }
    std::size_t pending = 0;
    machine_->for_each_pending({RegionKind::buffer},
                               [&](const PendingWrite& write) { pending += write.op.overlaps(store) ? 1U : 0U; });
    return pending > (is_pending ? 1U : 0U) ||
           std::ranges::any_of(issued, [&store](const Op* other) { return other->overlaps(store); });
  }

  /// Where threads race for one word of a slot, any of their stores may land last.
  [[nodiscard]] std::vector<Published> published_after(std::span<const Op* const> issued) const {
    std::vector<Published> found;
    add_published(found, issued, std::nullopt);
    std::vector<std::pair<WordId, ThreadId>> seen;
    std::set<ThreadId> racing;
    machine_->for_each_pending({RegionKind::ring}, [&](const PendingWrite& write) {
      if (decides_kernargs(write.op)) {
        for (const auto& [cell, thread] : seen) {
          if (cell == write.op.cell && thread != write.thread) {
            racing.insert(thread);
          }
        }
        seen.emplace_back(write.op.cell, write.thread);
      }
    });
    for (const ThreadId thread : racing) {
      add_published(found, issued, thread);
    }
    return found;
  }

  static bool decides_kernargs(const Op& op) { return op.sets_type() || op.cell == op.slot + kernarg_word; }

  void add_published(std::vector<Published>& found, std::span<const Op* const> issued,
                     std::optional<ThreadId> lands_last) const {
    std::unordered_map<std::uint32_t, std::uint64_t> landed;
    const auto land = [&](const Op& op) {
      if (decides_kernargs(op)) {
        std::uint64_t& word = landed.try_emplace(op.cell.value, memory_->words[op.cell]).first->second;
        word = op.applied_to(word);
      }
    };
    for (const bool last : {false, true}) {
      machine_->for_each_pending({RegionKind::ring}, [&](const PendingWrite& write) {
        if ((write.thread == lands_last) == last) {
          land(write.op);
        }
      });
    }
    for (const Op* op : issued) {
      land(*op);
    }
    const auto word_at = [&](WordId cell) {
      return landed.contains(cell.value) ? landed[cell.value] : memory_->words[cell];
    };
    for (const PacketProcessor& processor : machine_->processors) {
      processor.ring().for_each_touched([&](PacketId id, WordId slot) {
        if (processor.phase(slot) != SlotPhase::fetched && aql_format::is_published(word_at(slot))) {
          Packet packet;
          packet.words[0] = word_at(slot);
          packet.words[kernarg_word] = word_at(slot + kernarg_word);
          found.push_back({processor.queue, id, slot, extents_.in_slot(slot, packet).range});
        }
      });
    }
  }

  template <class IsLate> void judge_pending(const TakenPacket& taken, Range range, IsLate is_late) {
    bool raised = false;
    machine_->for_each_pending({RegionKind::buffer}, [&](const PendingWrite& write) {
      if (range.overlaps(write.op.range()) && is_late(write) && !std::exchange(raised, true)) {
        raise(store_to_owned_kernargs, taken, range, write.thread, &write.op);
      }
    });
  }

  void judge_fetch(const TakenPacket& taken, WordId) {
    const KernargExtent kernargs = extents_.of(taken);
    if (kernargs.range.empty()) {
      return;
    }
    if (!kernargs.buffer->holds(kernargs.range.begin, kernargs.range.end - kernargs.range.begin)) {
      raise(kernargs_outside, taken, kernargs.range);
      return;
    }
    judge_pending(taken, kernargs.range, [this](const PendingWrite& write) { return machine_->is_host(write.thread); });
    // The processor drops the first-level cache's kernargs itself.
    if (!machine_->faults.halted() && taken.packet.header().acquire() != FenceScope::system &&
        is_cached_in_l2(memory_->layout.gpus[gpu_of(taken).value], kernargs.buffer->coherence, kernargs.buffer->home) &&
        memory_->regions.find(taken.packet.as<KernelDispatch>().kernel_object, RegionKind::kernel) == nullptr) {
      throw Undecided(
          "not modelled: kernargs that the L2 cache may hold, with no system acquire; give the kernel a body "
          "that loads them");
    }
  }

  void judge_launch(const TakenPacket& taken) {
    const KernargExtent kernargs = extents_.of(taken);
    const Range range = kernargs.range;
    if (range.empty() || range.begin.value % 8 != 0 || !kernargs.buffer->holds(range.begin, range.end - range.begin)) {
      return;
    }
    if (machine_->has_kernels) {
      judge_pending(taken, range, [&](const PendingWrite& write) {
        const bool in_its_l2 = write.dirty != nullptr && write.dirty->level == Level::agent &&
                               machine_->caches.state().waves[write.dirty->wave.value].gpu == gpu_of(taken);
        return !machine_->is_host(write.thread) && !in_its_l2;
      });
    }
    bool overlaps_another = false;
    for_each_in_flight([&](const TakenPacket& other) {
      const bool launched = other.id < machine_->processor(other.queue).next();
      overlaps_another =
          overlaps_another || (launched && !is_same_packet(other, taken) && extents_.of(other).range.overlaps(range));
    });
    const auto [written, shares, clash] =
        provenance_.take(kernargs, taken.packet.as<KernelDispatch>().kernel_object, overlaps_another);
    if (clash) {
      machine_->faults.raise({.kind = &replaced_before_publishing,
                              .queue = taken.queue,
                              .id = taken.id,
                              .range = range,
                              .details = {clash->first.value, std::min(clash->second, range.begin).value}});
    } else if (shares) {
      assume("dispatches that get the same kernel arguments from {} are meant to", kernargs.buffer);
    }
    if (provenance_.is_initialised(*kernargs.buffer, range.begin)) {
      return;
    }
    if (written.value == 0) {
      raise(unwritten_kernargs, taken, range);
    } else if (written < range.end - range.begin) {
      assume("no kernel needs the bytes of its arguments in {} that were never written for it", kernargs.buffer);
    }
  }

  void judge_load(ThreadId thread, const Op& op, LoadResult) {
    if (machine_->is_host(thread) || !op.in(RegionKind::buffer) || op.kind != EventKind::load ||
        provenance_.was_written(op) || provenance_.is_initialised(*op.region, op.event.address)) {
      return;
    }
    const TakenPacket own = dispatch_of(thread);
    if (const KernargExtent kernargs = extents_.of(own);
        kernargs.bound != KernargExtent::Bound::buffer && kernargs.range.overlaps(op.range())) {
      raise(unwritten_argument, own, kernargs.range, thread, &op);
    }
  }

  void judge_leftovers() {
    if (const auto leftover = provenance_.leftover()) {
      machine_->faults.raise({.kind = &never_taken,
                              .range = {leftover->first, leftover->first + Bytes{8}},
                              .details = {leftover->second.value}});
    }
  }

  Machine* machine_;
  AddressSpace* memory_;
  KernargExtents extents_;
  KernargProvenance provenance_;
  bool judges_contents_;
  std::set<std::pair<const char*, const Region*>> assumed_;
};

} // namespace

void monitor_kernargs(Machine& machine) {
  machine.observers.on_fetch.add([&machine](const TakenPacket& taken, WordId) {
    const Address start = kernarg_address_of(taken.packet);
    if (start.value != 0 && machine.memory.regions.find(start, RegionKind::buffer) == nullptr) {
      machine.faults.assume("kernel arguments outside the scenario's buffers are right");
    }
  });
  if (!machine.processors.empty() && !machine.memory.layout.buffers.empty()) {
    machine.attach<KernargMonitor>();
  }
}

} // namespace aqlsim::sim

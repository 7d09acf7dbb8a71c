#include "rocr/dry_run.hpp"

#include "harness/native_threads.hpp"
#include "soft_processor/arena.hpp"
#include "soft_processor/poison.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/core/native_ring.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim::rocr {
namespace {

class DryRunner {
public:
  DryRunner(const Scenario& scenario, const Layout& layout)
      : memory_(Arena::size_for(layout).value / sizeof(Page) + 1), arena_(layout, address_of(memory_.data())),
        native_threads_(scenario, bindings_, arena_.map(), {.with_caller = true}) {
    seen_.rings.resize(layout.queues.size());
    arena_.reset();
    for (std::size_t index = 0; index < layout.queues.size(); ++index) {
      consumers_.push_back({{bindings_.queues[index], layout.queues[index].first_id}, this, &seen_.rings[index]});
    }
  }

  DryRun run(const RunOptions& options) {
    const auto deadline = std::chrono::steady_clock::now() + longest_dry_run;
    native_threads_.start();
    ThreadsState state = ThreadsState::running;
    while (state < ThreadsState::stuck && (options.cancel == nullptr || !*options.cancel)) {
      if (std::chrono::steady_clock::now() > deadline) {
        throw Unavailable(fmt::format("one run of it takes more than {} s", longest_dry_run.count()));
      }
      state = native_threads_.poll();
      if (take_packets()) {
        native_threads_.disturb();
        state = ThreadsState::running;
      }
    }
    native_threads_.stop();
    if (state == ThreadsState::failed) {
      static_cast<void>(native_threads_.failure());
    }
    seen_.threads_finished = state == ThreadsState::finished;
    inspect_packets_left();
    return seen_;
  }

private:
  static constexpr std::chrono::seconds longest_dry_run{10};

  struct alignas(4096) Page {
    std::array<std::byte, 4096> bytes;
  };

  /// Takes one queue's packets as soon as they are published, with or without a doorbell.
  struct Consumer : NativeRing {
    DryRunner* runner;
    RingUse* use;
    QueueLifeCycle<FetchedPacket> packets;

    [[nodiscard]] Packet packet_in(PacketId id) const {
      const Packet packet = read_slot(id);
      return with_zeros(packet, poisoned_bytes(packet));
    }

    bool step() {
      if (packets.in_flight().empty()) {
        if (const Packet packet = packet_in(next()); packet.header().published()) {
          // An empty barrier takes an unsafe packet's place, so that none of its addresses is followed.
          packets.fetch(take(runner->inspect(packet, *use) ? packet : Packet{BarrierAnd{}}));
        }
      }
      return packets.step(*this);
    }

    bool run(const FetchedPacket& fetched) {
      runner->note_tags(fetched.copy, fetched.id, *use);
      ++use->packets.value;
      return true;
    }
  };

  bool take_packets() {
    bool took = false;
    for (Consumer& consumer : consumers_) {
      while (consumer.step()) {
        took = true;
      }
    }
    return took;
  }

  /// Packets behind a barrier or an unpublished slot were not taken in this run, but may be in another.
  void inspect_packets_left() {
    for (const Consumer& consumer : consumers_) {
      for (PacketId id; id.value < consumer.queue().slots.value; ++id.value) {
        if (const Packet packet = consumer.packet_in(id); packet.header().published()) {
          inspect(packet, *consumer.use);
        }
      }
    }
  }

  /// Returns whether the packet is safe.
  bool inspect(const Packet& packet, RingUse& ring) {
    const PacketKind kind = kind_of(packet);
    ring.kinds.insert(kind == PacketKind::barrier_or ? PacketKind::barrier_and : kind);
    const std::optional<std::string> hazard = hazard_of(packet);
    seen_.hazard = seen_.hazard ? seen_.hazard : hazard;
    return !hazard;
  }

  void note_tags(const Packet& packet, PacketId id, RingUse& ring) const {
    if (kind_of(packet) != PacketKind::kernel_dispatch) {
      return;
    }
    const auto dispatch = packet.as<KernelDispatch>();
    const KernelDispatch tagged = probe_dispatch(bindings_.probe, id);
    ring.tagged_grids &= dispatch.grid_size == tagged.grid_size && dispatch.workgroup_size == tagged.workgroup_size;
    if (dispatch.kernarg_address != tagged.kernarg_address) {
      const ProbeKernargs& words = *pointer_to<ProbeKernargs>(dispatch.kernarg_address);
      for (std::size_t word = 0; word < words.size(); ++word) {
        ring.tagged_kernargs[word] = ring.tagged_kernargs[word] && words.at(word) == probe_kernargs(id).at(word);
      }
    }
  }

  [[nodiscard]] bool is_in(RegionKind kind, Address address) const {
    const Region* region = arena_.map().holding(address, Bytes{1});
    return region != nullptr && region->kind == kind && (kind == RegionKind::buffer || region->base == address);
  }

  [[nodiscard]] std::optional<std::string> hazard_of(const Packet& packet) const {
    const PacketKind kind = kind_of(packet);
    if (const auto defect = defect_of(packet)) {
      return fmt::format("it publishes a packet with {}", name(*defect));
    }
    if (kind != PacketKind::kernel_dispatch && !is_barrier(kind)) {
      return fmt::format("it publishes a packet of kind {}", name(kind));
    }
    if (!all_signals_of(packet, [this](Signal signal) { return is_in(RegionKind::signal, signal.handle); })) {
      return "a packet names a signal that is not the scenario's";
    }
    const auto dispatch = packet.as<KernelDispatch>();
    if (kind == PacketKind::kernel_dispatch && dispatch.kernel_object != bindings_.probe.kernel_object) {
      return "a packet names a kernel other than the probe";
    }
    if (kind == PacketKind::kernel_dispatch && dispatch.kernarg_address != bindings_.probe.default_kernargs &&
        !is_in(RegionKind::buffer, dispatch.kernarg_address)) {
      return "a packet's kernargs are outside the scenario's buffers";
    }
    return std::nullopt;
  }

  std::vector<Page> memory_;
  Arena arena_;
  const Bindings& bindings_ = arena_.bindings();
  NativeThreads native_threads_;
  DryRun seen_;
  std::vector<Consumer> consumers_;
};

} // namespace

DryRun perform_dry_run(const Scenario& scenario, Layout layout, const RunOptions& options) {
  for (QueueSpec& queue : layout.queues) {
    queue.headers_initialised = true; // otherwise a slot would be taken before any thread wrote it
  }
  return DryRunner{scenario, layout}.run(options);
}

} // namespace aqlsim::rocr

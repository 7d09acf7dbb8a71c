#include "random_programs.hpp"

#include <aqlsim/core/packet_rules.hpp>

namespace aqlsim::test {
namespace {

enum class Claim : std::uint8_t { fetch_add, ordered, compare_exchange };
enum class Room : std::uint8_t { wait, spin, poll_header, first_only, unchecked };
enum class Writing : std::uint8_t { direct, direct_then_header, direct_then_patch, direct_then_exchange, plain };
enum class Ending : std::uint8_t {
  none,
  await_signal,
  look_at_index,
  look_at_signal,
  reread_slot,
  late_patch,
  rewrite_kernarg,
  arm_again,
  arm_again_by_exchange,
  take_another_id
};
enum class KernargSlip : std::uint8_t { none, next_block, written_twice, written_after_header, sized_too_large };

struct Recipe {
  QueueId queue;
  BufferId kernargs;
  SignalId done;
  SignalId gate;
  std::uint32_t submissions = 1;
  std::uint32_t batch = 1;
  Claim claim{};
  Room room{};
  Writing writing{};
  Ending ending{};
  /// After the kernargs, the bodies, the headers and the write index.
  std::array<std::optional<EventKind>, 4> fences;
  std::optional<EventKind> kernarg_store;
  std::uint32_t kernarg_blocks = 1;
  KernargSlip slip{};
  /// How the signal is armed for each submission; if empty, it starts at the number of packets.
  std::optional<EventKind> arming;
  bool reads_back = false;
  bool signals = false;
  bool awaits_each = false;
  bool barrier_bit = false;
  bool gated = false;
  bool headers_backwards = false;
  std::int64_t doorbell_error = 0;

  void operator()(EventPort& port) const {
    PacketId last;
    for (std::uint32_t round = 0; round < submissions; ++round) {
      const PacketId first = take_ids(port, port[queue]);
      wait_for_room(port, port[queue], first);
      write(port, port[queue], first);
      if (kernarg_store && slip == KernargSlip::written_after_header) {
        write_arguments(port, first);
      }
      ring(port, port[queue], first);
      if (signals && arming && awaits_each) {
        port.wait(port[done].value(), less_than(1));
      }
      last = first + PacketCount{batch - 1};
    }
    finish(port, port[queue], last);
  }

  void fence(EventPort& port, std::size_t which) const {
    if (fences.at(which)) {
      port.perform({.kind = *fences.at(which)});
    }
  }

  PacketId take_ids(EventPort& port, const Queue& at) const {
    if (claim != Claim::compare_exchange) {
      return PacketId{port.fetch_add(claim == Claim::ordered ? at.reserved : at.write_index, std::uint64_t{batch})};
    }
    while (true) {
      const std::uint64_t seen = port.load(at.write_index);
      if (port.compare_exchange(at.write_index, seen, seen + batch) == seen) {
        return PacketId{seen};
      }
    }
  }

  void wait_for_room(EventPort& port, const Queue& at, PacketId first) const {
    const auto needed =
        static_cast<std::int64_t>(first.value + (room == Room::first_only ? 1 : batch) - at.slots.value);
    if (room == Room::wait || room == Room::first_only) {
      port.wait(at.read_index, at_least(needed));
    }
    while (room == Room::spin && port.load<std::int64_t>(at.read_index) < needed) {
    }
    for (std::uint32_t index = 0; room == Room::poll_header && index < batch; ++index) {
      port.mfence();
      port.wait<std::uint32_t>(at.slot(first + PacketCount{index}), equal_to(reset_dword));
    }
  }

  [[nodiscard]] Address kernargs_of(EventPort& port, PacketId id) const {
    return kernarg_store ? port[kernargs] + Bytes{16 * (id.value % kernarg_blocks)} : Address{};
  }

  Packet packet_for(EventPort& port, PacketId id) const {
    const Signal completion = signals ? port[done] : Signal{};
    if (gated && id.value == 0) {
      return BarrierAnd{.dep_signal = {port[gate]}, .completion_signal = completion};
    }
    KernelDispatch dispatch = port.probe(id, kernargs_of(port, id));
    dispatch.header = make_header(PacketType::kernel_dispatch, {.barrier = barrier_bit});
    dispatch.completion_signal = completion;
    return dispatch;
  }

  void write_arguments(EventPort& port, PacketId id) const {
    port.perform({.kind = *kernarg_store, .width = 8, .address = kernargs_of(port, id), .value = id.value + 1});
  }

  void write(EventPort& port, const Queue& at, PacketId first) const {
    for (PacketId id = first; kernarg_store && id < first + PacketCount{batch}; ++id.value) {
      write_arguments(port, slip == KernargSlip::next_block ? id + PacketCount{1} : id);
      if (slip == KernargSlip::written_twice) {
        write_arguments(port, id);
      } else if (slip == KernargSlip::sized_too_large) {
        port.size_kernargs(kernargs_of(port, id), Bytes{24});
      }
    }
    if (arming) {
      port.perform({.kind = *arming, .width = 8, .address = port[done].value(), .value = batch});
    }
    fence(port, 0);
    if (reads_back) {
      port.load(port[kernargs]);
    }
    for (PacketId id = first; id < first + PacketCount{batch}; ++id.value) {
      Packet packet = packet_for(port, id);
      packet.words[0] = writing == Writing::direct ? packet.words[0] : packet.words[0] >> 32U << 32U | reset_dword;
      if (writing == Writing::plain) {
        write_body_plain(port, at.slot(id), packet);
      } else {
        port.store_direct(at.slot(id), packet);
      }
      if (writing == Writing::direct_then_patch) {
        port.store_nt(at.slot(id) + Bytes{56}, packet.words[7]);
      }
    }
    fence(port, 1);
    for (std::uint32_t index = 0; writing != Writing::direct && index < batch; ++index) {
      const PacketId id = first + PacketCount{headers_backwards ? batch - 1 - index : index};
      if (writing == Writing::direct_then_exchange) {
        port.exchange(at.slot(id), packet_for(port, id).first_dword());
      } else {
        port.store(at.slot(id), packet_for(port, id).first_dword());
      }
    }
  }

  void ring(EventPort& port, const Queue& at, PacketId first) const {
    const std::uint64_t end = first.value + batch;
    fence(port, 2);
    if (claim == Claim::ordered) {
      port.wait(at.committed, equal_to(static_cast<std::int64_t>(first.value)));
      port.store(at.write_index, end);
      fence(port, 3);
    }
    port.store(at.doorbell, static_cast<std::int64_t>(end) - 1 + doorbell_error);
    if (claim == Claim::ordered) {
      port.store(at.committed, end);
    }
  }

  void finish(EventPort& port, const Queue& at, PacketId last) const {
    if (signals && (ending == Ending::await_signal || ending == Ending::rewrite_kernarg)) {
      port.wait(port[done].value(), less_than(1));
    }
    if (ending == Ending::look_at_index || ending == Ending::look_at_signal) {
      port.observe(port.load(ending == Ending::look_at_index ? at.read_index : port[done].value()));
    } else if (ending == Ending::reread_slot) {
      port.load(at.slot(last) + Bytes{56});
    } else if (ending == Ending::late_patch) {
      port.store(at.slot(last) + Bytes{48}, std::uint64_t{});
    } else if (ending == Ending::rewrite_kernarg && kernarg_store) {
      port.store(kernargs_of(port, last), std::uint64_t{});
    } else if (ending == Ending::arm_again) {
      port.store(port[done].value(), std::uint64_t{4});
    } else if (ending == Ending::arm_again_by_exchange) {
      port.exchange(port[done].value(), std::uint64_t{4});
    } else if (ending == Ending::take_another_id) {
      take_ids(port, at);
    }
  }
};

void choose_style(Dice& dice, Recipe& recipe, bool small) {
  using enum Writing;
  using enum Ending;
  recipe.claim = dice.pick({Claim::fetch_add, Claim::ordered, Claim::ordered, Claim::compare_exchange});
  recipe.room = dice.one_in(5) ? dice.pick({Room::poll_header, Room::first_only, Room::unchecked})
                               : dice.pick({Room::wait, Room::spin});
  recipe.writing =
      dice.pick({direct, direct, direct_then_header, direct_then_patch, direct_then_exchange, small ? plain : direct});
  recipe.ending =
      dice.one_in(6)
          ? dice.pick({reread_slot, late_patch, arm_again, arm_again_by_exchange, take_another_id, take_another_id})
          : dice.pick({none, none, await_signal, look_at_index, look_at_signal, rewrite_kernarg});
  for (std::optional<EventKind>& fence : recipe.fences) {
    if (!dice.one_in(6)) {
      fence = dice.one_in(5) ? dice.pick({EventKind::mfence, EventKind::mfence, EventKind::lfence}) : EventKind::sfence;
    }
  }
  if (dice.one_in(2)) {
    recipe.kernarg_store = dice.pick({EventKind::store, EventKind::store_nt});
  }
  recipe.kernarg_blocks = dice.pick({4U, 4U, 2U, 1U});
  if (dice.one_in(3)) {
    using enum KernargSlip;
    recipe.slip = dice.pick({next_block, written_twice, written_after_header, sized_too_large});
  }
  if (dice.one_in(4)) {
    recipe.arming = dice.pick({EventKind::store, EventKind::store_nt, EventKind::exchange, EventKind::fetch_add});
    recipe.awaits_each = !dice.one_in(4);
  }
  recipe.reads_back = dice.one_in(6);
  recipe.signals = dice.one_in(2);
  recipe.barrier_bit = dice.one_in(2);
  recipe.gated = dice.one_in(5);
  recipe.headers_backwards = dice.one_in(2);
  recipe.doorbell_error = dice.one_in(20) ? dice.pick({-1, 1}) : 0;
}

} // namespace

Scenario random_queue_program(Seed seed) {
  using enum MemoryType;
  Dice dice{seed};
  Scenario scenario;
  const ThreadCount producers{1 + dice.below(2)};
  const std::uint32_t packets = producers.value == 1 ? 1 + dice.below(3) : 1 + (dice.one_in(8) ? 1U : 0U);
  Recipe recipe;
  recipe.batch = packets == 2 && !dice.one_in(3) ? 2 : 1;
  recipe.submissions = packets / recipe.batch;
  const QueueSpec queue{.slots = SlotCount{recipe.batch * (1 + dice.below(2))},
                        .ring = dice.pick({write_back, write_back, write_combining}),
                        .doorbell = dice.pick({write_combining, write_combining, write_back, uncached}),
                        .ring_in_device_memory = dice.one_in(6),
                        .headers_initialised = !dice.one_in(30)};
  recipe.queue = scenario.add_queue(queue);
  recipe.kernargs = scenario.add_buffer(
      {.size = Bytes{96}, .kernarg_block = Bytes{16}, .home = dice.one_in(5) ? std::optional{GpuId{}} : std::nullopt});
  recipe.gate = scenario.add_signal();
  choose_style(dice, recipe, producers.value * packets == 1 && queue.ring == write_back);
  const std::uint32_t completions = producers.value * packets - (dice.one_in(8) ? 1 : 0);
  recipe.done = scenario.add_signal({.initial = recipe.arming ? 0 : completions});
  scenario.add_threads("producer", producers, recipe);
  if (recipe.gated) {
    scenario.add_thread("opener", [gate = recipe.gate, closes = dice.one_in(6)](EventPort& port) {
      port.store(port[gate].value(), std::int64_t{0});
      if (closes) {
        port.store(port[gate].value(), std::int64_t{1});
      }
    });
  }
  return scenario;
}

} // namespace aqlsim::test

// Kernargs, rings and copies in device memory, which the CPU reaches through the GPU's host data path (HDP).
#include "public_bug.hpp"

namespace aqlsim {
namespace {

constexpr GpuId only_gpu{0};
constexpr Bytes last_kernarg_byte{probe_kernarg_size.value - 1};

BufferSpec kernargs_on(std::optional<GpuId> home) {
  return {.name = "kernargs",
          .size = probe_kernarg_size,
          .type = home ? MemoryType::write_combining : MemoryType::write_back,
          .home = home};
}

template <class Port> void flush_hdp(Port& port, Address flush_register) {
  port.store(flush_register, std::uint32_t{1});
  port.template load<std::uint32_t>(flush_register);
}

/// `settle(port, kernargs)` is all that comes between the kernargs and a plain packet in host memory.
template <class Settle> Scenario settling_kernargs(Settle settle, std::optional<GpuId> home = only_gpu) {
  Scenario scenario;
  const QueueId queue_id = scenario.add_queue();
  const BufferId pool = scenario.add_buffer(kernargs_on(home));
  scenario.add_thread("producer", [=](auto& port) {
    write_kernargs(port, port[pool], probe_kernargs({}));
    settle(port, port[pool]);
    submit(port, port[queue_id], in_order, port.probe({}, port[pool]));
  });
  return scenario;
}

Scenario kernargs_with_mfence(HostLink link) {
  Scenario scenario = settling_kernargs([](auto& port, Address) { port.mfence(); });
  scenario.layout.gpus.front().link = link;
  return scenario;
}

Scenario kernargs_with_hdp_flush() {
  return settling_kernargs([](auto& port, Address) { flush_hdp(port, port.hdp_flush_register(only_gpu)); });
}

Scenario kernargs_with_unread_hdp_flush() {
  return settling_kernargs(
      [](auto& port, Address) { port.store(port.hdp_flush_register(only_gpu), std::uint32_t{1}); });
}

Scenario kernargs_with_read_back() {
  return settling_kernargs([](auto& port, Address kernargs) {
    port.mfence();
    port.template load<std::uint8_t>(kernargs + last_kernarg_byte);
  });
}

Scenario kernargs_with_early_read_back() {
  return settling_kernargs([](auto& port, Address kernargs) {
    port.sfence();
    port.template load<std::uint8_t>(kernargs + last_kernarg_byte);
  });
}

/// `settle(port, slot)` comes between the header and the write index, which is in host memory.
template <class Settle> Scenario settling_ring(Settle settle) {
  Scenario scenario;
  const QueueId queue_id = scenario.add_queue({.ring = MemoryType::write_combining, .ring_in_device_memory = true});
  const BufferId pool = scenario.add_buffer(kernargs_on(only_gpu));
  scenario.add_thread("producer", [=](auto& port) {
    const Queue& queue = port[queue_id];
    const PacketId id = reserve(port, queue, in_order, lone_packet);
    const Packet packet = port.probe(id, port[pool]);
    write_kernargs(port, port[pool], probe_kernargs(id));
    publish(port, queue, in_order, id, {&packet, 1}, Kernargs::written);
    settle(port, queue.slot(id));
    commit(port, queue, in_order, id, lone_packet);
  });
  return scenario;
}

Scenario ring_with_sfence() {
  return settling_ring([](auto&, Address) {});
}

Scenario ring_with_hdp_flush() {
  return settling_ring([](auto& port, Address) { flush_hdp(port, port.hdp_flush_register(only_gpu)); });
}

Scenario ring_with_read_back() {
  return settling_ring([](auto& port, Address slot) {
    port.mfence();
    port.template load<std::uint32_t>(slot); // the body is no longer the producer's to read
  });
}

/// On a system that reports no flush register.
Scenario null_flush_register(Code code) {
  if (code == Code::before) {
    return settling_kernargs([](auto& port, Address) { flush_hdp(port, Address{}); });
  }
  return settling_kernargs([](auto&, Address) {}, std::nullopt);
}

Scenario elided_read_back(Code code) {
  return settling_kernargs([code](auto& port, Address kernargs) {
    port.sfence();
    port.store(kernargs + last_kernarg_byte, static_cast<std::uint8_t>(probe_kernargs({}).back() >> 56U));
    port.mfence();
    if (code == Code::after) {
      port.template load<std::uint8_t>(kernargs + last_kernarg_byte);
    }
  });
}

Scenario kernel_after_copy(Code code) {
  Scenario scenario;
  const QueueId queue_id = scenario.add_queue();
  const BufferId data = scenario.add_buffer({.name = "data", .coherence = Coherence::coarse_grained, .home = only_gpu});
  const SignalId first_done = scenario.add_signal({.name = "first kernel done"});
  const SignalId copied = scenario.add_signal({.name = "copy done"});
  const KernelId warm = scenario.add_kernel("first kernel", [=](WavePort& wave) { wave.load(wave[data]); });
  const KernelId consume = scenario.add_kernel("second kernel", [=](WavePort& wave) {
    wave.require(wave.load(wave[data]) == 1, "the kernel reads what was copied");
  });
  scenario.add_thread("copy engine", [=](EventPort& port) {
    port.wait(port[first_done].value(), equal_to(0));
    port.store(port[data], std::uint64_t{1});
    port.mfence(); // with the load: a copy engine signals only once its writes are in memory
    port.load(port[data]);
    port.store(port[copied].value(), std::uint64_t{0});
  });
  scenario.add_thread("host", [=](EventPort& port) {
    KernelDispatch first = kernel_dispatch(port[warm]);
    first.completion_signal = port[first_done];
    submit(port, port[queue_id], in_order, first);
    port.wait(port[copied].value(), equal_to(0));
    KernelDispatch second = kernel_dispatch(port[consume]);
    second.header = make_header(PacketType::kernel_dispatch,
                                {.acquire = code == Code::before ? FenceScope::agent : FenceScope::system});
    submit(port, port[queue_id], in_order, second);
  });
  return scenario;
}

/// The bug was in an emulator, so here the packet processor is a thread and its ring a buffer.
Scenario ignored_barrier_value(Code code) {
  Scenario scenario;
  const BufferId slot = scenario.add_buffer({.name = "emulated slot", .initial = {reset_dword}});
  const BufferId data = scenario.add_buffer({.name = "copied data"});
  const SignalId copied = scenario.add_signal({.name = "copy done"});
  const SignalId event = scenario.add_signal({.name = "event"});
  scenario.add_thread("copy engine", [=](auto& port) {
    port.store(port[data], std::uint64_t{1});
    port.store_release(port[copied].value(), std::uint64_t{0});
  });
  scenario.add_thread("host", [=](auto& port) {
    const Packet barrier = BarrierValue{.signal = port[copied], .completion_signal = port[event]};
    write_body_plain(port, port[slot], barrier);
    port.store_release(port[slot], barrier.first_dword());
    port.wait(port[event].value(), equal_to(0));
    port.require(port.load(port[data]) == 1, "the copy is finished when its event is");
  });
  scenario.add_thread("emulator", [=](auto& port) {
    port.template wait<std::uint32_t>(port[slot], not_equal_to(reset_dword));
    Packet packet;
    for (std::size_t word = 0; word < packet.words.size(); ++word) {
      packet.words[word] = port.load(port[slot] + Bytes{8 * word});
    }
    const bool skipped = code == Code::before && packet.header().type() == PacketType::vendor;
    const Dependencies dependencies = skipped ? Dependencies{} : dependencies_of(packet);
    for (const Dependency& dependency : dependencies.list()) {
      port.wait(dependency.signal.value(), dependency.condition);
    }
    port.fetch_add(packet.completion_signal().value(), completion_step);
  });
  return scenario;
}

} // namespace

std::vector<CatalogueEntry> visibility_bugs() {
  using enum FindingKind;
  return pairs_of({
      {"bug-15-null-hdp-register", "https://github.com/ROCm/clr/commit/96f5c4485", null_flush_register,
       "Device kernargs are flushed through a null register pointer", everywhere(bad_address),
       "Without a flush register, kernargs go to host memory"},
      {"bug-16-elided-read-back", "https://github.com/ROCm/clr/commit/91b67e9cd", elided_read_back,
       "The compiler removes the read-back of device kernargs", everywhere(stale_kernarg), "The read-back is volatile"},
      {"bug-17-copy-then-kernel", "https://github.com/ROCm/clr/commit/6a5af4056", kernel_after_copy,
       "A kernel that follows a DMA copy acquires at agent scope", everywhere(stale_read),
       "The kernel acquires at system scope"},
      {"bug-18-barrier-value", "https://github.com/ROCm/rocm-systems/pull/8691", ignored_barrier_value,
       "An emulator completes a barrier-value packet at once", everywhere(assertion_failed),
       "The emulator waits for the packet's condition"},
  });
}

std::vector<CatalogueEntry> device_memory_scenarios() {
  const Expectations stale = everywhere(FindingKind::stale_kernarg);
  return {
      {"device-kernargs-mfence", "Kernargs in device memory over PCIe, mfence, a packet in host memory",
       [] { return kernargs_with_mfence(HostLink::pcie); }, stale},
      {"device-kernargs-xgmi", "Kernargs in device memory over xGMI, mfence, a packet in host memory",
       [] { return kernargs_with_mfence(HostLink::xgmi); }, clean_everywhere()},
      {"device-kernargs-hdp-unread", "Device kernargs and a write to the HDP flush register, which is not read back",
       kernargs_with_unread_hdp_flush, stale},
      {"device-kernargs-hdp-flush", "Device kernargs and a write to the HDP flush register, which is read back",
       kernargs_with_hdp_flush, clean_everywhere()},
      {"device-kernargs-sfence-read", "Device kernargs, sfence, and a read-back that may pass them",
       kernargs_with_early_read_back, stale},
      {"device-kernargs-read-back", "Device kernargs, mfence and a read-back", kernargs_with_read_back,
       clean_everywhere()},
      {"device-ring-sfence", "Ring and kernargs in device memory; the write index may pass the packet",
       ring_with_sfence, torn_when_split(), Processor::amd_split},
      {"device-ring-hdp-flush", "Ring and kernargs in device memory, and an HDP flush before the write index",
       ring_with_hdp_flush, clean_everywhere(), Processor::amd_split},
      {"device-ring-read-back", "Ring and kernargs in device memory, and a read-back before the write index",
       ring_with_read_back, clean_everywhere(), Processor::amd_split},
  };
}

} // namespace aqlsim

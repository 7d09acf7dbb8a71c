#include "random_programs.hpp"

namespace aqlsim::test {
namespace {

/// An event on one of the scenario's buffers.
struct Instruction {
  enum class Form : std::uint8_t { plain, only_after_nonzero, stores_last_load, unused_load, spin, wide };

  BufferId buffer;
  Bytes offset;
  Event event;
  Form form = Form::plain;
};

void interpret(EventSource& port, const std::vector<Instruction>& program) {
  using enum Instruction::Form;
  std::uint64_t last = 0;
  for (std::uint32_t line = 0; const Instruction& instruction : program) {
    Event event = instruction.event;
    event.site.line = ++line;
    event.address = is_access(event.kind) ? port[instruction.buffer] + instruction.offset : Address{};
    event.value = instruction.form == stores_last_load ? (last + 1) % 4 : event.value;
    if (instruction.form == only_after_nonzero && last == 0) {
      continue;
    }
    std::uint64_t value = port.perform(event);
    while (instruction.form == spin && value == 0) {
      value = port.perform(event);
    }
    if (instruction.form == wide) {
      event.same_instruction = true;
      event.address = event.address + Bytes{8};
      port.perform(event);
    }
    if (yields_value(event.kind) && instruction.form != unused_load) {
      port.observe(last = value);
    }
  }
}

Instruction random_instruction(Dice& dice, EventKind kind, std::size_t buffers) {
  using enum Instruction::Form;
  Instruction made{.buffer = BufferId{dice.below(buffers)}, .event = {.kind = kind}};
  if (is_access(kind)) {
    made.event.width = dice.one_in(5) ? 4 : 8;
    made.offset.value = dice.one_in(5) ? 16U - made.event.width * (1 + dice.below(2)) : 0;
    made.event.value = is_store(kind) || is_locked(kind) ? 1 + dice.below(3) : 0;
    made.event.condition = kind == EventKind::wait ? not_equal_to(dice.below(3)) : equal_to(dice.below(2));
  }
  if (kind == EventKind::load) {
    made.form =
        dice.pick({plain, plain, plain, plain, plain, plain, unused_load, unused_load, only_after_nonzero, spin});
  } else if (is_store(kind)) {
    made.form = dice.pick({plain, plain, plain, stores_last_load, only_after_nonzero});
  }
  return made;
}

std::vector<Instruction> random_host_thread(Dice& dice, std::size_t buffers, std::size_t length) {
  using enum EventKind;
  std::vector<Instruction> program;
  while (program.size() < length) {
    const EventKind rare = dice.pick({fetch_add, exchange, compare_exchange, mfence, lfence, wait, store_direct});
    Instruction& added = program.emplace_back(
        random_instruction(dice, dice.pick({load, load, load, store, store, store_nt, sfence, rare, rare}), buffers));
    if (is_store(added.event.kind) && added.event.width == 8 && added.offset.value == 0 && dice.one_in(4)) {
      added.form = Instruction::Form::wide;
    }
  }
  return program;
}

std::vector<Instruction> random_wave(Dice& dice, std::size_t buffers, std::size_t length) {
  using enum EventKind;
  std::vector<Instruction> program;
  while (program.size() < length) {
    const EventKind atomic = dice.pick({fetch_add, fetch_add, exchange, compare_exchange});
    const EventKind other = dice.pick({acquire, release, release, wait_for_memory, workgroup_barrier, workgroup_barrier,
                                       dice.one_in(2) ? wait : load});
    Instruction& added =
        program.emplace_back(random_instruction(dice, dice.pick({load, load, store, store, atomic, other}), buffers));
    if (is_locked(added.event.kind) && dice.one_in(2)) {
      added.form = Instruction::Form::unused_load;
    }
    added.event.scope = dice.pick({Scope::single_thread, Scope::workgroup, Scope::agent, Scope::system});
  }
  return program;
}

// A wavefront's `observe` is not part of an outcome, so it stores the sum of its loads instead. Until then they can
// stay in flight.
KernelBody kernel_of(const std::vector<std::vector<Instruction>>& programs, BufferId results) {
  return [=](WavePort& port) {
    struct Summing final : EventSink {
      explicit Summing(WavePort& inner) : port(&inner) {}
      std::uint64_t perform(const Event& event) override {
        if (event.kind != EventKind::observe) {
          return port->perform(event);
        }
        sum = sum * 7 + event.value % 7 + (event.value >> 32U);
        return 0;
      }
      WavePort* port;
      std::uint64_t sum = 0;
    } sink{port};
    EventSource source{port.bindings(), sink};
    const std::size_t index = port.workgroup() + port.wavefront();
    interpret(source, programs[index]);
    port.store(port[results] + Bytes{8 * index}, sink.sum);
  };
}

} // namespace

Scenario random_memory_program(Seed seed) {
  using enum MemoryType;
  Dice dice{seed};
  Scenario scenario;
  const std::size_t buffers = 2 + dice.below(2);
  for (std::size_t index = 0; index < buffers; ++index) {
    scenario.add_buffer({.size = Bytes{16},
                         .type = dice.pick({write_back, write_back, write_back, write_combining, uncached}),
                         .home = dice.one_in(5) ? std::optional{GpuId{}} : std::nullopt});
  }
  const std::size_t groups = 2 + dice.below(2);
  for (std::size_t group = 0; group < groups; ++group) {
    const ThreadCount count{group == 0 && groups == 2 && dice.one_in(2) ? 2U : 1U};
    const std::vector<Instruction> program = random_host_thread(dice, buffers, 2 + dice.below(groups == 2 ? 4 : 2));
    scenario.add_threads("thread", count, [program](EventPort& port) { interpret(port, program); });
  }
  return scenario;
}

Scenario random_device_program(Seed seed) {
  using enum Coherence;
  Dice dice{seed};
  Scenario scenario;
  scenario.layout.gpus.assign(2, {dice.pick({Architecture::gfx90a, Architecture::gfx942, Architecture::gfx950})});
  constexpr std::size_t buffers = 2;
  for (std::size_t index = 0; index < buffers; ++index) {
    scenario.add_buffer({.size = Bytes{16},
                         .coherence = dice.pick({fine_grained, coarse_grained, coarse_grained, uncached}),
                         .home = dice.one_in(2) ? std::optional{GpuId{}} : std::nullopt});
  }
  const std::uint32_t kernels = 1 + dice.below(2);
  std::vector<std::pair<QueueId, KernelDispatch>> dispatches;
  for (std::uint32_t index = 0; index < kernels; ++index) {
    const BufferId results = scenario.add_buffer({.size = Bytes{16}, .coherence = uncached});
    const std::vector programs{random_wave(dice, buffers, 2 + dice.below(2)),
                               random_wave(dice, buffers, dice.one_in(4) ? 3 : 2)};
    const KernelId kernel = scenario.add_kernel("kernel", kernel_of(programs, results));
    const bool own_queue = index == 0 || !dice.one_in(3);
    const QueueId queue = own_queue ? scenario.add_queue({.gpu = GpuId{dice.below(2)}}) : QueueId{};
    const bool split = kernels == 1 && dice.one_in(2);
    KernelDispatch dispatch = kernel_dispatch(model_bindings(scenario.layout).kernels[kernel.value], split ? 2 : 1,
                                              kernels == 1 && !split ? 2 : 1);
    const auto scope = [&dice] { return dice.pick({FenceScope::none, FenceScope::agent, FenceScope::system}); };
    dispatch.header = make_header(PacketType::kernel_dispatch, {dice.one_in(2), scope(), scope()});
    dispatches.emplace_back(queue, dispatch);
  }
  const std::vector<Instruction> before = random_host_thread(dice, buffers, dice.one_in(4) ? 1 : 0);
  const std::vector<Instruction> after = random_host_thread(dice, buffers, dice.one_in(3) ? 1 : 0);
  scenario.add_thread("host", [=](EventPort& port) {
    interpret(port, before);
    // In few steps, since the launches are not what is compared.
    for (std::uint64_t sent = 0; const auto& [queue, dispatch] : dispatches) {
      const PacketId id{queue == QueueId{} ? sent++ : 0};
      port.store_direct(port[queue].slot(id), dispatch);
      port.exchange(port[queue].write_index, id.value + 1);
      port.store(port[queue].doorbell, id.value);
    }
    interpret(port, after);
  });
  return scenario;
}

} // namespace aqlsim::test

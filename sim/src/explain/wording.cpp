#include "explain/wording.hpp"

#include <fmt/core.h>

namespace aqlsim::sim {
namespace {

std::string number(std::uint64_t value) {
  const auto signed_value = static_cast<std::int64_t>(value);
  return signed_value > -1024 && signed_value < 1024 ? fmt::format("{}", signed_value) : fmt::format("{:#x}", value);
}

std::string describe_store(const RegionMap& regions, std::span<const Op* const> ops) {
  const Op& op = *ops.front();
  unsigned bytes = 0;
  for (const Op* piece : ops) {
    bytes += piece->event.width;
  }
  const char* how = op.kind == EventKind::store_direct       ? " (direct)"
                    : op.kind == EventKind::store_nt         ? " (non-temporal)"
                    : op.type == MemoryType::write_combining ? " (write-combining)"
                                                             : "";
  const std::string where = regions.describe(op.event.address);
  if (op.in(RegionKind::doorbell)) {
    return fmt::format("rings the {} with {}{}", where, number(op.event.value), how);
  }
  if (op.sets_type() && bytes <= 4) {
    return fmt::format("stores header {:#x} to {}{}", op.event.value, where, how);
  }
  return fmt::format("stores {} to {}{}", bytes > 8 ? fmt::format("{} bytes", bytes) : number(op.event.value), where,
                     how);
}

std::string describe_queue_step(const RegionMap& regions, const Entry& entry) {
  const std::uint64_t id = entry.id.value;
  switch (entry.step.action) {
  case Action::fetch_tail: return fmt::format("reads bytes 32-63 of packet {}", id);
  case Action::fetch: return fmt::format("reads packet {} and accepts its header", id);
  case Action::sleep: return fmt::format("finds no packet {} and sleeps", id);
  case Action::launch: return fmt::format("launches packet {}", id);
  case Action::reset_header: return fmt::format("resets the header of packet {}", id);
  case Action::advance_read_index: return fmt::format("moves the read index to {}", id + 1);
  case Action::satisfy: return fmt::format("sees {} ready for packet {}", regions.describe(Address{entry.value}), id);
  default: return fmt::format("completes packet {}", id);
  }
}

} // namespace

std::string thread_name(const Machine& machine, ThreadId thread) {
  std::uint32_t index = thread.value;
  for (const ThreadBodies::Group& group : machine.bodies.groups) {
    if (index < group.count.value) {
      return group.count.value == 1 ? group.name : fmt::format("{} {}", group.name, index);
    }
    index -= group.count.value;
  }
  const std::vector<WaveCaches>& waves = machine.caches.state().waves;
  const WaveCaches& wave = waves[index];
  const LaunchId launch = machine.waves.table.launch(WaveId{index});
  std::uint32_t workgroup = 0;
  for (WaveId earlier; earlier < wave.leader; ++earlier.value) {
    workgroup += machine.waves.table.launch(earlier) == launch && waves[earlier.value].leader == earlier ? 1U : 0U;
  }
  const Address kernel = machine.launches[launch].packet.as<KernelDispatch>().kernel_object;
  return fmt::format("{} wave {}.{}{}", machine.memory.regions.describe(kernel), workgroup, index - wave.leader.value,
                     machine.memory.layout.gpus.size() > 1 ? fmt::format(" on GPU {}", wave.gpu.value) : "");
}

std::string queue_name(const Machine& machine, QueueId queue) {
  return machine.processors.size() > 1 ? fmt::format("processor {}", queue.value) : "processor";
}

std::string packet_name(const Machine& machine, QueueId queue, PacketId id) {
  return fmt::format("packet {}{}", id.value,
                     machine.processors.size() > 1 ? fmt::format(" of queue {}", queue.value) : "");
}

std::string describe_condition(const Condition& condition) {
  constexpr std::array words{"", "other than ", "less than ", "at least "};
  const std::string text =
      words.at(static_cast<std::size_t>(condition.comparison)) + number(static_cast<std::uint64_t>(condition.operand));
  return condition.mask == ~std::uint64_t{0} ? text : fmt::format("{} under mask {:#x}", text, condition.mask);
}

std::string describe_instruction(const RegionMap& regions, std::span<const Op* const> ops) {
  const Event& event = ops.front()->event;
  const std::string where = regions.describe(event.address);
  switch (event.kind) {
  case EventKind::load: return "loads " + where;
  case EventKind::wait: return fmt::format("waits for {} to be {}", where, describe_condition(event.condition));
  case EventKind::store:
  case EventKind::store_nt:
  case EventKind::store_direct: return describe_store(regions, ops);
  case EventKind::fetch_add: return fmt::format("adds {} to {}", number(event.value), where);
  case EventKind::exchange:
  case EventKind::compare_exchange: return fmt::format("{}s {} with {}", name(event.kind), where, number(event.value));
  case EventKind::clock: return "reads a clock";
  case EventKind::observe: return "observes " + number(event.value);
  case EventKind::size_kernargs: return fmt::format("gives the kernel arguments at {} {} bytes", where, event.value);
  case EventKind::fail: return fmt::format("finds it false that {}", event.text);
  case EventKind::acquire:
  case EventKind::release: return fmt::format("{}s at {} scope", name(event.kind), name(event.scope));
  default: return std::string{name(event.kind)};
  }
}

Moment moment_of(const Machine& machine, const Entry& entry) {
  const RegionMap& regions = machine.memory.regions;
  Moment moment;
  for (const std::optional<EntryIndex> cause : {entry.issue, entry.source}) {
    if (cause) {
      moment.causes.push_back(*cause);
    }
  }
  if (entry.ops.empty()) {
    moment.lane = Moment::Lane::queue;
    moment.actor = queue_name(machine, QueueId{entry.step.agent});
    moment.action = describe_queue_step(regions, entry);
    return moment;
  }
  const Op& op = *entry.ops.front();
  const std::string where = regions.describe(op.event.address);
  const std::string reading = op.reads() && op.trouble == Trouble::none ? ", reading " + number(entry.value)
                              : op.reads_clock() && entry.value != 0    ? ", which has jumped past every timeout"
                                                                        : "";
  moment.actor = thread_name(machine, entry.thread);
  if (entry.is_instruction()) {
    const bool in_flight = entry.step.action == Action::issue || entry.superseded;
    moment.action = describe_instruction(regions, entry.ops) + (in_flight ? " without waiting" : reading);
    moment.where = to_string(op.event.site);
  } else if (entry.step.action == Action::drain) {
    moment.lane = Moment::Lane::buffer;
    moment.action =
        fmt::format("its {} {} lands", op.sets_type() && entry.ops.size() == 1 ? "header in" : "store to", where);
  } else if (entry.step.action == Action::serve) {
    moment.lane = Moment::Lane::cache;
    const char* access = op.kind == EventKind::load ? "load of" : is_store(op.kind) ? "store to" : "atomic on";
    moment.action = fmt::format("its {} {} is served{}", access, where, reading);
  } else {
    constexpr std::array left{"the wavefront", "the workgroup", "the L2 cache"};
    moment.lane = Moment::Lane::cache;
    moment.action = fmt::format("its store to {} leaves {}", where, left.at(entry.value));
  }
  return moment;
}

} // namespace aqlsim::sim

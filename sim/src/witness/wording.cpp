// A journal's entries in words.
#include "witness/run.hpp"

#include <fmt/core.h>

namespace aqlsim::sim {
namespace {

std::string number(std::uint64_t value) {
  const auto signed_value = static_cast<std::int64_t>(value);
  return signed_value > -1024 && signed_value < 1024 ? fmt::format("{}", signed_value) : fmt::format("{:#x}", value);
}

std::string describe_store(const Layout& layout, std::span<const Op* const> ops) {
  const Op& op = *ops.front();
  unsigned bytes = 0;
  for (const Op* piece : ops) {
    bytes += piece->event.width;
  }
  const char* how = op.kind == EventKind::store_direct       ? " (direct)"
                    : op.kind == EventKind::store_nt         ? " (non-temporal)"
                    : op.type == MemoryType::write_combining ? " (write-combining)"
                                                             : "";
  const std::string where = describe(layout, op.event.address);
  if (op.space == Space::doorbell) {
    return fmt::format("rings the {} with {}{}", where, number(op.event.value), how);
  }
  if (op.sets_type() && bytes <= 4) {
    return fmt::format("stores header {:#x} to {}{}", op.event.value, where, how);
  }
  return fmt::format("stores {} to {}{}", bytes > 8 ? fmt::format("{} bytes", bytes) : number(op.event.value), where,
                     how);
}

std::string describe_queue_step(const Layout& layout, const Entry& entry) {
  const std::uint64_t id = entry.id.value;
  switch (entry.step.action) {
  case Action::fetch_tail: return fmt::format("reads bytes 32-63 of packet {}", id);
  case Action::fetch: return fmt::format("reads packet {} and accepts its header", id);
  case Action::sleep: return fmt::format("finds no packet {} and sleeps", id);
  case Action::launch: return fmt::format("launches packet {}", id);
  case Action::reset_header: return fmt::format("resets the header of packet {}", id);
  case Action::advance_read_index: return fmt::format("moves the read index to {}", id + 1);
  case Action::satisfy: return fmt::format("sees {} ready for packet {}", describe(layout, Address{entry.value}), id);
  default: return fmt::format("completes packet {}", id);
  }
}

} // namespace

std::string thread_name(Machine& machine, ThreadId thread) {
  std::uint32_t index = thread.value;
  for (const Cast::Group& group : machine.cast().groups) {
    if (index < group.count.value) {
      return group.count.value == 1 ? group.name : fmt::format("{} {}", group.name, index);
    }
    index -= group.count.value;
  }
  const std::vector<Wave>& waves = machine.device().waves;
  const Wave& wave = waves[index];
  std::uint32_t workgroup = 0;
  for (std::uint32_t earlier = 0; earlier < wave.leader.value; ++earlier) {
    workgroup += waves[earlier].launch == wave.launch && waves[earlier].leader.value == earlier ? 1U : 0U;
  }
  const Layout& layout = machine.model().layout;
  const Address kernel = machine.launch(wave.launch).packet.as<KernelDispatch>().kernel_object;
  return fmt::format("{} wave {}.{}{}", describe(layout, kernel), workgroup, index - wave.leader.value,
                     layout.gpus.size() > 1 ? fmt::format(" on GPU {}", wave.gpu.value) : "");
}

std::string queue_name(Machine& machine, QueueId queue) {
  return machine.model().layout.queues.size() > 1 ? fmt::format("processor {}", queue.value) : "processor";
}

std::string describe_condition(const Condition& condition) {
  constexpr std::array words{"", "other than ", "less than ", "at least "};
  const std::string text =
      words.at(static_cast<std::size_t>(condition.comparison)) + number(static_cast<std::uint64_t>(condition.operand));
  return condition.mask == ~std::uint64_t{0} ? text : fmt::format("{} under mask {:#x}", text, condition.mask);
}

std::string describe_instruction(const Layout& layout, std::span<const Op* const> ops) {
  const Event& event = ops.front()->event;
  const std::string where = describe(layout, event.address);
  switch (event.kind) {
  case EventKind::load: return "loads " + where;
  case EventKind::wait: return fmt::format("waits for {} to be {}", where, describe_condition(event.condition));
  case EventKind::store:
  case EventKind::store_nt:
  case EventKind::store_direct: return describe_store(layout, ops);
  case EventKind::fetch_add: return fmt::format("adds {} to {}", number(event.value), where);
  case EventKind::exchange:
  case EventKind::compare_exchange: return fmt::format("{}s {} with {}", name(event.kind), where, number(event.value));
  case EventKind::observe: return "observes " + number(event.value);
  case EventKind::fail: return fmt::format("finds it false that {}", event.text);
  case EventKind::acquire:
  case EventKind::release: return fmt::format("{}s at {} scope", name(event.kind), name(event.scope));
  default: return std::string{name(event.kind)};
  }
}

Moment moment_of(Run& run, const Entry& entry) {
  const Layout& layout = run.machine.model().layout;
  Moment moment;
  if (entry.source) {
    moment.causes.push_back(*entry.source);
  }
  if (entry.ops.empty()) {
    moment.lane = Moment::Lane::queue;
    moment.actor = queue_name(run.machine, QueueId{entry.step.agent});
    moment.action = describe_queue_step(layout, entry);
    return moment;
  }
  const Op& op = *entry.ops.front();
  moment.actor = thread_name(run.machine, entry.thread);
  if (entry.step.action == Action::execute) {
    moment.action = describe_instruction(layout, entry.ops);
    moment.action += op.reads() && op.trouble == Trouble::none ? ", reading " + number(entry.value) : "";
    moment.where = to_string(op.event.site);
  } else if (entry.step.action == Action::drain) {
    moment.lane = Moment::Lane::buffer;
    moment.action = fmt::format("its {} {} lands", op.sets_type() && entry.ops.size() == 1 ? "header in" : "store to",
                                describe(layout, op.event.address));
  } else {
    constexpr std::array left{"the wavefront", "the workgroup", "the L2 cache"};
    moment.lane = Moment::Lane::cache;
    moment.action = fmt::format("its store to {} leaves {}", describe(layout, op.event.address), left.at(entry.value));
  }
  return moment;
}

} // namespace aqlsim::sim

#include "refusal.hpp"

#include <aqlsim/sim/advice.hpp>
#include <aqlsim/testing/assertion.hpp>
#include <aqlsim/testing/unit.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim {
namespace unit {
namespace {

template <class T = std::uint64_t> T read_at(Address base, std::uint64_t offset = 0) {
  return NativePort::load<T>(base + Bytes{offset});
}

MemoryType type_of(bool write_combining, MemoryType otherwise) {
  return write_combining ? MemoryType::write_combining : otherwise;
}

CheckOptions check_options(const Options& options) {
  CheckOptions full{.time_budget = options.time_budget, .all_findings = options.all_findings};
  if (!options.processors.empty()) {
    full.processors.clear();
  }
  for (const std::string& wanted : options.processors) {
    const std::optional<Processor> found = from_name<Processor>(wanted);
    if (!found) {
      throw InputError(fmt::format("there is no processor '{}'", printable(wanted)));
    }
    full.processors.push_back(*found);
  }
  return full;
}

} // namespace

QueueMemory rocr_queue(const void* hsa_queue) {
  // The offsets are those of amd_queue_t and amd_signal_t, which the hardware reads too.
  const Address queue = address_of(hsa_queue);
  const Address doorbell_signal{read_at(queue, 16)};
  return {.ring = pointer_to<void>(Address{read_at(queue, 8)}),
          .slots = read_at<std::uint32_t>(queue, 24),
          .write_index = pointer_to<void>(queue + Bytes{56}),
          .read_index = pointer_to<void>(queue + Bytes{128}),
          .doorbell = pointer_to<void>(Address{read_at(doorbell_signal, 8)})};
}

Scenario Program::scenario() const {
  Scenario made{name_};
  for (const QueueMemory& queue : queues_) {
    if (queue.write_index == nullptr || queue.read_index == nullptr) {
      throw InputError("a queue needs the addresses of both its indices");
    }
    const PacketId next{read_at(address_of(queue.write_index))};
    if (const std::uint64_t read = read_at(address_of(queue.read_index)); read != next.value) {
      throw InputError(
          fmt::format("a queue must be idle, but its write index is {} and its read index {}", next.value, read));
    }
    made.add_queue({.slots = SlotCount{queue.slots},
                    .ring = type_of(queue.ring_is_write_combining, MemoryType::write_back),
                    .doorbell = type_of(queue.doorbell_is_write_combining, MemoryType::uncached),
                    .first_id = next});
  }
  for (const Kernargs& pool : kernargs_) {
    made.add_buffer({.name = "kernargs", .size = Bytes{pool.size}, .kernarg_block = Bytes{pool.block}});
  }
  for (const std::uint64_t handle : signals_) {
    made.add_signal({.initial = read_at<std::int64_t>(Signal{Address{handle}}.value())});
  }
  for (const Threads& group : threads_) {
    made.add_threads(group.name, ThreadCount{group.count}, [body = group.body](EventPort&) { body(); });
  }
  Bindings& at = made.bindings.emplace(model_bindings(made.layout));
  for (std::size_t index = 0; const QueueMemory& queue : queues_) {
    Queue& bound = at.queues[index++];
    bound.ring = address_of(queue.ring);
    bound.write_index = address_of(queue.write_index);
    bound.read_index = address_of(queue.read_index);
    bound.doorbell = address_of(queue.doorbell);
  }
  std::ranges::transform(kernargs_, at.buffers.begin(), [](const Kernargs& pool) { return address_of(pool.start); });
  std::ranges::transform(signals_, at.signals.begin(), [](std::uint64_t handle) { return Signal{Address{handle}}; });
  return made;
}

Result check(const Program& program, const Options& options) {
  const CheckResult result = aqlsim::check(program.scenario(), check_options(options));
  const ProcessorResult* violation = result.first_violation();
  return {std::string{name(result.verdict())}, violation != nullptr ? std::string{name(violation->finding->kind)} : "",
          result.report()};
}

std::string advise(const Program& program, const Options& options) {
  return aqlsim::advise(program.scenario(), check_options(options)).report();
}

} // namespace unit

std::optional<std::string> why_not_clean(const unit::Program& program, const unit::Options& options) {
  try {
    return why_not_clean(program.scenario(), unit::check_options(options));
  } catch (const InputError& error) {
    return cannot_be_checked(program.name(), error);
  }
}

} // namespace aqlsim

#include <aqlsim/core/error.hpp>
#include <aqlsim/core/scenario.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim {
namespace {

void require_range(std::string_view what, std::uint64_t value, std::uint64_t most) {
  if (value < 1 || value > most) {
    throw InputError(fmt::format("{} must be from 1 to {}, not {}", what, most, value));
  }
}

struct Producer {
  Workload workload;
  QueueId queue_id;
  BufferId kernarg_pool;

  template <class Port> void operator()(Port& port) const {
    if (workload.batch.value == 1) {
      produce<1>(port);
    } else {
      produce<limits::batch.value>(port);
    }
  }

  template <std::size_t Capacity, class Port> void produce(Port& port) const {
    const Queue& queue = port[queue_id];
    std::array<Packet, Capacity> packets;
    for (std::uint64_t left = workload.packets.value; left > 0;) {
      const PacketCount count{std::min(left, workload.batch.value)};
      const PacketId first = reserve(port, queue, workload.writer, count);
      for (std::uint64_t index = 0; index < count.value; ++index) {
        packets[index] = prepare(port, first + PacketCount{index});
      }
      publish(port, queue, workload.writer, first, {packets.data(), count.value},
              workload.kernargs ? Kernargs::written : Kernargs::none);
      commit(port, queue, workload.writer, first, count);
      left -= count.value;
    }
  }

  template <class Port> KernelDispatch prepare(Port& port, PacketId id) const {
    if (!workload.kernargs) {
      return port.probe(id);
    }
    // A block for each packet of a run: a free slot does not prove that its kernel has finished.
    const std::uint64_t block = id.value % (workload.producers.value * workload.packets.value);
    const Address kernargs = port[kernarg_pool] + Bytes{block * probe_kernarg_size.value};
    write_kernargs(port, kernargs, probe_kernargs(id));
    return port.probe(id, kernargs);
  }
};

} // namespace

Scenario make_scenario(const Workload& workload) {
  require_range("producers", workload.producers.value, limits::threads.value);
  require_range("packets", workload.packets.value, limits::packets_per_producer.value);
  require_range("slots", workload.slots.value, limits::slots.value);
  require_range("a batch, which must fit the ring,", workload.batch.value,
                std::min<std::uint64_t>(limits::batch.value, workload.slots.value));

  Scenario scenario{fmt::format("{} writer", name(workload.writer.kind))};
  scenario.workload = workload;
  Producer producer{workload, scenario.add_queue({.slots = workload.slots, .ring = workload.ring}), {}};
  if (workload.kernargs) {
    const Bytes size{workload.producers.value * workload.packets.value * probe_kernarg_size.value};
    producer.kernarg_pool =
        scenario.add_buffer({.name = "kernargs", .size = size, .kernarg_block = probe_kernarg_size});
  }
  scenario.add_threads("producer", workload.producers, producer);
  require_valid(scenario);
  return scenario;
}

} // namespace aqlsim

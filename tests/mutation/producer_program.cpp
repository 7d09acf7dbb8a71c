#include "producer_program.hpp"

#include <sstream>

namespace aqlsim::test {

std::string to_string(const ProducerProgram& program) {
  std::ostringstream text;
  text << program.name << " on " << name(program.processor) << ": " << program.producers << " producers, "
       << program.rounds << " rounds, " << program.slots.value << " slots, a pool of " << program.pool << " each\n";
  for (const auto& [operation, packet, off_by] : program.statements) {
    text << "  " << name(operation) << '[' << packet << ']';
    for (const auto& [index, error] :
         {std::pair{"id", off_by.id}, {"block", off_by.block}, {"signal", off_by.signal}}) {
      if (error != 0) {
        text << ' ' << index << std::showpos << error << std::noshowpos;
      }
    }
    text << '\n';
  }
  return text.str();
}

std::uint32_t ProducerRun::launches_before(const Statement& statement) const {
  return static_cast<std::uint32_t>(position_ / program_->statements.size()) * program_->batch + statement.packet;
}

LaunchNumber ProducerRun::launch_of(const Statement& statement) const {
  return LaunchNumber{1 + producer_ * program_->rounds * program_->batch + launches_before(statement)};
}

std::size_t ProducerRun::pool_index(const Statement& statement, int error) const {
  const std::int64_t blocks = program_->blocks();
  const std::int64_t right = producer_ * program_->pool + launches_before(statement) % program_->pool;
  return static_cast<std::size_t>((right + error % blocks + blocks) % blocks);
}

Address ProducerRun::block_of(const Statement& statement) const {
  return addresses_->kernargs + Bytes{kernarg_size.value * pool_index(statement, statement.off_by.block)};
}

Packet ProducerRun::packet_of(const Statement& statement) const {
  return KernelDispatch{.header = make_header(PacketType::kernel_dispatch, {.barrier = program_->barrier_bit}),
                        .grid_size = {launch_of(statement).value, 1, 1},
                        .kernel_object = addresses_->kernel,
                        .kernarg_address = block_of(statement),
                        .completion_signal = addresses_->signals.at(pool_index(statement, statement.off_by.signal))};
}

Scenario scenario_of(const ProducerProgram& program) {
  Scenario scenario{program.name};
  const QueueId queue = scenario.add_queue({.slots = program.slots, .ring = program.ring});
  const BufferId pool = scenario.add_buffer({.name = "kernargs",
                                             .size = Bytes{kernarg_size.value * program.blocks()},
                                             .kernarg_block = program.sizes_kernargs ? Bytes{} : kernarg_size});
  for (std::uint32_t signal = 0; signal < program.blocks(); ++signal) {
    scenario.add_signal({.name = "signal " + std::to_string(signal), .initial = 0});
  }
  for (std::uint32_t producer = 0; producer < program.producers; ++producer) {
    scenario.add_thread("producer " + std::to_string(producer), [=](EventPort& port) {
      ProgramAddresses addresses{port[queue], port.probe({}).kernel_object, port[pool]};
      for (std::uint32_t block = 0; block < program.blocks(); ++block) {
        addresses.signals.at(block) = port[SignalId{block}];
        if (program.sizes_kernargs) {
          port.size_kernargs(port[pool] + Bytes{kernarg_size.value * block}, kernarg_size);
        }
      }
      for (ProducerRun run{program, addresses, producer}; !run.finished(); run.advance()) {
        run.perform(port);
      }
    });
  }
  return scenario;
}

} // namespace aqlsim::test

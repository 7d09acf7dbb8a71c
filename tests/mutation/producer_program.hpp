// A producer's submission loop as a list of statements, so that a test can drop, move and change them.
#pragma once

#include <aqlsim/core/finding.hpp>
#include <aqlsim/core/scenario.hpp>

namespace aqlsim::test {

enum class Operation : std::uint8_t {
  /// Waits for the launch that last used this launch's signal and kernarg block.
  await_signal,
  arm_signal,
  write_kernargs,
  reserve,
  await_room,
  /// Bytes 4 to 31, and 32 to 63.
  write_front,
  write_back,
  write_header,
  /// The whole packet by MOVDIR64B.
  write_packet,
  sfence,
  /// These three belong to ordered reservation.
  await_turn,
  store_write_index,
  pass_turn,
  ring_doorbell,
};
constexpr auto names_of(Operation) {
  return name_list("await-signal", "arm-signal", "write-kernargs", "reserve", "await-room", "write-front", "write-back",
                   "write-header", "write-packet", "sfence", "await-turn", "store-write-index", "pass-turn",
                   "ring-doorbell");
}

/// What is added to the indices that a statement uses. A right program has zeros.
struct IndexErrors {
  /// To a packet id, or to the number of ids that are reserved.
  int id = 0;
  int block = 0;
  int signal = 0;
};

struct Statement {
  Operation operation{};
  /// Which packet of the batch it concerns.
  std::uint32_t packet = 0;
  IndexErrors off_by;
};

/// Each producer runs the statements `rounds` times, and then waits for its signals.
struct ProducerProgram {
  std::string name;
  std::vector<Statement> statements;
  bool ordered_reservation = false;
  bool non_temporal_body = false;
  bool non_temporal_kernargs = false;
  bool barrier_bit = true;
  /// The kernargs' size is given by `size_kernargs`, not by the buffer's `kernarg_block`.
  bool sizes_kernargs = false;
  MemoryType ring = MemoryType::write_back;
  std::uint32_t batch = 1;
  std::uint32_t producers = 1;
  std::uint32_t rounds = 1;
  SlotCount slots{2};
  /// How many kernarg blocks, and as many signals, each producer takes in turn.
  std::uint32_t pool = 1;
  Processor processor = Processor::hsa;

  [[nodiscard]] std::uint32_t launches() const { return producers * rounds * batch; }
  [[nodiscard]] std::uint32_t blocks() const { return producers * pool; }
};

std::string to_string(const ProducerProgram& program);

inline constexpr std::uint32_t kernarg_words = 2;
inline constexpr Bytes kernarg_size{std::uint64_t{8} * kernarg_words};
inline constexpr std::uint32_t most_blocks = 8;

/// Which launch of the whole program a packet stands for, from 1. Its grid has that many items.
using LaunchNumber = Strong<struct LaunchNumberTag, std::uint32_t>;

/// No two launches have a word in common, and none is zero.
constexpr std::uint64_t argument(LaunchNumber launch, std::uint32_t word) { return 100U * launch.value + word; }

struct ProgramAddresses {
  Queue queue;
  Address kernel;
  Address kernargs;
  std::array<Signal, most_blocks> signals;
};

/// One producer on its way through the program. It owns no memory, since the search may cut a body short.
class ProducerRun {
public:
  ProducerRun(const ProducerProgram& program, const ProgramAddresses& addresses, std::uint32_t producer)
      : program_(&program), addresses_(&addresses), producer_(producer) {}

  [[nodiscard]] bool finished() const { return position_ == loop_length() + program_->pool; }
  void advance() { ++position_; }

  /// Performs the current statement. One that can block does nothing else, so a port may refuse it and be asked again.
  template <class Port> void perform(Port& port) {
    if (position_ >= loop_length()) {
      const std::size_t signal = std::size_t{producer_} * program_->pool + position_ - loop_length();
      port.wait(addresses_->signals.at(signal).value(), less_than(1));
      return;
    }
    const Statement& statement = program_->statements[position_ % program_->statements.size()];
    const Queue& queue = addresses_->queue;
    const std::int64_t id = first_id_ + statement.packet + statement.off_by.id;
    const Address slot = queue.slot(PacketId{static_cast<std::uint64_t>(id)});
    const Packet packet = packet_of(statement);
    const auto store = [&port](bool non_temporal, Address to, auto value) {
      non_temporal ? port.store_nt(to, value) : port.store(to, value);
    };
    const auto store_words = [&](std::size_t first, std::size_t end) {
      for (std::size_t word = first; word < end; ++word) {
        store(program_->non_temporal_body, slot + Bytes{8 * word}, packet.words.at(word));
      }
    };
    switch (statement.operation) {
    case Operation::await_signal: port.wait(packet.completion_signal().value(), less_than(1)); break;
    case Operation::arm_signal: port.store(packet.completion_signal().value(), std::uint64_t{1}); break;
    case Operation::write_kernargs:
      for (std::uint32_t word = 0; word < kernarg_words; ++word) {
        store(program_->non_temporal_kernargs, block_of(statement) + Bytes{std::uint64_t{8} * word},
              argument(launch_of(statement), word));
      }
      break;
    case Operation::reserve:
      first_id_ = static_cast<std::int64_t>(
          port.fetch_add(program_->ordered_reservation ? queue.reserved : queue.write_index,
                         static_cast<std::uint64_t>(std::int64_t{program_->batch} + statement.off_by.id)));
      break;
    case Operation::await_room:
      port.wait(queue.read_index, at_least(id + 1 - static_cast<std::int64_t>(queue.slots.value)));
      break;
    case Operation::write_front:
      store(program_->non_temporal_body, slot + Bytes{4}, packet.second_dword());
      store_words(1, 4);
      break;
    case Operation::write_back: store_words(4, 8); break;
    case Operation::write_header: port.store(slot, packet.first_dword()); break;
    case Operation::write_packet: port.store_direct(slot, packet); break;
    case Operation::sfence: port.sfence(); break;
    case Operation::await_turn: port.wait(queue.committed, equal_to(id)); break;
    case Operation::store_write_index: port.store(queue.write_index, static_cast<std::uint64_t>(id + 1)); break;
    case Operation::pass_turn: port.store(queue.committed, static_cast<std::uint64_t>(id + 1)); break;
    case Operation::ring_doorbell: port.store(queue.doorbell, static_cast<std::uint64_t>(id)); break;
    }
  }

private:
  [[nodiscard]] std::size_t loop_length() const { return program_->rounds * program_->statements.size(); }
  /// How many launches this producer makes before the statement's.
  [[nodiscard]] std::uint32_t launches_before(const Statement& statement) const;
  [[nodiscard]] LaunchNumber launch_of(const Statement& statement) const;
  /// An error can reach into another producer's part of the pool.
  [[nodiscard]] std::size_t pool_index(const Statement& statement, int error) const;
  [[nodiscard]] Address block_of(const Statement& statement) const;
  [[nodiscard]] Packet packet_of(const Statement& statement) const;

  const ProducerProgram* program_;
  const ProgramAddresses* addresses_;
  std::uint32_t producer_;
  std::size_t position_ = 0;
  std::int64_t first_id_ = 0;
};

/// The program for the search, which is told nothing about the values that a kernel should get.
Scenario scenario_of(const ProducerProgram& program);

} // namespace aqlsim::test

#include "mutants.hpp"

#include <algorithm>
#include <random>

namespace aqlsim::test {
namespace {

using enum Operation;

struct Load {
  std::uint32_t producers;
  std::uint32_t rounds;
  std::uint32_t pool;
};

void add_forms(std::vector<ProducerProgram>& programs, ProducerProgram program, std::initializer_list<Load> loads) {
  for (const Load& load : loads) {
    program.producers = load.producers;
    program.rounds = load.rounds;
    program.pool = load.pool;
    for (const Processor processor : all_processors) {
      program.processor = processor;
      // A split fetch tears any writer that reserves on the write index.
      if (program.ordered_reservation || processor != Processor::amd_split) {
        programs.push_back(program);
      }
    }
  }
}

/// The indices that can be wrong in a statement of this kind.
std::vector<int IndexErrors::*> indices_of(Operation operation) {
  switch (operation) {
  case sfence: return {};
  case await_signal:
  case arm_signal: return {&IndexErrors::signal};
  case write_kernargs: return {&IndexErrors::block};
  case write_back:
  case write_packet: return {&IndexErrors::id, &IndexErrors::block, &IndexErrors::signal};
  default: return {&IndexErrors::id};
  }
}

auto any_statement(std::vector<Statement>& statements, std::mt19937_64& random) {
  return statements.begin() + static_cast<std::ptrdiff_t>(random() % statements.size());
}

void reorder(std::vector<Statement>& statements, std::mt19937_64& random) {
  const auto first = any_statement(statements, random);
  const auto second = any_statement(statements, random);
  if (random() % 2 == 0) {
    std::iter_swap(first, second);
  } else if (first < second) {
    std::rotate(first, first + 1, second + 1);
  } else {
    std::rotate(second, first, first + 1);
  }
}

} // namespace

std::vector<ProducerProgram> right_programs() {
  // With a pool larger than the ring, neither the wait for a signal nor the wait for room covers for the other.
  const std::initializer_list<Load> single_packets{{.producers = 1, .rounds = 4, .pool = 3},
                                                   {.producers = 2, .rounds = 2, .pool = 1}};
  std::vector<ProducerProgram> programs;
  add_forms(programs,
            {.name = "plain",
             .statements = {{await_signal},
                            {arm_signal},
                            {write_kernargs},
                            {reserve},
                            {await_room},
                            {write_front},
                            {write_back},
                            {write_header},
                            {sfence},
                            {ring_doorbell}}},
            single_packets);
  add_forms(programs,
            {.name = "non-temporal",
             .statements = {{reserve},
                            {await_room},
                            {await_signal},
                            {write_kernargs},
                            {arm_signal},
                            {write_front},
                            {write_back},
                            {sfence},
                            {write_header},
                            {sfence},
                            {ring_doorbell}},
             .non_temporal_body = true,
             .non_temporal_kernargs = true,
             .barrier_bit = false},
            single_packets);
  add_forms(programs,
            {.name = "MOVDIR64B",
             .statements = {{await_signal},
                            {reserve},
                            {await_room},
                            {arm_signal},
                            {write_kernargs},
                            {sfence},
                            {write_packet},
                            {await_turn},
                            {sfence},
                            {store_write_index},
                            {sfence},
                            {ring_doorbell},
                            {pass_turn}},
             .ordered_reservation = true,
             .non_temporal_kernargs = true},
            single_packets);
  add_forms(programs,
            {.name = "batches on a write-combining ring",
             .statements = {{reserve},
                            {await_room, 1},
                            {await_signal, 0},
                            {arm_signal, 0},
                            {write_kernargs, 0},
                            {write_front, 0},
                            {write_back, 0},
                            {await_signal, 1},
                            {arm_signal, 1},
                            {write_kernargs, 1},
                            {write_front, 1},
                            {write_back, 1},
                            {sfence},
                            {write_header, 0},
                            {write_header, 1},
                            {await_turn, 0},
                            {sfence},
                            {store_write_index, 1},
                            {sfence},
                            {ring_doorbell, 1},
                            {pass_turn, 1}},
             .ordered_reservation = true,
             .sizes_kernargs = true,
             .ring = MemoryType::write_combining,
             .batch = 2},
            {{.producers = 1, .rounds = 3, .pool = 3}, {.producers = 2, .rounds = 2, .pool = 2}});
  return programs;
}

std::vector<ProducerProgram> edits_of(const ProducerProgram& program) {
  std::vector<ProducerProgram> edits;
  for (std::size_t position = 0; position < program.statements.size(); ++position) {
    std::vector<Statement>& shorter = edits.emplace_back(program).statements;
    shorter.erase(shorter.begin() + static_cast<std::ptrdiff_t>(position));
    for (const auto index : indices_of(program.statements[position].operation)) {
      for (const int error : {-1, 1}) {
        edits.emplace_back(program).statements[position].off_by.*index = error;
      }
    }
  }
  return edits;
}

ProducerProgram reordering_of(ProducerProgram program, Seed seed) {
  std::mt19937_64 random{seed.value};
  const std::uint64_t other_mistake = random() % 8;
  if (other_mistake == 0) {
    reorder(program.statements, random);
  } else if (other_mistake == 1) {
    const std::vector<ProducerProgram> edits = edits_of(program);
    program = edits[random() % edits.size()];
  }
  reorder(program.statements, random);
  return program;
}

} // namespace aqlsim::test

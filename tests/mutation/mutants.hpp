// Four right writers, and seeded mistakes in them.
#pragma once

#include "producer_program.hpp"

namespace aqlsim::test {

/// Each writer with one producer and with two, on each processor for which it is right. Every ring wraps.
std::vector<ProducerProgram> right_programs();

/// Every way to drop one statement, or to make one index off by one.
std::vector<ProducerProgram> edits_of(const ProducerProgram& program);

/// The program with one statement moved or two swapped, and now and then with a second mistake. It never has two
/// edits, since those can add up to a right program that submits other work.
ProducerProgram reordering_of(ProducerProgram program, Seed seed);

} // namespace aqlsim::test

#pragma once

#include <aqlsim/core/scenario.hpp>
#include <aqlsim/core/writers.hpp>

namespace aqlsim::test {

/// A barrier waits for two signals that are never zero together, so only a processor that latches lets it pass. The
/// first is zero at the start if `first_starts_open`. Then `last(port, queue, first, done)` runs.
template <class Last> Scenario with_signals_zero_in_turn(bool first_starts_open, Last last) {
  Scenario scenario;
  const QueueId queue = scenario.add_queue();
  const QueueId other_queue = scenario.add_queue();
  const SignalId first = scenario.add_signal({.name = "first", .initial = first_starts_open ? 0 : 1});
  const SignalId second = scenario.add_signal({.name = "second"});
  const SignalId done = scenario.add_signal({.name = "done"});
  const SignalId echo = scenario.add_signal({.name = "echo", .initial = 4});
  scenario.add_thread("producer", [=](auto& port) {
    // A round trip on another queue gives the processor a turn at the barrier.
    const auto let_processor_look = [&](std::int64_t echoes_left) {
      submit(port, port[other_queue], Writer{}, BarrierAnd{.completion_signal = port[echo]});
      port.wait(port[echo].value(), equal_to(echoes_left));
    };
    submit(port, port[queue], Writer{},
           BarrierAnd{.dep_signal = {port[first], port[second]}, .completion_signal = port[done]});
    let_processor_look(3);
    let_processor_look(2);
    port.store(port[first].value(), std::int64_t{1});
    let_processor_look(1);
    port.store(port[second].value(), std::int64_t{0});
    let_processor_look(0);
    last(port, port[queue], port[first], port[done]);
  });
  return scenario;
}

} // namespace aqlsim::test

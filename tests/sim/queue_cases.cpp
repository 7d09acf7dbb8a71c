#include "cases.hpp"
#include "support.hpp"

namespace aqlsim::test {
namespace {

constexpr PacketCount single{1};

PacketId reserve_one(EventPort& port, const Queue& queue) { return reserve(port, queue, {}, single); }

/// One packet: `write(port, slot, packet, form)` is all that lies between the reservation and the doorbell.
template <class Write> auto writing(Write write, QueueSpec spec = {}) {
  return [=](Form form) {
    return one_producer(
        [=](EventPort& port, const Queue& queue) {
          const PacketId id = reserve_one(port, queue);
          write(port, queue.slot(id), Packet{port.probe(id)}, form);
          port.ring(queue, id);
        },
        spec);
  };
}

void write_packet(EventPort& port, Address slot, const Packet& packet) {
  write_body_plain(port, slot, packet);
  port.store(slot, packet.first_dword());
}

/// Two packets, published properly: `finish(port, queue, form)` rings.
template <class Finish> auto ringing(Finish finish) {
  return [=](Form form) {
    return one_producer([=](EventPort& port, const Queue& queue) {
      const std::array<Packet, 2> packets{port.probe(PacketId{0}), port.probe(PacketId{1})};
      publish(port, queue, {}, reserve(port, queue, {}, PacketCount{2}), packets);
      finish(port, queue, form);
    });
  };
}

auto omitting(WriterKind kind, OmittedFences omit) {
  return [=](Form form) {
    return make_scenario(
        {.writer = {kind, {}, form == Form::wrong ? omit : OmittedFences{}}, .kernargs = omit.kernarg});
  };
}

Scenario split_fetch(Form form) {
  return make_scenario(
      {.writer = {WriterKind::movdir64b, form == Form::wrong ? Reservation::fetch_add : Reservation::ordered}});
}

/// Whole packets with valid headers, then the write index, as tinygrad does. Only a bounded processor allows it.
Scenario copy_then_write_index(Form form) {
  return one_producer([=](EventPort& port, const Queue& queue) {
    const Packet packet = port.probe({});
    if (form == Form::wrong) {
      port.store(queue.write_index, one);
    }
    port.copy(queue.ring, std::as_bytes(std::span{packet.words}));
    port.store(queue.write_index, one);
    port.ring(queue, {});
  });
}

Scenario first_header_held_back(Form form) {
  return one_producer([=](EventPort& port, const Queue& queue) {
    const PacketId second = reserve(port, queue, {}, PacketCount{2}) + single;
    const Packet packet = port.probe(second);
    if (form == Form::wrong) {
      port.copy(queue.slot(second), std::as_bytes(std::span{packet.words}));
    } else {
      write_packet(port, queue.slot(second), packet);
    }
    write_packet(port, queue.ring, port.probe({}));
    port.ring(queue, second);
  });
}

Scenario no_test_for_room(Form form) {
  return one_producer(
      [=](EventPort& port, const Queue& queue) {
        for (int packet = 0; packet < 2; ++packet) {
          const PacketId id{form == Form::wrong ? port.fetch_add(queue.write_index, one)
                                                : reserve_one(port, queue).value};
          write_packet(port, queue.slot(id), port.probe(id));
          port.ring(queue, id);
        }
      },
      {.slots = SlotCount{1}});
}

Scenario racing_write_index(Form form) {
  Scenario scenario;
  scenario.add_threads("producer", ThreadCount{2}, [form, id = scenario.add_queue()](EventPort& port) {
    const Queue& queue = port[id];
    const PacketId own{port.fetch_add(queue.reserved, one)};
    write_packet(port, queue.slot(own), port.probe(own));
    if (form == Form::wrong) {
      port.store(queue.write_index, own.value + 1);
      port.ring(queue, own);
    } else {
      commit(port, queue, {.reservation = Reservation::ordered}, own, single);
    }
  });
  return scenario;
}

Scenario kernargs_reused(Form form) {
  Scenario scenario;
  const BufferId kernargs = scenario.add_buffer({.name = "kernargs", .initial = {0}});
  const SignalId done = scenario.add_signal();
  const auto body = [=](EventPort& port, const Queue& queue) {
    KernelDispatch dispatch = port.probe({}, port[kernargs]);
    dispatch.completion_signal = port[done];
    submit(port, queue, {}, dispatch);
    port.wait(form == Form::wrong ? queue.read_index : port[done].value(), equal_to(form == Form::wrong ? 1 : 0));
    port.store(port[kernargs], one);
  };
  return one_producer(body, {}, scenario);
}

Scenario kernargs_reused_behind_a_barrier(Form form) {
  Scenario scenario;
  const BufferId kernargs = scenario.add_buffer({.name = "kernargs", .kernarg_block = Bytes{16}, .initial = {0}});
  const SignalId gate = scenario.add_signal();
  const auto body = [=](EventPort& port, const Queue& queue) {
    submit(port, queue, {}, BarrierAnd{.dep_signal = {port[gate]}});
    submit(port, queue, {}, port.probe({}, port[kernargs]));
    port.store(port[kernargs] + Bytes{form == Form::wrong ? 0U : 16U}, one);
    port.store(port[gate].value(), one - 1);
  };
  return one_producer(body, {}, scenario);
}

/// A first packet, then one that must not complete before it. In the wrong form nothing holds the second back.
auto completion_order(bool by_barrier_packet) {
  return [=](Form form) {
    Scenario scenario;
    const SignalId first = scenario.add_signal({.name = "first"});
    const SignalId second = scenario.add_signal({.name = "second"});
    const auto body = [=](EventPort& port, const Queue& queue) {
      KernelDispatch dispatch = port.probe({});
      dispatch.header =
          make_header(PacketType::kernel_dispatch, {.barrier = form == Form::right && !by_barrier_packet});
      dispatch.completion_signal = port[first];
      submit(port, queue, {}, dispatch);
      if (by_barrier_packet && form == Form::right) {
        submit(port, queue, {},
               BarrierAnd{make_header(PacketType::barrier_and, {.barrier = false}), 0, 0, {port[first]}});
      }
      dispatch.completion_signal = port[second];
      submit(port, queue, {}, dispatch);
      port.wait(port[second].value(), equal_to(0));
      port.require(port.load(port[first].value()) == 0, "the first packet has completed");
    };
    return one_producer(body, {}, scenario);
  };
}

/// Queue 0 waits for a signal that a packet on queue 1 completes; `make(signal, other, form)` gives the barrier.
template <class Make> auto two_queues(Make make) {
  return [=](Form form) {
    Scenario scenario;
    const std::array queues{scenario.add_queue(), scenario.add_queue()};
    const SignalId ready = scenario.add_signal({.name = "ready"});
    const SignalId never = scenario.add_signal({.name = "never"});
    scenario.add_thread("producer", [=](EventPort& port) {
      submit(port, port[queues[0]], {}, make(port[ready], port[never], form));
      submit(port, port[queues[1]], {}, BarrierAnd{.completion_signal = port[ready]});
    });
    return scenario;
  };
}

std::vector<Case> packet_cases() {
  using enum FindingKind;
  const auto late_patch = [](EventPort& port, Address slot, const Packet& packet, Form form) {
    write_packet(port, slot, packet);
    if (form == Form::wrong) {
      port.store(slot + Bytes{56}, packet.words[7]);
    }
  };
  const auto field_left_out = [](EventPort& port, Address slot, const Packet& packet, Form form) {
    port.copy(slot + Bytes{4}, std::as_bytes(std::span{packet.words}).subspan(4, form == Form::wrong ? 52 : 60));
    port.store(slot, packet.first_dword());
  };
  const auto zeroed = [](EventPort& port, Address slot, const Packet& packet, Form form) {
    port.store(slot + Bytes{form == Form::wrong ? 0U : 8U}, std::uint64_t{0});
    write_packet(port, slot, packet);
  };
  const auto reread = [](EventPort& port, Address slot, const Packet& packet, Form form) {
    write_packet(port, slot, packet);
    port.load<std::uint32_t>(slot + Bytes{form == Form::wrong ? 56U : 0U});
  };
  const auto with_word = [](std::size_t word, std::uint64_t wrong) {
    return writing([=](EventPort& port, Address slot, const Packet& right, Form form) {
      Packet packet = right;
      packet.words.at(word) = form == Form::wrong ? wrong : packet.words.at(word);
      write_packet(port, slot, packet);
    });
  };
  const auto uninitialised = [](Form form) {
    return one_producer([](EventPort& port, const Queue& queue) { submit(port, queue, {}, port.probe({})); },
                        {.headers_initialised = form == Form::right});
  };
  return {
      {"no body fence", torn_packet, omitting(WriterKind::nt, {.body = true})},
      {"a store of equal bytes after the header", torn_packet, writing(late_patch)},
      {"a field that is never written", torn_packet, writing(field_left_out)},
      {"a split fetch", torn_packet, split_fetch, Processor::amd_split},
      {"the write index before a whole copy", torn_packet, copy_then_write_index, Processor::amd},
      {"only the first header held back", torn_packet, first_header_held_back},
      {"a zeroed slot", premature_publish, writing(zeroed)},
      {"a zeroed ring", premature_publish, uninitialised},
      {"a slot read after publishing", slot_used_after_publish, writing(reread)},
      {"no test for room", slot_overwritten, no_test_for_room},
      {"a null kernel", invalid_packet, with_word(4, 0)},
      {"a wild signal", bad_address, with_word(7, 0x1000)},
  };
}

} // namespace

std::vector<Case> queue_cases() {
  using enum FindingKind;
  const auto rings_with = [](std::uint64_t wrong) {
    return ringing([=](EventPort& port, const Queue& queue, Form form) {
      port.ring(queue, PacketId{form == Form::wrong ? wrong : 1});
    });
  };
  const auto exchanged = [](EventPort& port, const Queue& queue, Form form) {
    form == Form::wrong ? static_cast<void>(port.exchange(queue.doorbell, one)) : port.ring(queue, PacketId{1});
  };
  const auto all_or_any = [](Signal ready, Signal never, Form form) {
    return form == Form::wrong ? Packet{BarrierAnd{.dep_signal = {ready, never}}}
                               : Packet{BarrierOr{.dep_signal = {ready, never}}};
  };
  const auto by_value = [](Signal ready, Signal, Form form) {
    return BarrierValue{.signal = ready,
                        .value = form == Form::wrong ? 0 : 1,
                        .condition = static_cast<std::uint32_t>(Comparison::less)};
  };
  std::vector<Case> cases = packet_cases();
  cases.insert(cases.end(), {
                                {"no kernarg fence", stale_kernarg, omitting(WriterKind::movdir64b, {.kernarg = true})},
                                {"kernargs reused when the slot is", stale_kernarg, kernargs_reused},
                                {"kernargs reused behind a barrier", stale_kernarg, kernargs_reused_behind_a_barrier},
                                {"no doorbell fence", lost_wakeup, omitting(WriterKind::movdir64b, {.doorbell = true})},
                                {"a batch rung with its first id", lost_wakeup, rings_with(0)},
                                {"a locked doorbell", lost_wakeup, ringing(exchanged)},
                                {"a doorbell one too far", doorbell_past_write_index, rings_with(2)},
                                {"a write index stored out of turn", doorbell_past_write_index, racing_write_index},
                                {"no barrier bit", assertion_failed, completion_order(false)},
                                {"no barrier packet", assertion_failed, completion_order(true)},
                                {"a barrier on a signal that nobody sets", deadlock, two_queues(all_or_any)},
                                {"a barrier on a value that never comes", deadlock, two_queues(by_value)},
                            });
  return cases;
}

} // namespace aqlsim::test

// Kernargs, signals and ids, from their writing to their return.
#include "cases.hpp"
#include "support.hpp"

namespace aqlsim::test {
namespace {

constexpr Writer in_turn{.reservation = Reservation::ordered};

/// One producer with a pool of 32-byte blocks and a signal: `body(port, queue, pool, signal, form)`.
template <class Body> auto with_pool(Body body, std::int64_t armed = 1) {
  return [=](Form form) {
    Scenario scenario;
    const BufferId pool = scenario.add_buffer({.name = "pool", .size = Bytes{256}, .kernarg_block = Bytes{32}});
    const SignalId done = scenario.add_signal({.name = "done", .initial = armed});
    return one_producer([=](EventPort& port, const Queue& queue) { body(port, queue, port[pool], port[done], form); },
                        {}, scenario);
  };
}

Packet dispatch_of(EventPort& port, Address kernargs, Signal done = {}) {
  KernelDispatch dispatch = port.probe({}, kernargs);
  dispatch.completion_signal = done;
  return dispatch;
}

/// With MOVDIR64B, which keeps the unreduced search small.
void launch(EventPort& port, const Queue& queue, std::initializer_list<Packet> packets) {
  port.sfence();
  submit(port, queue, {WriterKind::movdir64b, Reservation::ordered}, std::span{packets.begin(), packets.size()});
}

void wrong_block(EventPort& port, const Queue& queue, Address pool, Signal, Form form) {
  port.store(pool + Bytes{32}, one);
  launch(port, queue, {dispatch_of(port, pool + Bytes{form == Form::wrong ? 0U : 32U})});
}

void past_the_pool(EventPort& port, const Queue& queue, Address pool, Signal, Form form) {
  port.store(pool + Bytes{224}, one);
  launch(port, queue, {dispatch_of(port, pool + Bytes{form == Form::wrong ? 256U : 224U})});
}

/// The values are equal, and the first is zero, so only their provenance can tell.
void pool_wraps(EventPort& port, const Queue& queue, Address pool, Signal, Form form) {
  const std::array blocks{pool, pool + Bytes{form == Form::wrong ? 0U : 32U}};
  for (const Address block : blocks) {
    port.store(block, one - 1);
  }
  launch(port, queue, {dispatch_of(port, blocks[0]), dispatch_of(port, blocks[1])});
}

/// Each is launched and awaited in turn. The right form zeroes, fills and patches one block for both, as a graph may.
void prepared_ahead(EventPort& port, const Queue& queue, Address pool, Signal done, Form form) {
  port.store(pool, form == Form::wrong ? one : 0);
  port.store(pool, one + 1);
  if (form == Form::right) {
    port.store(pool + Bytes{8}, one);
    port.store(pool + Bytes{16}, one);
    port.store(pool + Bytes{8}, one + 1);
  }
  for (const std::int64_t left : {2, 1}) {
    launch(port, queue, {dispatch_of(port, pool, done)});
    port.wait(done.value(), less_than(left));
  }
}

void neighbours_block(EventPort& port, const Queue& queue, Address pool, Signal, Form form) {
  port.store(pool, one);
  port.store(pool + Bytes{32}, one + 1);
  launch(port, queue,
         {dispatch_of(port, pool + Bytes{form == Form::wrong ? 32U : 0U}), dispatch_of(port, pool + Bytes{32})});
}

/// A bounded processor cannot fetch it before the commit.
void replaced_before_commit(EventPort& port, const Queue& queue, Address pool, Signal, Form form) {
  const Packet packet = dispatch_of(port, pool);
  port.store(pool, one);
  publish(port, queue, in_turn, reserve(port, queue, in_turn, PacketCount{1}), {&packet, 1});
  port.store(pool + Bytes{form == Form::wrong ? 0U : 32U}, one + 1);
  commit(port, queue, in_turn, {}, PacketCount{1});
}

void reused_while_running(EventPort& port, const Queue& queue, Address pool, Signal done, Form form) {
  port.store(pool, one);
  launch(port, queue, {dispatch_of(port, pool, done)});
  form == Form::wrong ? port.wait(queue.read_index, at_least(1)) : port.wait(done.value(), equal_to(0));
  port.store(pool, one + 1);
}

/// No one block size fits all three.
void bump_allocator(EventPort& port, const Queue& queue, Address pool, Signal, Form form) {
  Address block = pool;
  for (const Bytes size : {Bytes{32}, Bytes{96}, Bytes{48}}) {
    const bool unfenced = form == Form::wrong && size == Bytes{96};
    const PacketId id = reserve(port, queue, in_turn, PacketCount{1});
    port.size_kernargs(block, size);
    port.store_nt(block, one);
    port.sfence();
    port.store_nt(block + Bytes{size.value - 8}, one);
    if (!unfenced) {
      port.sfence();
    }
    port.store_direct(queue.slot(id), dispatch_of(port, block));
    commit(port, queue, in_turn, id, PacketCount{1});
    block = block + size;
  }
}

void blocks_overlap(EventPort& port, const Queue& queue, Address pool, Signal, Form form) {
  const Address second = pool + Bytes{form == Form::wrong ? 32U : 48U};
  port.size_kernargs(pool, Bytes{48});
  port.store(pool, one);
  port.store(pool + Bytes{32}, one);
  port.size_kernargs(second, Bytes{32});
  port.store(second, one + 1);
  port.store(second + Bytes{24}, one + 1);
  launch(port, queue, {dispatch_of(port, pool), dispatch_of(port, second)});
}

/// One at a time, so that the two are never in flight together.
void overlap_in_turn(EventPort& port, const Queue& queue, Address pool, Signal done, Form form) {
  const std::array blocks{pool, pool + Bytes{form == Form::wrong ? 16U : 32U}};
  for (std::uint64_t value = 0; const Address block : blocks) {
    port.size_kernargs(block, Bytes{32});
    port.store(block, ++value);
    port.store(block + Bytes{16}, ++value);
  }
  for (std::int64_t left = 2; const Address block : blocks) {
    launch(port, queue, {dispatch_of(port, block, done)});
    port.wait(done.value(), less_than(left--));
  }
}

/// The next launch's arguments are written before this one is launched.
void written_one_ahead(EventPort& port, const Queue& queue, Address pool, Signal done, Form form) {
  const auto block = [&](std::uint64_t index) { return pool + Bytes{form == Form::wrong ? 0 : 32 * (index % 2)}; };
  port.store(block(0), one);
  for (std::uint64_t index = 0; index < 3; ++index) {
    if (index < 2) {
      port.store(block(index + 1), index + 2);
    }
    launch(port, queue, {dispatch_of(port, block(index), done)});
    port.wait(done.value(), less_than(static_cast<std::int64_t>(3 - index)));
  }
}

void wrong_block_of_a_zeroed_pool(EventPort& port, const Queue& queue, Address pool, Signal, Form form) {
  write_kernargs(port, pool, std::array{one - 1});
  port.store(pool + Bytes{32}, one - 1);
  write_kernargs(port, pool, std::array{one + 6});
  launch(port, queue,
         {dispatch_of(port, pool + Bytes{form == Form::wrong ? 32U : 0U}),
          dispatch_of(port, form == Form::wrong ? Address{} : pool)});
}

/// A dispatch with no arguments has the address of the next one's. A later size is not the running dispatch's.
void sized_again(EventPort& port, const Queue& queue, Address pool, Signal, Form form) {
  port.size_kernargs(pool, Bytes{form == Form::wrong ? 32U : 0U});
  port.store(pool + Bytes{24}, one);
  launch(port, queue, {dispatch_of(port, pool)});
  port.size_kernargs(pool, Bytes{form == Form::wrong ? 0U : 32U});
  port.store(pool + Bytes{24}, one + 1);
}

Scenario reads_an_unwritten_argument(Form form) {
  Scenario scenario;
  const BufferId pool = scenario.add_buffer({.name = "pool", .kernarg_block = Bytes{16}});
  const KernelId kernel = scenario.add_kernel("reader", [](WavePort& wave) { wave.load(wave.kernargs() + Bytes{8}); });
  const auto body = [=](EventPort& port, const Queue& queue) {
    port.store(port[pool] + Bytes{form == Form::wrong ? 0U : 8U}, one);
    KernelDispatch dispatch = kernel_dispatch(port[kernel]);
    dispatch.kernarg_address = port[pool];
    launch(port, queue, {dispatch});
  };
  return one_producer(body, {}, scenario);
}

/// The kernargs were zeroed first, and still it is no reuse.
Scenario handed_to_a_second_thread(Form form) {
  Scenario scenario;
  const BufferId pool = scenario.add_buffer({.name = "pool"});
  const BufferId ready = scenario.add_buffer({.name = "ready"});
  scenario.add_thread("writer", [=](EventPort& port) {
    port.store(port[pool], one - 1);
    port.store_nt(port[pool], one + 6);
    form == Form::wrong ? port.lfence() : port.sfence();
    port.store(port[ready], one);
  });
  const auto body = [=](EventPort& port, const Queue& queue) {
    port.wait(port[ready], equal_to(1));
    launch(port, queue, {dispatch_of(port, port[pool])});
  };
  return one_producer(body, {}, scenario);
}

/// A kernel writes the kernargs of the dispatch behind it.
Scenario written_by_a_kernel(Form form) {
  Scenario scenario;
  const BufferId pool = scenario.add_buffer({.name = "pool"});
  const KernelId writer = scenario.add_kernel("writer", [=](WavePort& wave) { wave.store(wave[pool], one); });
  const auto body = [=](EventPort& port, const Queue& queue) {
    KernelDispatch second = port.probe({}, port[pool]);
    second.header = make_header(PacketType::kernel_dispatch, {.barrier = form == Form::right});
    launch(port, queue, {kernel_dispatch(port[writer]), second});
  };
  return one_producer(body, {}, scenario);
}

void armed_again(EventPort& port, const Queue& queue, Address, Signal done, Form form) {
  launch(port, queue, {dispatch_of(port, {}, done)});
  if (form == Form::right) {
    port.wait(done.value(), equal_to(0));
  }
  port.store(done.value(), one);
}

/// Adding loses no completion.
void armed_by_exchange(EventPort& port, const Queue& queue, Address, Signal done, Form form) {
  launch(port, queue, {dispatch_of(port, {}, done)});
  form == Form::wrong ? port.exchange(done.value(), one) : port.fetch_add(done.value(), one);
  launch(port, queue, {dispatch_of(port, {}, done)});
}

void armed_behind_the_packet(EventPort& port, const Queue& queue, Address, Signal done, Form form) {
  const Packet packet = dispatch_of(port, {}, done);
  const PacketId id = reserve(port, queue, in_turn, PacketCount{1});
  form == Form::wrong ? port.store_nt(done.value(), one) : port.store(done.value(), one);
  publish(port, queue, in_turn, id, {&packet, 1});
  commit(port, queue, in_turn, id, PacketCount{1});
}

void not_armed_again(EventPort& port, const Queue& queue, Address, Signal done, Form form) {
  launch(port, queue, {dispatch_of(port, {}, done)});
  port.wait(done.value(), equal_to(0));
  if (form == Form::right) {
    port.store(done.value(), one);
  }
  launch(port, queue, {dispatch_of(port, {}, done)});
}

/// The host arms the signal again once it has seen zero, which the other queue may not have.
Scenario armed_before_a_queue_has_looked(Form form) {
  Scenario scenario;
  const std::array queues{scenario.add_queue(), scenario.add_queue()};
  const SignalId done = scenario.add_signal({.name = "done"});
  const SignalId passed = scenario.add_signal({.name = "passed"});
  scenario.add_thread("host", [=](EventPort& port) {
    launch(port, port[queues[0]], {dispatch_of(port, {}, port[done])});
    launch(port, port[queues[1]], {BarrierAnd{.dep_signal = {port[done]}, .completion_signal = port[passed]}});
    port.wait(port[form == Form::wrong ? done : passed].value(), equal_to(0));
    port.store(port[done].value(), one + 6);
  });
  return scenario;
}

/// The error path must still publish something.
auto giving_up(Reservation reservation) {
  return [=](Form form) {
    return one_producer([=](EventPort& port, const Queue& queue) {
      const Writer writer{WriterKind::movdir64b, reservation};
      const PacketId id = reserve(port, queue, writer, PacketCount{1});
      if (form == Form::right) {
        publish(port, queue, writer, id, std::array{Packet{BarrierAnd{}}});
        commit(port, queue, writer, id, PacketCount{1});
      }
    });
  };
}

} // namespace

std::vector<Case> kernarg_cases() {
  using enum FindingKind;
  using enum Processor;
  return {
      {"kernargs that nobody wrote", stale_kernarg, with_pool(wrong_block), hsa, {"not been written", "pool +32"}},
      {"a neighbour's kernargs",
       stale_kernarg,
       with_pool(neighbours_block),
       amd,
       {"none of its own", "no dispatch ever takes"}},
      {"kernargs past their pool", bad_address, with_pool(past_the_pool), hsa, {"pool +256"}},
      {"a pool that wraps in a batch",
       stale_kernarg,
       with_pool(pool_wraps),
       amd,
       {"reused too early", "stores 0 to pool", "stores 0 to pool"}},
      {"kernargs prepared ahead",
       stale_kernarg,
       with_pool(prepared_ahead, 2),
       amd,
       {"stores 1 to pool", "stores 2 to pool"}},
      {"kernargs replaced before the commit",
       stale_kernarg,
       with_pool(replaced_before_commit),
       amd,
       {"reused too early", "stores 1 to pool", "header", "stores 2 to pool"}},
      {"kernargs reused while the kernel runs",
       stale_kernarg,
       with_pool(reused_while_running),
       hsa,
       {"reused too early", "stores 2 to pool"}},
      {"a bump allocator's unfenced tail",
       stale_kernarg,
       with_pool(bump_allocator),
       hsa,
       {"had landed", "pool +120", "still in its buffer"}},
      {"blocks that overlap",
       stale_kernarg,
       with_pool(blocks_overlap),
       amd,
       {"reused too early", "stores 2 to pool +32"}},
      {"blocks that overlap, launched in turn",
       stale_kernarg,
       with_pool(overlap_in_turn, 2),
       amd,
       {"stores 2 to pool +16", "stores 3 to pool +16"}},
      {"kernargs written one launch ahead",
       stale_kernarg,
       with_pool(written_one_ahead, 3),
       amd,
       {"stores 1 to pool", "stores 2 to pool"}},
      {"the wrong block of a zeroed pool",
       stale_kernarg,
       with_pool(wrong_block_of_a_zeroed_pool),
       amd,
       {"stores 7 to pool", "no dispatch ever takes"}},
      {"an address that is sized again",
       stale_kernarg,
       with_pool(sized_again),
       amd,
       {"reused too early", "stores 2 to pool +24"}},
      {"a kernel that reads an unwritten argument",
       stale_kernarg,
       reads_an_unwritten_argument,
       amd,
       {"pool +8", "not been written"}},
      {"kernargs handed to a second thread",
       stale_kernarg,
       handed_to_a_second_thread,
       amd,
       {"had landed", "stores 7 to pool", "weak-stores"}},
      {"kernargs from a kernel with no barrier bit", stale_kernarg, written_by_a_kernel, hsa, {"stores 1 to pool"}},
  };
}

std::vector<Case> signal_and_id_cases() {
  using enum FindingKind;
  using enum Processor;
  return {
      {"a signal armed again in flight",
       signal_overwritten,
       with_pool(armed_again),
       hsa,
       {"in flight", "stores 1 to done"}},
      {"a signal exchanged in flight", signal_overwritten, with_pool(armed_by_exchange), hsa, {"exchanges done"}},
      {"a signal armed by a weak store",
       signal_overwritten,
       with_pool(armed_behind_the_packet, 0),
       hsa,
       {"had landed", "stores 1 to done"}},
      {"a signal that is not armed again",
       signal_underflow,
       with_pool(not_armed_again),
       hsa,
       {"to -1", "completes packet 0"}},
      {"a signal armed before a queue has looked",
       deadlock,
       armed_before_a_queue_has_looked,
       amd,
       {"stores 7 to done", "holds packet 0"}},
      {"an id left on the write index",
       unpublished_id,
       giving_up(Reservation::fetch_add),
       hsa,
       {"adds 1 to write index"}},
      {"an id left on a private counter",
       unpublished_id,
       giving_up(Reservation::ordered),
       hsa,
       {"adds 1 to reservation counter"}},
  };
}

} // namespace aqlsim::test

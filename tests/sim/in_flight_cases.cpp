// Loads and atomics that are served late or early, and loads that return stale data with nothing asserted.
#include "cases.hpp"
#include "support.hpp"

namespace aqlsim::test {
namespace {

constexpr Access agent_wide{.scope = Scope::agent};
constexpr Writer direct_writer{WriterKind::movdir64b, Reservation::ordered};

struct Words {
  Address data;
  Address flag;
  Address out;
};

struct Shape {
  std::uint32_t workgroups = 2;
  std::uint16_t wavefronts = 1;
  Coherence memory = Coherence::coarse_grained;
};

/// One dispatch: `body(wave, words, form)`.
template <class Body> auto one_kernel(Body body, Shape shape = {}) {
  return [=](Form form) {
    Scenario scenario;
    const auto add = [&](const char* title) { return scenario.add_buffer({.name = title, .coherence = shape.memory}); };
    const KernelId kernel =
        scenario.add_kernel("kernel", [=, data = add("data"), flag = add("flag"), out = add("out")](WavePort& wave) {
          body(wave, Words{wave[data], wave[flag], wave[out]}, form);
        });
    const auto launch = [=](EventPort& port, const Queue& queue) {
      submit(port, queue, direct_writer, kernel_dispatch(port[kernel], shape.workgroups, shape.wavefronts));
    };
    return one_producer(launch, {}, scenario);
  };
}

void settle(WavePort& wave, Form form) {
  if (form == Form::right) {
    wave.wait_for_memory();
  }
}

/// Workgroup 0 does `write(wave, words, form)`, and workgroup 1 needs the data to be 1 once the flag is set.
template <class Write> auto before_a_flag(Write write, Shape shape = {}) {
  return one_kernel(
      [=](WavePort& wave, Words at, Form form) {
        if (wave.workgroup() == 0) {
          write(wave, at, form);
        } else if (wave.wavefront() == 0) {
          wave.wait(at.flag, not_equal_to(0), agent_wide);
          wave.require(wave.load(at.data, agent_wide) == 1, "the data precedes the flag");
        }
      },
      shape);
}

/// Workgroup 0 does `read(wave, words, form)`, and workgroup 1 overwrites the data once the flag is set.
template <class Read> auto before_a_credit(Read read, Shape shape = {}) {
  return one_kernel(
      [=](WavePort& wave, Words at, Form form) {
        if (wave.workgroup() == 0) {
          read(wave, at, form);
        } else if (wave.wavefront() == 0) {
          wave.wait(at.flag, not_equal_to(0), agent_wide);
          wave.store(at.data, one + 4, agent_wide);
        }
      },
      shape);
}

void exchange_then_flag(WavePort& wave, Words at, Form form) {
  wave.exchange(at.data, one, Scope::agent);
  settle(wave, form);
  wave.store(at.flag, one, agent_wide);
}

/// Using the result is a wait.
void sum_in_the_flag(WavePort& wave, Words at, Form form) {
  const std::uint64_t old = wave.fetch_add(at.data, one, Scope::agent);
  wave.store(at.flag, form == Form::wrong ? one : old + 1, agent_wide);
  wave.store(at.out, old);
}

void branch_on_the_result(WavePort& wave, Words at, Form form) {
  if (wave.compare_exchange(at.data, one - 1, one, Scope::agent) == 0 || form == Form::wrong) {
    wave.store(at.flag, one, agent_wide);
  }
}

/// Reading it back is no wait, unless the value is used.
void unused_read_back(WavePort& wave, Words at, Form form) {
  wave.store(at.data, one, agent_wide);
  if (wave.load(at.data, agent_wide) == 1 || form == Form::wrong) {
    wave.store(at.flag, one, agent_wide);
  }
}

/// A release by the other wavefront covers the atomic; its own wait does not.
void add_across_a_barrier(WavePort& wave, Words at, Form form) {
  if (wave.wavefront() == 0) {
    wave.fetch_add(at.data, one, Scope::agent);
  }
  wave.workgroup_barrier();
  if (wave.wavefront() == 1) {
    form == Form::wrong ? wave.wait_for_memory() : wave.release(Scope::agent);
    wave.store(at.flag, one, agent_wide);
  }
}

void store_across_a_barrier(WavePort& wave, Words at, Form form) {
  if (wave.wavefront() == 0) {
    wave.store(at.data, one, agent_wide);
    settle(wave, form);
  }
  wave.workgroup_barrier();
  if (wave.wavefront() == 1) {
    wave.store(at.flag, one, agent_wide);
  }
}

/// Within its workgroup, the barrier is enough.
void sum_within_a_workgroup(WavePort& wave, Words at, Form form) {
  wave.fetch_add(at.data, one, Scope::agent);
  if (form == Form::right) {
    wave.workgroup_barrier();
  }
  wave.require(wave.load(at.data) == 2, "both have added");
}

void load_then_credit(WavePort& wave, Words at, Form form) {
  const std::uint64_t value = wave.load(at.data, agent_wide);
  settle(wave, form);
  wave.store(at.flag, one, agent_wide);
  wave.require(value == 0, "the data was read before its reuse");
}

/// Nothing is asserted, and the credit comes between the load and its use.
void copy_around_a_credit(WavePort& wave, Words at, Form form) {
  const std::uint64_t value = wave.load(at.data);
  if (form == Form::right) {
    wave.store(at.out, value);
  }
  wave.store(at.flag, one, agent_wide);
  wave.store(at.out + Bytes{8}, value);
}

void load_across_a_barrier(WavePort& wave, Words at, Form form) {
  const std::uint64_t value = wave.wavefront() == 0 ? wave.load(at.data, agent_wide) : 0;
  wave.workgroup_barrier();
  if (wave.wavefront() == 1) {
    wave.release(form == Form::wrong ? Scope::workgroup : Scope::agent);
    wave.store(at.flag, one, agent_wide);
  }
  wave.require(value == 0, "the data was read before its reuse");
}

/// On uncached memory even ordinary loads may look at a flag.
void independent_loads(WavePort& wave, Words at, Form form) {
  if (wave.workgroup() == 0) {
    wave.store(at.data, one);
    wave.wait_for_memory();
    wave.store(at.flag, one);
    return;
  }
  const std::uint64_t flag = wave.load(at.flag);
  settle(wave, form);
  wave.require(wave.load(at.data) >= flag, "the data precedes the flag");
}

/// The result is tested, though only the last value makes a difference.
void last_one_out(WavePort& wave, Words at, Form form) {
  if (wave.fetch_add(at.flag, one, form == Form::wrong ? Scope::single_thread : Scope::agent) != 2) {
    wave.require(wave.fetch_add(at.out, one, Scope::agent) < 2, "one of the three is last");
  }
}

void under_a_lock(WavePort& wave, Words at, Form form) {
  while (wave.compare_exchange(at.flag, one - 1, one, Scope::agent) != 0) {
  }
  wave.acquire(Scope::agent);
  wave.store(at.data, wave.load(at.data) + 1);
  wave.release(form == Form::wrong ? Scope::workgroup : Scope::agent);
  wave.exchange(at.flag, one - 1, Scope::agent);
}

/// A loop may use ordinary loads if each round acquires.
void polling_with_ordinary_loads(WavePort& wave, Words at, Form form) {
  if (wave.workgroup() == 0) {
    wave.store(at.flag, one, agent_wide);
    return;
  }
  for (bool again = true; again; again = form == Form::right && again) {
    wave.acquire(Scope::agent);
    again = wave.load(at.flag) == 0;
  }
}

/// The middle workgroup passes on what it read, and the last one asserts.
void through_a_second_wavefront(WavePort& wave, Words at, Form form) {
  if (wave.workgroup() == 0) {
    wave.store(at.data, one, agent_wide);
    settle(wave, form);
    wave.store(at.flag, one, agent_wide);
  } else if (wave.workgroup() == 1) {
    wave.wait(at.flag, equal_to(1), agent_wide);
    wave.store(at.out, 10 + wave.load(at.data, agent_wide), agent_wide);
  } else {
    wave.require(wave.load(at.out, agent_wide) != 10, "the copy is of the data");
  }
}

/// The load comes again, but its stale value is kept.
void data_before_the_flag(WavePort& wave, Words at, Form form) {
  if (wave.workgroup() == 0) {
    wave.store(at.data, one);
    wave.release(Scope::agent);
    wave.store(at.flag, one, agent_wide);
    return;
  }
  std::uint64_t value = 0;
  for (std::uint64_t ready = 0; ready == 0; wave.acquire(Scope::agent)) {
    value = form == Form::wrong ? wave.load(at.data) : 0;
    ready = wave.load(at.flag, agent_wide);
    if (form == Form::right) {
      wave.acquire(Scope::agent);
      value = wave.load(at.data);
    }
  }
  wave.store(at.out, value);
}

/// A stale first guess only costs a round.
void update_by_compare_exchange(WavePort& wave, Words at, Form form) {
  std::uint64_t seen = wave.load(at.data);
  if (form == Form::wrong) {
    wave.exchange(at.data, seen + 1, Scope::agent);
    return;
  }
  for (std::uint64_t found = 0; (found = wave.compare_exchange(at.data, seen, seen + 1, Scope::agent)) != seen;) {
    seen = found;
  }
}

/// An atomic on uncached memory is never pending.
void copy_of_a_sum(WavePort& wave, Words at, Form form) {
  if (wave.wavefront() == 0) {
    wave.fetch_add(at.data, one, Scope::agent);
  }
  if (form == Form::right) {
    wave.workgroup_barrier();
  }
  if (wave.wavefront() == 1) {
    wave.store(at.out, wave.load(at.data));
  }
}

void reuse_within_a_workgroup(WavePort& wave, Words at, Form form) {
  const Bytes own{8 * std::uint64_t{wave.wavefront()}};
  wave.store(at.data + own, one);
  wave.workgroup_barrier();
  const std::uint64_t value = wave.load(at.data + Bytes{8 - own.value});
  if (form == Form::right) {
    wave.workgroup_barrier();
  }
  wave.store(at.data + own, one + 1);
  wave.store(at.out + own, value);
}

/// Both may be in flight, and are still served in order.
void two_tickets(WavePort& wave, Words at, Form form) {
  const std::uint64_t first = wave.fetch_add(at.data, one, Scope::agent);
  const std::uint64_t second = wave.fetch_add(at.data, one, Scope::agent);
  wave.store(at.out + Bytes{8 * std::uint64_t{wave.workgroup()}}, one);
  wave.require(form == Form::wrong ? second == first + 1 : first < second, "tickets grow");
}

struct Dependence {
  HeaderOptions wrong_first;
  HeaderOptions wrong_second;
  Coherence memory = Coherence::coarse_grained;
  std::uint64_t value = 1;
};

/// One kernel fills, the next copies, and the host then loads the copy. Nothing is asserted.
auto fill_then_copy(Dependence how) {
  return [=](Form form) {
    Scenario scenario;
    const BufferId data = scenario.add_buffer({.name = "data", .coherence = how.memory});
    const BufferId out = scenario.add_buffer({.name = "out", .coherence = Coherence::coarse_grained});
    const SignalId done = scenario.add_signal();
    const KernelId fill = scenario.add_kernel("fill", [=](WavePort& wave) { wave.store(wave[data], how.value); });
    const KernelId copy =
        scenario.add_kernel("copy", [=](WavePort& wave) { wave.store(wave[out], wave.load(wave[data])); });
    const auto body = [=](EventPort& port, const Queue& queue) {
      std::array dispatches{kernel_dispatch(port[fill]), kernel_dispatch(port[copy])};
      if (form == Form::wrong) {
        dispatches[0].header = make_header(PacketType::kernel_dispatch, how.wrong_first);
        dispatches[1].header = make_header(PacketType::kernel_dispatch, how.wrong_second);
      }
      dispatches[1].completion_signal = port[done];
      submit(port, queue, direct_writer, std::array<Packet, 2>{dispatches[0], dispatches[1]});
      port.wait(port[done].value(), equal_to(0));
      port.load(port[out]);
    };
    return one_producer(body, {}, scenario);
  };
}

Scenario coarse_data_to_a_peer(Form form) {
  Scenario scenario;
  scenario.layout.gpus.assign(2, {form == Form::wrong ? Architecture::gfx90a : Architecture::gfx942});
  const BufferId data = scenario.add_buffer({.name = "data", .coherence = Coherence::coarse_grained});
  const BufferId flag = scenario.add_buffer({.name = "flag", .coherence = Coherence::uncached});
  const KernelId writer = scenario.add_kernel("writer", [=](WavePort& wave) {
    wave.store(wave[data], one, bypass_caches);
    wave.wait_for_memory();
    wave.store(wave[flag], one, bypass_caches);
  });
  const auto body = [=](EventPort& port, const Queue& queue) {
    submit(port, queue, direct_writer, kernel_dispatch(port[writer]));
    port.wait(port[flag], equal_to(1));
    port.require(port.load(port[data]) == 1, "the data has arrived");
  };
  return one_producer(body, {}, scenario);
}

Scenario host_copies_after_a_flag(Form form) {
  Scenario scenario;
  const BufferId data = scenario.add_buffer({.name = "data"});
  const BufferId flag = scenario.add_buffer({.name = "flag"});
  const KernelId writer = scenario.add_kernel("writer", [=](WavePort& wave) {
    wave.store(wave[data], one);
    wave.release(form == Form::wrong ? Scope::workgroup : Scope::system);
    wave.store(wave[flag], one, bypass_caches);
  });
  const auto body = [=](EventPort& port, const Queue& queue) {
    submit(port, queue, direct_writer, kernel_dispatch(port[writer]));
    port.wait(port[flag], equal_to(1));
    port.store(port[data] + Bytes{8}, port.load(port[data]));
  };
  return one_producer(body, {}, scenario);
}

/// A wavefront is the producer of a second queue.
Scenario wavefront_submits(Form form) {
  Scenario scenario;
  const QueueId child = scenario.add_queue();
  const KernelId kernel = scenario.add_kernel("enqueue", [=](WavePort& wave) {
    const Queue& queue = wave[child];
    const Packet packet = BarrierAnd{};
    const PacketId id{wave.fetch_add(queue.write_index, one, Scope::system)};
    for (std::size_t word = 1; word < packet.words.size(); ++word) {
      wave.store(queue.slot(id) + Bytes{8 * word}, packet.words.at(word));
      settle(wave, word == 7 ? form : Form::right);
    }
    wave.store(queue.slot(id), packet.words[0]);
    wave.wait_for_memory();
    wave.store(queue.doorbell, id.value);
  });
  return one_producer(
      [=](EventPort& port, const Queue& queue) { submit(port, queue, direct_writer, kernel_dispatch(port[kernel])); },
      {}, scenario);
}

/// Even a branch does not hold a write-combining load back.
Scenario early_host_load(Form form) {
  Scenario scenario;
  const BufferId data = scenario.add_buffer({.name = "data", .type = MemoryType::write_combining});
  const BufferId flag = scenario.add_buffer({.name = "flag"});
  scenario.add_thread("writer", [=](EventPort& port) {
    port.store(port[data], one);
    port.sfence();
    port.store(port[flag], one);
  });
  scenario.add_thread("reader", [=](EventPort& port) {
    port.wait(port[flag], equal_to(1));
    form == Form::wrong ? port.sfence() : port.lfence();
    port.require(port.load(port[data]) == 1, "the data has arrived");
  });
  return scenario;
}

/// The read-back is to land another thread's kernargs.
Scenario early_read_back(Form form) {
  Scenario scenario;
  const BufferId kernargs =
      scenario.add_buffer({.name = "kernargs", .type = MemoryType::write_combining, .home = GpuId{}});
  const BufferId flag = scenario.add_buffer({.name = "flag"});
  scenario.add_thread("writer", [=](EventPort& port) {
    port.store(port[kernargs], one);
    port.sfence();
    port.store(port[flag], one);
  });
  const auto body = [=](EventPort& port, const Queue& queue) {
    port.wait(port[flag], equal_to(1));
    form == Form::wrong ? port.sfence() : port.lfence();
    port.load(port[kernargs] + Bytes{8});
    submit(port, queue, direct_writer, port.probe({}, port[kernargs]));
  };
  return one_producer(body, {}, scenario);
}

} // namespace

std::vector<Case> in_flight_cases() {
  using enum FindingKind;
  using enum Processor;
  constexpr Shape two_by_two{2, 2};
  return {
      {"an exchange, then a flag",
       stale_read,
       before_a_flag(exchange_then_flag),
       amd,
       {"exchanges data", "still in flight", "in-flight"}},
      {"a sum that the flag does not need", stale_read, before_a_flag(sum_in_the_flag), amd},
      {"a result that no branch needs", stale_read, before_a_flag(branch_on_the_result), amd},
      {"a read-back that nothing needs", stale_read, before_a_flag(unused_read_back), amd, {"stores 1 to data"}},
      {"an add across a barrier",
       stale_read,
       before_a_flag(add_across_a_barrier, two_by_two),
       amd,
       {"adds 1 to data", "workgroup-barrier", "stores 1 to flag"}},
      {"a store across a barrier",
       stale_read,
       before_a_flag(store_across_a_barrier, two_by_two),
       amd,
       {"stores 1 to data", "workgroup-barrier", "unordered-wave-stores"}},
      {"a sum with no barrier", assertion_failed, one_kernel(sum_within_a_workgroup, {1, 2}), amd, {"adds 1 to data"}},
      {"a load, then a credit",
       stale_read,
       before_a_credit(load_then_credit),
       amd,
       {"loads data", "stores 5 to data, too early", "in-flight"}},
      {"a copy around a credit",
       stale_read,
       before_a_credit(copy_around_a_credit),
       amd,
       {"reused", "stores 5 to data"}},
      {"a load across a barrier",
       stale_read,
       before_a_credit(load_across_a_barrier, two_by_two),
       amd,
       {"stores 5 to data"}},
      {"independent loads",
       stale_read,
       one_kernel(independent_loads, {.memory = Coherence::uncached}),
       amd,
       {"in-flight"}},
  };
}

std::vector<Case> stale_read_cases() {
  using enum FindingKind;
  using enum Processor;
  constexpr Shape three{3};
  constexpr HeaderOptions overlapping{.barrier = false};
  return {
      {"a count with too narrow a scope", stale_read, one_kernel(last_one_out, three), amd},
      {"a lock with too narrow a release",
       stale_read,
       one_kernel(under_a_lock),
       amd,
       {"stores 1 to data", "loads data"}},
      {"one ordinary look at a flag", stale_read, one_kernel(polling_with_ordinary_loads), amd, {"stores 1 to flag"}},
      {"stale data through a second wavefront",
       stale_read,
       one_kernel(through_a_second_wavefront, three),
       amd,
       {"stores 1 to data", "loads data, reading 0", "stores 10 to out"}},
      {"data read before its flag, in a loop", stale_read, one_kernel(data_before_the_flag), amd, {"stores 1 to data"}},
      {"an update by exchange", stale_read, one_kernel(update_by_compare_exchange), amd, {"exchanges data"}},
      {"a copy of an uncached sum",
       stale_read,
       one_kernel(copy_of_a_sum, {1, 2, Coherence::uncached}),
       amd,
       {"adds 1 to data"}},
      {"reuse with no second barrier",
       stale_read,
       one_kernel(reuse_within_a_workgroup, {1, 2, Coherence::uncached}),
       amd,
       {"stores 2 to data"}},
      {"two tickets in a row", assertion_failed, one_kernel(two_tickets), amd},
      {"the host copies data that has no release", stale_read, host_copies_after_a_flag, amd, {"stores 1 to data"}},
      {"dependent kernels with no barrier bit",
       stale_read,
       fill_then_copy({{}, overlapping}),
       amd,
       {"stores 1 to data", "loads data"}},
      {"the same on uncached memory", stale_read, fill_then_copy({{}, overlapping, Coherence::uncached}), amd},
      {"the same with the value that was there", stale_read,
       fill_then_copy({{}, overlapping, Coherence::coarse_grained, 0}), amd},
      {"the value that was there, and no acquire",
       stale_read,
       fill_then_copy({{}, {.acquire = FenceScope::none}, Coherence::coarse_grained, 0}),
       amd,
       {"stores 0 to data", "never loaded"}},
      {"a host load after an agent release",
       stale_read,
       fill_then_copy({{}, {.release = FenceScope::agent}}),
       amd,
       {"stores 1 to out", "dirty-l2"}},
      {"coarse data past the L2 of gfx90a", stale_read, coarse_data_to_a_peer, amd, {"no-l2-bypass"}},
      {"a wavefront's packet with no wait", torn_packet, wavefront_submits, amd, {"slot 0 +56", "still in flight"}},
      {"a write-combining load behind a wait",
       assertion_failed,
       early_host_load,
       hsa,
       {"stores 1 to data", "early-wc-load"}},
      {"a read-back behind a wait", stale_kernarg, early_read_back, amd, {"stores 1 to kernargs"}},
  };
}

} // namespace aqlsim::test

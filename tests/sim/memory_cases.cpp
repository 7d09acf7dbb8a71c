#include "cases.hpp"
#include "support.hpp"

namespace aqlsim::test {
namespace {

/// `write(port, data, flag, form)` against a reader that waits for the flag and then loads the data.
template <class Write>
auto host_passing(Write write, MemoryType wrong_flag = MemoryType::write_back,
                  MemoryType right_flag = MemoryType::write_back) {
  return [=](Form form) {
    Scenario scenario;
    const BufferId data = scenario.add_buffer({.name = "data"});
    const BufferId flag = scenario.add_buffer({.name = "flag", .type = form == Form::wrong ? wrong_flag : right_flag});
    scenario.add_thread("writer", [=](EventPort& port) { write(port, port[data], port[flag], form); });
    scenario.add_thread("reader", [=](EventPort& port) {
      port.wait(port[flag], equal_to(1));
      port.require(port.load(port[data]) == 1, "the data has arrived");
    });
    return scenario;
  };
}

/// Each thread stores its own word and loads the other's; at most one may enter.
template <class Between> auto dekker(Between between) {
  return [=](Form form) {
    Scenario scenario;
    const BufferId words = scenario.add_buffer();
    for (const std::uint64_t own : {0U, 8U}) {
      scenario.add_thread("thread", [=](EventPort& port) {
        port.store(port[words] + Bytes{own}, one);
        form == Form::wrong ? port.sfence() : between(port, port[words] + Bytes{16});
        if (port.load(port[words] + Bytes{8 - own}) == 0) {
          port.require(port.fetch_add(port[words] + Bytes{24}, one) == 0, "only one thread enters");
        }
      });
    }
    return scenario;
  };
}

Scenario own_stores(Form form) {
  Scenario scenario;
  scenario.add_thread("thread", [form, word = scenario.add_buffer()](EventPort& port) {
    port.store_nt(port[word], one);
    port.store_nt(port[word], one + 1);
    port.require(port.load(port[word]) == 2, "a thread reads its own store");
    port.mfence();
    port.require(port.load(port[word] + Bytes{form == Form::wrong ? 64U : 0U}) == 2, "the later store stays");
  });
  scenario.add_thread("onlooker", [](EventPort& port) { port.load(port[BufferId{}]); });
  return scenario;
}

/// Kernargs in device memory: `settle(port, kernargs, form)` comes between them and the packet.
template <class Settle> auto device_kernargs(Settle settle) {
  return [=](Form form) {
    Scenario scenario;
    const BufferId kernargs =
        scenario.add_buffer({.name = "kernargs", .type = MemoryType::write_combining, .home = GpuId{}});
    const auto body = [=](EventPort& port, const Queue& queue) {
      port.store(port[kernargs], one);
      settle(port, port[kernargs], form);
      submit(port, queue, {}, port.probe({}, port[kernargs]));
    };
    return one_producer(body, {}, scenario);
  };
}

Scenario flushed_by_another_thread(Form form) {
  Scenario scenario;
  const BufferId kernargs =
      scenario.add_buffer({.name = "kernargs", .type = MemoryType::write_combining, .home = GpuId{}});
  const BufferId flag = scenario.add_buffer({.name = "flag"});
  scenario.add_thread("writer", [=](EventPort& port) {
    port.store(port[kernargs], one);
    form == Form::wrong ? port.lfence() : port.sfence();
    port.store(port[flag], one);
  });
  const auto body = [=](EventPort& port, const Queue& queue) {
    port.wait(port[flag], equal_to(1));
    port.store(port.hdp_flush_register({}), std::uint32_t{1});
    port.load<std::uint32_t>(port.hdp_flush_register({}));
    submit(port, queue, {}, port.probe({}, port[kernargs]));
  };
  return one_producer(body, {}, scenario);
}

/// The host stores a coarse-grained word, a kernel adds one to it, and the host reads it after completion.
auto through_a_kernel(HeaderOptions wrong) {
  return [=](Form form) {
    Scenario scenario;
    const BufferId data = scenario.add_buffer({.name = "data", .coherence = Coherence::coarse_grained});
    const SignalId done = scenario.add_signal();
    const KernelId kernel = scenario.add_kernel("increment", [=](WavePort& port) {
      const std::uint64_t value = port.load(port[data]);
      port.require(value == 1, "the kernel sees its input");
      port.store(port[data], value + 1);
    });
    const auto body = [=](EventPort& port, const Queue& queue) {
      port.store(port[data], one);
      KernelDispatch dispatch = kernel_dispatch(port[kernel]);
      dispatch.header = make_header(PacketType::kernel_dispatch, form == Form::wrong ? wrong : HeaderOptions{});
      dispatch.completion_signal = port[done];
      submit(port, queue, {}, dispatch);
      port.wait(port[done].value(), equal_to(0));
      port.require(port.load(port[data]) == 2, "the host sees the result");
    };
    return one_producer(body, {}, scenario);
  };
}

/// Two wavefronts, of one workgroup or of two: `body(port, data, flag, form)`.
template <class Body> auto two_waves(std::uint32_t workgroups, Body body) {
  return [=](Form form) {
    Scenario scenario;
    const BufferId data = scenario.add_buffer({.name = "data", .coherence = Coherence::coarse_grained});
    const KernelId kernel =
        scenario.add_kernel("kernel", [=](WavePort& port) { body(port, port[data], port[data] + Bytes{8}, form); });
    const auto launch = [=](EventPort& port, const Queue& queue) {
      submit(port, queue, {}, kernel_dispatch(port[kernel], workgroups, workgroups == 1 ? 2 : 1));
    };
    return one_producer(launch, {}, scenario);
  };
}

std::vector<Case> wave_cases() {
  using enum FindingKind;
  constexpr Access agent{.scope = Scope::agent};
  const auto synchronised = [](WavePort& port, Address data, Address, Form form) {
    port.store(data + Bytes{8 * std::uint64_t{port.wavefront()}}, one);
    if (form == Form::right) {
      port.workgroup_barrier();
    }
    port.require(port.load(data + Bytes{8 - 8 * std::uint64_t{port.wavefront()}}) == 1, "the other has stored");
  };
  const auto spinning = [=](WavePort& port, Address, Address flag, Form form) {
    if (port.workgroup() == 0) {
      port.store(flag, one, agent);
    }
    while (port.load(flag, form == Form::wrong ? Access{} : agent) == 0) {
    }
  };
  const auto passing = [=](Scope release, Scope acquire) {
    return two_waves(2, [=](WavePort& port, Address data, Address flag, Form form) {
      if (port.workgroup() == 0) {
        port.store(data, one);
        port.release(form == Form::wrong ? release : Scope::agent);
        port.store(flag, one, agent);
      } else if (port.load(flag, agent) == 1) {
        port.acquire(form == Form::wrong ? acquire : Scope::agent);
        port.require(port.load(data) == 1, "the data has arrived");
      }
    });
  };
  const auto counting = [](WavePort& port, Address data, Address, Form form) {
    port.fetch_add(data, one, form == Form::wrong ? Scope::workgroup : Scope::agent);
    port.wait(data, equal_to(2), {.scope = Scope::agent});
  };
  return {
      {"a packet that acquires at agent scope", stale_read, through_a_kernel({.acquire = FenceScope::agent})},
      {"a packet that releases at agent scope", stale_read, through_a_kernel({.release = FenceScope::agent})},
      {"no workgroup barrier", assertion_failed, two_waves(1, synchronised)},
      {"a spin through the cache", deadlock, two_waves(2, spinning)},
      {"too narrow a release", stale_read, passing(Scope::workgroup, Scope::agent)},
      {"too narrow an acquire", stale_read, passing(Scope::agent, Scope::workgroup)},
      {"too narrow an atomic", stale_read, two_waves(2, counting)},
  };
}

} // namespace

std::vector<Case> memory_cases() {
  using enum FindingKind;
  const auto weak_data = [](EventPort& port, Address data, Address flag, Form form) {
    form == Form::wrong ? port.store_nt(data, one) : port.store(data, one);
    port.lfence();
    port.store(flag, one);
  };
  const auto unfenced = [](EventPort& port, Address data, Address flag, Form) {
    port.store_nt(data, one);
    port.store(flag, one);
  };
  const auto read_back = [](EventPort& port, Address kernargs, Form form) {
    form == Form::wrong ? port.sfence() : port.mfence();
    port.load<std::uint8_t>(kernargs + Bytes{7});
  };
  const auto flushed = [](bool wrong_writes) {
    return device_kernargs([=](EventPort& port, Address, Form form) {
      if (form == Form::right || wrong_writes) {
        port.store(port.hdp_flush_register({}), std::uint32_t{1});
      }
      if (form == Form::right || !wrong_writes) {
        port.load<std::uint32_t>(port.hdp_flush_register({}));
      }
    });
  };
  std::vector<Case> cases = wave_cases();
  cases.insert(
      cases.end(),
      {
          {"non-temporal data behind an lfence", assertion_failed, host_passing(weak_data)},
          {"a flag that is not uncached", assertion_failed,
           host_passing(unfenced, MemoryType::write_back, MemoryType::uncached)},
          {"sfence in place of mfence", assertion_failed, dekker([](EventPort& port, Address) { port.mfence(); })},
          {"sfence in place of a locked add", assertion_failed,
           dekker([](EventPort& port, Address spare) { port.fetch_add(spare, one); })},
          {"a load past the end", bad_address, own_stores},
          {"a read-back behind only an sfence", stale_kernarg, device_kernargs(read_back)},
          {"an HDP flush that is not read back", stale_kernarg, flushed(true)},
          {"an HDP flush of stores that are still in another CPU", stale_kernarg, flushed_by_another_thread},
          {"an HDP register that is only read", stale_kernarg, flushed(false)},
      });
  return cases;
}

} // namespace aqlsim::test
